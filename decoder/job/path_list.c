#include "decoder/job/path_list.h"

#include "decoder/base/memory.h"

void path_list_add(struct path_list *list, const char *path) {
    APPEND(list->paths, list->count) = copy_text(path);
}

struct named_file {
    char *real_path;
    size_t place;
};

static int by_real_path(const void *left, const void *right) {
    const struct named_file *a = left, *b = right;
    int order = strcmp(a->real_path, b->real_path);
    return order ? order : COMPARE(a->place, b->place);
}

void path_list_drop_repeats(struct path_list *list) {
    size_t count = list->count;
    struct named_file *files = allocate(count * sizeof *files);
    bool *kept = allocate(count * sizeof *kept);
    for (size_t i = 0; i < count; i++) {
        char *real_path = realpath(list->paths[i], NULL);
        files[i] = (struct named_file){real_path ? real_path : copy_text(list->paths[i]), i};
    }
    sort_array(files, count, sizeof *files, by_real_path);
    for (size_t i = 0; i < count; i++)
        kept[files[i].place] = !i || !same_text(files[i].real_path, files[i - 1].real_path);
    path_list_keep(list, kept);
    for (size_t i = 0; i < count; i++)
        free(files[i].real_path);
    free(files);
    free(kept);
}

void path_list_keep(struct path_list *list, const bool *kept) {
    size_t count = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (kept[i])
            list->paths[count++] = list->paths[i];
        else
            free(list->paths[i]);
    }
    list->count = count;
}

void path_list_free(struct path_list *list) {
    for (size_t i = 0; i < list->count; i++)
        free(list->paths[i]);
    free(list->paths);
    free(list->remark);
    *list = (struct path_list){0};
}
