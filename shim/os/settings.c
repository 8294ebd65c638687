#include "shim/os/settings.h"

#include "common/base/settings.h"
#include "shim/os/message.h"

#include <limits.h>
#include <stdlib.h>

static char chosen_folder[PATH_MAX];
HOT_DATA struct settings settings;

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static uint64_t read_size(void) {
    const char *text = variable("GPUSHIM_SIZE");
    uint64_t size = DEFAULT_TRACE_SIZE;
    if (text && !parse_size(text, &size)) {
        tell_user("GPUSHIM_SIZE=%.40s is not a size such as 64M; using 16M", text);
        return DEFAULT_TRACE_SIZE;
    }
    if (size >= SMALLEST_TRACE_SIZE && size <= LARGEST_TRACE_SIZE)
        return size;
    bool small = size < SMALLEST_TRACE_SIZE;
    tell_user("GPUSHIM_SIZE=%.40s is outside 4M to 64G; using %s", text, small ? "4M" : "16M");
    return small ? SMALLEST_TRACE_SIZE : DEFAULT_TRACE_SIZE;
}

static enum record_level read_level(void) {
    const char *text = variable("GPUSHIM_RECORD");
    enum record_level level = LEVEL_LEAN;
    if (text && !parse_level(text, &level))
        tell_user("GPUSHIM_RECORD=%.40s is not lean or all; using lean", text);
    return level;
}

void settings_read(void) {
    settings.size = read_size();
    settings.level = read_level();
    settings.quiet = variable_is_on("GPUSHIM_QUIET");
    settings.pinpoint = variable_is_on("GPUSHIM_PINPOINT");
    settings.no_xids = variable_is_on("GPUSHIM_NO_XIDS");
    settings.folder = chosen_trace_folder(chosen_folder, sizeof chosen_folder) ? chosen_folder : NULL;
}
