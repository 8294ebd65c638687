#include "decoder/replay/worker/libraries.h"

#include "decoder/base/text.h"

#include <glob.h>
#include <unistd.h>

enum { MOST_COPIES = 64 };

/* Where a package, a toolkit or a Python environment keeps libraries. */
#define USUAL_PLACES "{.,lib,lib64,*/lib,nvidia/*/lib,torch/lib,lib/python3*/*-packages/{nvidia/*,torch}/lib}"
#define WHEEL_PLACES "{nvidia/*,torch}/lib"

struct copies {
    const char *paths[MOST_COPIES];
    size_t count;
};

static const char *soname_of(enum api_family family, unsigned major) {
    return text("%s.%u", api_libraries[family].sonames[0], major);
}

static unsigned newest_major(enum api_family family) {
    return (unsigned)api_libraries[family].majors.last;
}

static const char *without_wildcards(const char *folder) {
    char *escaped = arena_allocate(&scratch, 2 * strlen(folder) + 1), *end = escaped;
    for (; *folder; *end++ = *folder++)
        if (strchr("*?[]{},\\", *folder))
            *end++ = '\\';
    return escaped;
}

static void find_copies(struct copies *copies, const char *folder, const char *places, const char *soname) {
    glob_t found;
    if (!folder || !*folder ||
        glob(text("%s/%s/%s", without_wildcards(folder), places, soname), GLOB_BRACE, NULL, &found))
        return;
    for (size_t i = 0; i < found.gl_pathc && copies->count < MOST_COPIES; i++) {
        char *parent = realpath(folder_of(found.gl_pathv[i]), NULL);
        if (parent && access(found.gl_pathv[i], R_OK) == 0)
            copies->paths[copies->count++] = text("%s/%s", parent, soname);
        free(parent);
    }
    globfree(&found);
}

static void find_on_path(struct copies *copies, const char *variable, const char *places, const char *soname) {
    char *rest = getenv(variable) ? text("%s", getenv(variable)) : NULL;
    for (const char *folder; (folder = strsep(&rest, ":"));)
        find_copies(copies, folder, places, soname);
}

/* The environment of the first python3 on PATH, for one that was never activated. Nothing is run to find it. */
static const char *python_prefix(void) {
    char *rest = getenv("PATH") ? text("%s", getenv("PATH")) : NULL;
    for (const char *folder; (folder = strsep(&rest, ":"));)
        if (*folder == '/' && access(text("%s/python3", folder), X_OK) == 0)
            return folder_of(folder);
    return NULL;
}

static struct copies installed_copies(const char *soname) {
    struct copies copies = {0};
    find_copies(&copies, getenv("VIRTUAL_ENV"), "lib/python3*/site-packages/" WHEEL_PLACES, soname);
    find_copies(&copies, getenv("CONDA_PREFIX"), "{lib/python3*/site-packages/" WHEEL_PLACES ",lib}", soname);
    find_on_path(&copies, "PYTHONPATH", WHEEL_PLACES, soname);
    find_on_path(&copies, "LD_LIBRARY_PATH", ".", soname);
    find_copies(&copies, python_prefix(), "{lib,local/lib}/python3*/*-packages/" WHEEL_PLACES, soname);
    find_copies(&copies, getenv("HOME"), ".local/lib/python3*/site-packages/" WHEEL_PLACES, soname);
    return copies;
}

/* The library that the job called is a part of cuDNN if it linked that part directly. */
static const struct library *recorded_library(const struct call *call, unsigned major) {
    const struct library *own = call_library(call);
    const char *soname = soname_of(call->function->family, major);
    return own && same_text(own->soname, soname) ? own : trace_library(call->trace, soname) ?: own;
}

static const char *recorded_path(const struct library *library) {
    const char *path = !library ? "" : *library->path == '/' ? library->path : library->real_path;
    return *path == '/' && access(path, R_OK) == 0 ? path : NULL;
}

/* Of the copies that the user's own environment offers, the job's is the best. Comparing its path loads nothing. */
static const char *best_installed_copy(const char *soname, const struct library *recorded) {
    struct copies copies = installed_copies(soname);
    for (size_t i = 0; recorded && i < copies.count; i++)
        if (same_text(folder_of(copies.paths[i]), folder_of(recorded->real_path)))
            return copies.paths[i];
    return copies.count ? copies.paths[0] : soname;
}

static const char *copy_in_folder(const char *folder, enum api_family family, unsigned preferred) {
    struct copies copies = {0};
    find_copies(&copies, folder, USUAL_PLACES, soname_of(family, preferred));
    struct number_range majors = api_libraries[family].majors;
    for (int32_t major = majors.last; major >= majors.first; major--)
        find_copies(&copies, folder, USUAL_PLACES, soname_of(family, (unsigned)major));
    return copies.count ? copies.paths[0] : NULL;
}

static const char *newest_in_folder(const char *folder, enum api_family family) {
    return copy_in_folder(folder, family, newest_major(family));
}

bool folder_has_gpu_library(const char *folder) {
    for (enum api_family family = 0; family < API_FAMILIES; family++)
        if (newest_in_folder(folder, family))
            return true;
    return false;
}

static const char *with_folder(const char *search_path, const char *library) {
    const char *folder = library && *library == '/' ? folder_of(library) : NULL;
    bool listed = folder && strstr(text(":%s:", search_path), text(":%s:", folder));
    return folder && !listed && !strpbrk(folder, ":;") ? joined(search_path, ":", folder) : search_path;
}

static struct library_choice choice_of(const struct call *call, const struct replay_settings *settings,
                                       const char *path) {
    struct library_choice choice = {call->function->family, path, NULL, with_folder("", path)};
    for (size_t i = 0; i < settings->lib_dir_count; i++) {
        choice.driver = choice.driver ?: newest_in_folder(settings->lib_dirs[i], API_CUDA);
        choice.search_path = with_folder(choice.search_path, newest_in_folder(settings->lib_dirs[i], API_CUBLASLT));
    }
    for (size_t i = 0; settings->recorded_libs && i < call->trace->library_count; i++) {
        const struct library *library = &call->trace->libraries[i];
        if (library->family == API_CUDA)
            choice.driver = choice.driver ?: recorded_path(library);
        else
            choice.search_path = with_folder(choice.search_path, recorded_path(library));
    }
    choice.driver = choice.family == API_CUDA ? path : choice.driver ?: soname_of(API_CUDA, newest_major(API_CUDA));
    return choice;
}

const struct library_choice *choose_libraries(const struct call *call, const struct replay_settings *settings,
                                              size_t *count) {
    enum api_family family = call->function->family;
    unsigned major = call_major(call);
    major = in_range(api_libraries[family].majors, major) ? major : newest_major(family);
    struct library_choice *choices = arena_allocate(&scratch, (settings->lib_dir_count + 1) * sizeof *choices);
    *count = 0;
    for (size_t i = 0; i < settings->lib_dir_count; i++) {
        const char *path = copy_in_folder(settings->lib_dirs[i], family, major);
        if (path)
            choices[(*count)++] = choice_of(call, settings, path);
    }
    if (*count)
        return choices;
    const struct library *recorded = recorded_library(call, major);
    const char *path = settings->recorded_libs ? recorded_path(recorded) : NULL;
    choices[(*count)++] = choice_of(call, settings, path ?: best_installed_copy(soname_of(family, major), recorded));
    return choices;
}
