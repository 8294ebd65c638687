#include "decoder/job/paths.h"

#include "common/base/settings.h"
#include "decoder/base/output.h"
#include "decoder/base/text.h"
#include "decoder/job/bundle.h"
#include "decoder/job/gpu_dumps.h"
#include "decoder/job/newest_job.h"
#include "decoder/model/process.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

static int is_trace_name(const struct dirent *entry) {
    return ends_with(entry->d_name, TRACE_SUFFIX);
}

static bool add_folder(struct path_list *list, const char *folder) {
    struct dirent **entries;
    int count = scandir(folder, &entries, is_trace_name, versionsort);
    for (int i = 0; i < count; i++) {
        APPEND(list->paths, list->count) =
            copy_text(text("%s%s%s", folder, ends_with(folder, "/") ? "" : "/", entries[i]->d_name));
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
    return count >= 0;
}

/* The shim falls back to a private folder where it cannot write to the usual one. */
static void add_fallback_folder(struct path_list *list) {
    char folder[PATH_MAX];
    struct stat status;
    fallback_trace_folder(folder, sizeof folder);
    if (lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid())
        add_folder(list, folder);
}

static const char *usual_folder(void) {
    char folder[PATH_MAX];
    return chosen_trace_folder(folder, sizeof folder) ? text("%s", folder) : DEFAULT_TRACE_FOLDER;
}

static struct path_list newest_job(void) {
    struct path_list list = {0};
    const char *folder = usual_folder();
    add_folder(&list, folder);
    size_t usual_count = list.count;
    if (access(folder, W_OK) != 0 || !usual_count)
        add_fallback_folder(&list);
    keep_newest_job(&list, usual_count);
    if (!list.count)
        fail("nothing was recorded: %s holds no traces. Run the job with `gpushim run -- COMMAND`, or name a trace",
             folder);
    return list;
}

static struct path_list with_packs_opened(struct path_list files) {
    struct path_list list = {0};
    for (size_t i = 0; i < files.count; i++)
        if (!bundle_unpack(files.paths[i], &list))
            APPEND(list.paths, list.count) = copy_text(files.paths[i]);
    path_list_free(&files);
    return list;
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

/* People name a folder and a trace in it, or one trace by two paths. */
static void drop_repeats(struct path_list *list) {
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

struct path_list find_traces(int count, char **arguments) {
    struct path_list list = {0};
    if (count == 0)
        return with_packs_opened(newest_job());
    for (int i = 0; i < count; i++) {
        struct stat status;
        size_t before = list.count;
        if (stat(arguments[i], &status) != 0 || (S_ISDIR(status.st_mode) && !add_folder(&list, arguments[i])))
            fail("%s: %s", arguments[i], strerror(errno));
        if (!S_ISDIR(status.st_mode))
            APPEND(list.paths, list.count) = copy_text(arguments[i]);
        else if (list.count == before) /* people also name the folder that the job ran in */
            add_folder(&list, text("%s/" DEFAULT_TRACE_FOLDER, arguments[i]));
        if (list.count == before)
            fail("nothing was recorded: %s holds no traces", arguments[i]);
    }
    if (count > 1)
        drop_repeats(&list);
    list = with_packs_opened(list);
    open_gpu_dumps(&list);
    return list;
}

static bool is_of_run(const char *path, const char *job) {
    struct arena mark = scratch;
    struct trace *trace = trace_open_facts(path, &(const char *){NULL});
    const char *run = trace ? trace_variable(trace, "GPUSHIM_RUN") : NULL;
    bool belongs = run && same_text(run, job);
    trace_release(trace);
    arena_rewind(&scratch, mark);
    return belongs;
}

struct path_list find_traces_of_run(const char *job, uint64_t since_ns) {
    enum { CLOCK_SKEW_SECONDS = 3600 }; /* a file server keeps its own time */
    struct path_list list = {0};
    add_folder(&list, usual_folder());
    add_fallback_folder(&list);
    bool *kept = allocate(list.count * sizeof *kept);
    for (size_t i = 0; i < list.count; i++) {
        struct stat status;
        kept[i] = stat(list.paths[i], &status) == 0 &&
                  (uint64_t)status.st_mtime + CLOCK_SKEW_SECONDS >= since_ns / 1000000000 &&
                  is_of_run(list.paths[i], job);
    }
    path_list_keep(&list, kept);
    free(kept);
    return list;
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
    *list = (struct path_list){0};
}
