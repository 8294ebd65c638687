#include "decoder/commands/replay_options.h"

#include "common/base/settings.h"
#include "decoder/replay/worker/libraries.h"

#include <errno.h>
#include <sys/stat.h>

enum { DEFAULT_SECONDS = 30, MOST_SECONDS = 24 * 3600 };

struct replay_options replay_options;

/* A library's own path stands for its folder. */
static const char *library_folder(const char *path) {
    struct stat status;
    if (starts_with(path, "~/") && getenv("HOME")) /* a shell leaves --lib-dir=~/lib alone */
        path = text("%s%s", getenv("HOME"), path + 1);
    if (stat(path, &status) != 0)
        fail("--lib-dir %s: %s", path, strerror(errno));
    const char *folder = S_ISDIR(status.st_mode) ? path : strchr(path, '/') ? folder_of(path) : ".";
    if (!folder_has_gpu_library(folder))
        fail("--lib-dir %s: it holds no libcudnn.so.8 or .9, libcublas.so.11 to .13, libcublasLt or libcuda.so.1",
             path);
    return folder;
}

static unsigned parse_seconds(const char *value) {
    char *unit;
    double seconds = strtod(value, &unit);
    unit += strspn(unit, " ");
    seconds *= matches("m min", unit) ? 60 : !*unit || matches("s sec", unit);
    if (!(seconds > 0 && seconds <= MOST_SECONDS))
        fail("--time-limit needs a time such as 30, 30s or 2min, not \"%s\"", value);
    return seconds < 1 ? 1 : (unsigned)seconds;
}

struct replay_settings chosen_replay_settings(void) {
    struct replay_settings settings = {
        .lib_dirs = arena_allocate(&scratch, replay_options.lib_dirs.count * sizeof *settings.lib_dirs),
        .lib_dir_count = replay_options.lib_dirs.count,
        .recorded_libs = replay_options.recorded_libs,
        .seconds = replay_options.time_limit ? parse_seconds(replay_options.time_limit) : DEFAULT_SECONDS};
    for (size_t i = 0; i < settings.lib_dir_count; i++)
        settings.lib_dirs[i] = library_folder(replay_options.lib_dirs.items[i]);
    if (replay_options.memory && (!parse_size(replay_options.memory, &settings.gpu_memory) || !settings.gpu_memory))
        fail("--memory needs a size such as 512M or 8G, not \"%s\"", replay_options.memory);
    return settings;
}
