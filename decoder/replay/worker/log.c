#include "decoder/replay/worker/session.h"

enum { MOST_LINES = 24, LONGEST_LINE = 400 };

/* Headings, times and process ids, and warnings about what succeeded. */
static const char *const noise[] = {
    "CuDNN (v",   "Time: ", "Process=",      "Traceback contains", "CUDNN_STATUS_SUCCESS",
    "Returning ", "=== ",   "engineConfig: "};

/* cuDNN begins each line with its severity, as "w! ". cuBLASLt begins with fields in brackets. */
static const char *without_prefix(const char *line) {
    if (line[0] && line[1] == '!')
        line += 2;
    while (*line == '[' && strchr(line, ']'))
        line = strchr(line, ']') + 1;
    line += strspn(line, " \t*");
    bool has_severity = starts_with(line, "Warning: ") || starts_with(line, "Error: ") || starts_with(line, "Info: ");
    return has_severity ? strchr(line, ' ') + 1 : line;
}

const char **log_lines(const char *output, size_t *count) {
    const char **lines = arena_allocate(&scratch, MOST_LINES * sizeof *lines);
    char *rest = text("%s", output ? output : "");
    *count = 0;
    for (char *raw; *count < MOST_LINES && (raw = strsep(&rest, "\n"));) {
        for (size_t length = strlen(raw); length && strchr(" \r\t", raw[length - 1]);)
            raw[--length] = '\0';
        const char *line = shortened(without_prefix(raw), LONGEST_LINE);
        bool wanted = *line;
        for (size_t i = 0; i < COUNT_OF(noise); i++)
            wanted &= !strstr(line, noise[i]);
        for (size_t i = 0; i < *count; i++)
            wanted &= !same_text(lines[i], line);
        if (wanted)
            lines[(*count)++] = line;
    }
    return lines;
}
