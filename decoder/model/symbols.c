#include "decoder/model/symbols.h"

#include "decoder/base/helper.h"
#include "decoder/base/text.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 5, HEAD_SIZE = 16 * 1024, MOST_FAILURES = 3 };

/* Linkers put the build id's note right after the program headers. */
static bool is_same_module(const struct note *module) {
    const char *path = note_text(module, "path", "");
    size_t id_size;
    const uint8_t *id = note_bytes(module, "build_id", &id_size);
    struct stat status;
    char head[HEAD_SIZE];
    /* Some of the kernel's files look regular, but block or change when read. They have no size. */
    bool plain = *path == '/' && stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0;
    int file = plain ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY) : -1;
    if (file < 0)
        return false;
    ssize_t size = read(file, head, sizeof head);
    close(file);
    return size > 4 && memcmp(head, "\177ELF", 4) == 0 && (!id_size || memmem(head, (size_t)size, id, id_size));
}

size_t symbolize_frame(const struct note *module, struct stack_frame *frame) {
    static unsigned failures;
    if (failures >= MOST_FAILURES || !is_same_module(module))
        return 1;
    const struct stack_frame bare = *frame;
    /* The recorded address is the one after the call. */
    const char *arguments[] = {"addr2line", "-Cfie", bare.file, text("0x%" PRIx64, bare.offset - 1), NULL};
    char *rest = helper_run_program(arguments, PATIENCE_SECONDS), *function, *place;
    size_t count = 0;
    failures += !rest;
    while (count < MOST_INLINED && (function = strsep(&rest, "\n")) && (place = strsep(&rest, "\n"))) {
        char *colon = strrchr(place, ':');
        frame[count] = bare;
        frame[count].function = same_text(function, "??") ? "" : function;
        if (colon && (frame[count].line = strtol(colon + 1, NULL, 10)) > 0)
            frame[count].file = text("%.*s", (int)(colon - place), place);
        count++;
    }
    return count ? count : 1;
}
