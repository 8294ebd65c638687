#include "common/format/object_change.h"

static enum change_kind kind_of_success(unsigned flags) {
    if (flags & API_DESTROYS)
        return CHANGE_DESTROY;
    return flags & API_CREATES ? CHANGE_CREATE : CHANGE_SET;
}

static void take_param(struct object_changes *changes) {
    unsigned index = take_bit(&changes->params_left);
    unsigned flags = changes->function->params[index].flags;
    bool failed = changes->record->status != 0;
    if (failed && !(flags & API_SETS))
        return;
    changes->kind = failed ? CHANGE_SET_IF_KNOWN : kind_of_success(flags);
    changes->handles_left = record_handles(changes->record, changes->function, index);
}

bool object_changes_next(struct object_changes *changes, struct object_change *change) {
    struct handle_list *left = &changes->handles_left;
    while (left->count || changes->params_left) {
        if (!left->count) {
            take_param(changes);
            continue;
        }
        *change = (struct object_change){changes->kind, handle_at(*left, 0), left->kind};
        left->handles += sizeof change->handle;
        left->count--;
        if (change->handle)
            return true;
    }
    return false;
}
