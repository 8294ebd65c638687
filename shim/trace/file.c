#include "shim/trace/file.h"

#include "common/format/layout.h"
#include "shim/os/message.h"
#include "shim/os/process.h"
#include "shim/os/settings.h"
#include "shim/os/system.h"
#include "shim/trace/clock.h"
#include "shim/trace/compress.h"
#include "shim/trace/folder.h"
#include "shim/trace/room.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { NAME_SIZE = 160, MOST_NAMESAKES = 100000 };

static char path[PATH_MAX + NAME_SIZE + 1], problem[256];
static bool told_user;

/* The API table as a trace holds it. A forked child has its parent's. */
static struct {
    uint8_t *bytes;
    size_t size;
} packed_table;

const char *trace_file_path(void) {
    return path;
}

const char *trace_file_problem(void) {
    return *problem ? problem : NULL;
}

bool trace_file_told_user(void) {
    return told_user;
}

static void make_name(char name[NAME_SIZE], unsigned namesakes) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._+-";
    struct utsname system = {0};
    char number[16] = "";
    uname(&system);
    if (namesakes)
        snprintf(number, sizeof number, "-%u", namesakes);
    const char *program = program_invocation_short_name + strspn(program_invocation_short_name, ".-");
    snprintf(name, NAME_SIZE, "%.40s-%.64s-%d%s" TRACE_SUFFIX, *program ? program : "job", system.nodename, getpid(),
             number);
    for (char *odd = name; *(odd += strspn(odd, plain));)
        *odd = '_';
}

/* O_EXCL neither follows a link nor opens what is already there. */
static int create_unused(int folder, char name[NAME_SIZE]) {
    for (unsigned namesakes = 0; namesakes < MOST_NAMESAKES; namesakes++) {
        make_name(name, namesakes);
        int file = open_aside(folder, name, O_RDWR | O_CREAT | O_EXCL, 0600);
        if (file >= 0 || errno != EEXIST)
            return file;
    }
    return -1;
}

/* Btrfs would need fresh room each time that a page is written again. It can be told not to while the file is empty. */
static void overwrite_in_place(int file) {
    struct statfs disk;
    int flags;
    if (fstatfs(file, &disk) == 0 && (uint32_t)disk.f_type == BTRFS_SUPER_MAGIC &&
        ioctl(file, FS_IOC_GETFLAGS, &flags) == 0)
        ioctl(file, FS_IOC_SETFLAGS, &(int){(flags & ~FS_COMPR_FL) | FS_NOCOW_FL});
}

/* Returns the size that the sparse file could be given, or 0. */
static uint64_t set_size(int file) {
    uint64_t size = min_u64(settings.size, file_size_limit());
    overwrite_in_place(file);
    errno = EFBIG;
    while (size >= SMALLEST_LAYOUT && ftruncate(file, (off_t)round_down(size, 4 * KIB)) != 0)
        size /= 4;
    if (size != settings.size)
        snprintf(problem, sizeof problem, "could not reserve %llu bytes: %s", (unsigned long long)settings.size,
                 strerror(errno));
    return size >= SMALLEST_LAYOUT ? size : 0;
}

static bool map_and_claim_start(int file) {
    fchmod(file, 0600);
    void *memory = mmap(NULL, layout.file_size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (memory == MAP_FAILED)
        return false;
    madvise(memory, layout.file_size, MADV_RANDOM); /* or each first touch reads ahead through the holes */
    trace = memory;
    if (room_start(path) && room_claim(trace, TABLE_OFFSET + packed_table.size, FOR_FAILURES))
        return true;
    munmap(memory, layout.file_size);
    errno = ENOSPC;
    return false;
}

static bool map_new_file(int folder) {
    char name[NAME_SIZE];
    int file = folder < 0 ? -1 : create_unused(folder, name);
    uint64_t size = file < 0 ? 0 : set_size(file);
    bool mapped = size && trace_layout(&layout, size, (struct table_extent){api->count, packed_table.size}) &&
                  map_and_claim_start(file);
    int reason = errno;
    if (file >= 0 && !mapped)
        unlinkat(folder, name, 0);
    if (file >= 0)
        close(file);
    if (folder >= 0)
        close(folder);
    if (mapped)
        snprintf(path + strlen(path), NAME_SIZE + 1, "/%s", name);
    errno = reason;
    return mapped;
}

/* Moving on from a volume that is full would only fill the next one. */
static bool is_lack_of_room(int reason) {
    return reason == EFBIG || reason == ENOSPC || reason == EDQUOT;
}

static bool map_somewhere(void) {
    if (map_new_file(open_wanted_folder(path)))
        return true;
    int reason = errno;
    char wanted[128];
    snprintf(wanted, sizeof wanted, "%.120s", path);
    bool mapped = !is_lack_of_room(reason) && map_new_file(open_fallback_folder(path));
    snprintf(problem, sizeof problem, "cannot write to %s: %s", wanted,
             reason == UNTRUSTED_LINK ? "it leads through a link that someone else may have planted"
             : reason == ENOSPC       ? "its volume is nearly full, and the rest is left to the job"
                                      : strerror(reason));
    /* A wrong GPUSHIM_DIR is the user's to mend. A full disk or a size limit is not, and the job stays silent. */
    if (settings.folder_chosen && !told_user && !is_lack_of_room(reason)) {
        tell_user("GPUSHIM_DIR: %s; %s%s", problem, mapped ? "recording to " : "nothing is recorded",
                  mapped ? path : "");
        told_user = true;
    }
    return mapped;
}

static bool pack_table(void) {
    size_t size = strlen(api_builtin_text);
    if (!packed_table.bytes && !(packed_table.bytes = map_private(API_MAX_TEXT)))
        return false;
    struct compressor *compressor = compressor_borrow(1);
    if (!compressor)
        return false;
    packed_table.size =
        compress_bytes(compressor, packed_table.bytes, API_MAX_TEXT, api_builtin_text, size, EFFORT_FULL);
    compressor_return(compressor);
    return packed_table.size != 0;
}

/* A script may choose a folder of its own, so `gpushim run` is told. The variable has a file for each run around us. */
static void tell_runs(void) {
    char list[PATH_MAX];
    for (const char *rest = getenv("GPUSHIM_RUN_LISTS"); rest && *rest; rest += *rest == ':') {
        size_t length = strcspn(rest, ":");
        snprintf(list, sizeof list, "%.*s", (int)length, rest);
        rest += length;
        char target[64] = "";
        bool is_runs = readlink(list, target, sizeof target - 1) > 0 && starts_with(target, "/memfd:gpushim-traces");
        int file = is_runs ? open_aside(AT_FDCWD, list, O_WRONLY | O_APPEND, 0) : -1;
        if (file >= 0) {
            (void)!write(file, path, strlen(path) + 1);
            close(file);
        }
    }
}

bool trace_file_create(void) {
    layout = (struct trace_header){.version = TRACE_VERSION, .pid = (uint32_t)getpid()};
    *problem = '\0';
    if (!packed_table.size && !pack_table()) {
        snprintf(problem, sizeof problem, "%s", strerror(ENOMEM));
        return false;
    }
    if (!map_somewhere())
        return false;
    memcpy(layout.magic, TRACE_MAGIC, sizeof layout.magic);
    layout.start_ns = clock_start();
    layout.api_digest = hash_bytes(0, api_builtin_text, strlen(api_builtin_text));
    layout.checksum = trace_header_checksum(&layout);
    memcpy(region_start(REGION_API), packed_table.bytes, packed_table.size);
    *trace = layout;
    tell_runs();
    return true;
}
