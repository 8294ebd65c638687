#include "shim/track/arguments.h"

#include "shim/os/peek.h"
#include "shim/track/image.h"

enum {
    LONGEST_BLOB = 2048,
    LONGEST_BLOB_OF_FAILURE = 12 * 1024,
    SCALAR_BYTES = 16, /* a double-precision complex number */
    ROOM_FOR_BLOBS = TRACE_MAX_RECORD - sizeof(struct blob) - sizeof(uint64_t),
};

void arguments_unpack(uint64_t *frame, const struct record *record, const struct api_function *function) {
    for (const struct api_param *param = function->params; param < function->params + function->param_count; param++)
        frame[param->word] = (uint64_t)record_word(record, param);
}

uint64_t arguments_unread(const struct record *record, const struct api_function *function) {
    uint64_t unread = 0;
    for (uint64_t rest = function->pointees; rest;) {
        unsigned index = take_bit(&rest);
        unread |= (uint64_t)!record_blob(record, function, index) << index;
    }
    return unread;
}

/* The size of what a pointer is said to point to, and of one element. Returns false if it must not be followed. */
ALWAYS_INLINE bool claimed_size(const struct record *record, const struct api_function *function, unsigned index,
                                size_t *size, size_t *element_size) {
    const struct api_param *element = record_element(record, function, index);
    int64_t length = record_length(record, function, index);
    if (!element || length < 0)
        return false;
    *element_size = element->size;
    *size = min_u64((uint64_t)length, UINT32_MAX) * element->size;
    return true;
}

HOT uint64_t arguments_read_before(struct record *record, size_t room, const struct api_function *function,
                                   const uint64_t *frame, const struct thread *thread) {
    uint64_t unread = function->pointees;
    for (uint64_t rest = unread; rest;) {
        unsigned index = take_bit(&rest);
        const struct api_param *param = &function->params[index];
        uintptr_t address = frame[param->word];
        size_t size, element_size;
        if (!address) {
            unread &= ~(1ULL << index);
        } else if (param->passing != API_BY_VALUE && !(param->flags & (API_OUT | API_IF_FAILED)) &&
                   stack_holds(&thread->stack, (void *)address) &&
                   claimed_size(record, function, index, &size, &element_size) &&
                   record->size + sizeof(struct blob) + size <= room && in_live_stack(address, size, frame, thread)) {
            copy_from_job(next_blob_bytes(record), address, size);
            commit_blob(record, index, size, false);
            unread &= ~(1ULL << index);
        }
    }
    return unread;
}

struct source {
    uintptr_t address;
    bool touched; /* the library has used the first byte, so its page is readable */
    size_t room;  /* the most that may be recorded */
};

COLD static void read_text(struct record *record, unsigned index, struct source source) {
    char *text = (char *)next_blob_bytes(record);
    size_t length = 0;
    if (source.touched) {
        length = strnlen((const char *)source.address, source.room);
        memcpy(text, (const char *)source.address, length);
        commit_blob(record, index, length, length == source.room);
    } else if ((source.room = peek(text, source.address, min_u64(source.room, LONGEST_BLOB)))) {
        length = strnlen(text, source.room);
        commit_blob(record, index, length, length == source.room);
    }
}

static void read_elements(struct record *record, const struct api_function *function, unsigned index,
                          struct source source, const uint64_t *frame, const struct thread *thread) {
    size_t claimed, element_size;
    if (!claimed_size(record, function, index, &claimed, &element_size))
        return;
    size_t size = min_u64(claimed, source.room);
    if ((source.touched && size <= bytes_left_in_page(source.address)) ||
        in_live_stack(source.address, size, frame, thread))
        copy_from_job(next_blob_bytes(record), source.address, size);
    else
        size = peek(next_blob_bytes(record), source.address, size);
    if (size < claimed)
        size -= size % element_size;
    if (size || !claimed)
        commit_blob(record, index, size, size < claimed);
}

COLD static void read_image(struct record *record, unsigned index, struct source source, bool is_path) {
    struct image_targets targets = {0};
    if (is_path)
        image_targets_of_file(source.address, &targets);
    else if (record->status || !image_is_embedded(source.address))
        image_targets_in_memory(source.address, &targets);
    size_t size = targets.count * sizeof *targets.list;
    if (size && size <= source.room) {
        memcpy(next_blob_bytes(record), targets.list, size);
        commit_blob(record, is_path ? BLOB_IMAGE : index, size, targets.incomplete);
    }
}

static size_t room_for_blob(const struct record *record) {
    size_t used = record->size + sizeof(struct blob);
    return used >= ROOM_FOR_BLOBS
               ? 0
               : min_u64(ROOM_FOR_BLOBS - used, record->status ? LONGEST_BLOB_OF_FAILURE : LONGEST_BLOB);
}

HOT struct record *arguments_read_after(const struct record *open, const struct api_function *function, uint64_t unread,
                                        const uint64_t *frame, struct thread *thread) {
    struct record *record = (struct record *)thread->record;
    copy_record(record, open, open->size);
    bool succeeded = record->status == 0;
    while (unread) {
        unsigned index = take_bit(&unread);
        const struct api_param *param = &function->params[index];
        struct source source = {frame[param->word], succeeded && (param->flags & API_DIRECT), room_for_blob(record)};
        if (!source.address || source.room < SCALAR_BYTES || (param->flags & (succeeded ? API_IF_FAILED : API_OUT)))
            continue;
        if (param->passing != API_BY_VALUE) {
            read_elements(record, function, index, source, frame, thread);
        } else if (param->base == API_STR) {
            read_text(record, index, source);
        } else if (param->base == API_SCALAR) {
            size_t size = succeeded ? 0 : peek(next_blob_bytes(record), source.address, SCALAR_BYTES);
            if (size)
                commit_blob(record, index, size, false);
        }
        if (param->base == API_IMAGE || (param->flags & API_MODULE)) {
            source.room = room_for_blob(record);
            read_image(record, index, source, param->base == API_STR);
        }
    }
    return record;
}

void arguments_add_incident(struct record *record, uint64_t id) {
    memcpy(next_blob_bytes(record), &id, sizeof id);
    commit_blob(record, BLOB_INCIDENT, sizeof id, false);
}
