#include "shim/trace/destination.h"

#include "common/base/settings.h"
#include "common/store/folder.h"
#include "shim/os/file_thread.h"
#include "shim/os/message.h"
#include "shim/os/process.h"
#include "shim/os/settings.h"
#include "shim/os/system.h"
#include "shim/trace/mapping.h"
#include "shim/trace/room.h"
#include "shim/trace/steady_copy.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/statfs.h>
#include <sys/utsname.h>
#include <unistd.h>

static char path[PATH_MAX + TRACE_NAME_SIZE];
static char temporary[PATH_MAX]; /* TMPDIR, which another thread could not read safely */
static struct mount mount;
static unsigned folder_options;
static bool has_fallen_back, has_warned;
static struct {
    int reason; /* an errno, or 0 */
    char folder[128];
} problem;

const char *destination_path(void) {
    return path;
}

struct mount destination_mount(void) {
    return mount;
}

/* The text is made here and not as the save fails, since strerror() may allocate. */
const char *destination_problem(void) {
    static char text[256];
    if (!problem.reason)
        return NULL;
    const char *why = strerror(problem.reason);
    if (problem.reason == UNTRUSTED_LINK)
        why = "it leads through a link that someone else may have planted";
    else if (problem.reason == ENOSPC)
        why = "its volume is nearly full, and the rest is left to the job";
    snprintf(text, sizeof text, "cannot write to %s: %s", problem.folder, why);
    return text;
}

/* ---- Choosing ---- */

static void make_name(char name[TRACE_NAME_SIZE]) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._+-";
    struct utsname system = {0};
    uname(&system);
    const char *program = process_name() + strspn(process_name(), ".-");
    snprintf(name, TRACE_NAME_SIZE, "%.40s-%.64s-%d" TRACE_SUFFIX, *program ? program : "job", system.nodename,
             getpid());
    for (char *odd = name; *(odd += strspn(odd, plain));)
        *odd = '_';
}

/* The folder's path is in `path`. */
static void append_name(const char *name) {
    size_t length = strnlen(path, PATH_MAX - 1);
    while (length > 0 && path[length - 1] == '/')
        length--;
    snprintf(path + length, TRACE_NAME_SIZE + 1, "/%s", name);
}

void destination_choose(void) {
    char name[TRACE_NAME_SIZE];
    const char *folder = settings.folder ?: DEFAULT_TRACE_FOLDER;
    bool is_relative = *folder != '/' && *origin.folder;
    if (snprintf(path, PATH_MAX, "%s%s%s", is_relative ? origin.folder : "", is_relative ? "/" : "", folder) >=
        PATH_MAX)
        memset(path + PATH_MAX / 2, 'x', PATH_MAX / 2); /* a path that was cut must fail, and not lead elsewhere */
    make_name(name);
    append_name(name);
    snprintf(temporary, sizeof temporary, "%s", getenv("TMPDIR") ?: "");
    mount = mount_of(path);
    folder_options = MAKE_FOLDER | (settings.folder ? MAKE_PARENTS | FOLLOW_OWN_LINKS : 0);
    has_fallen_back = false;
    problem.reason = 0;
    snprintf(problem.folder, sizeof problem.folder, "%.*s", (int)min_u64(file_name(path) - 1 - path, 120), path);
}

static void set_name(const char *name) {
    snprintf((char *)file_name(path), TRACE_NAME_SIZE, "%s", name);
}

/* `gpushim run` names the default folder in GPUSHIM_DIR, and the job may have left its working folder since. */
static bool is_fit_for_mapping(void) {
    return settings.folder && mount.is_local && !mount.is_in_working_folder &&
           !strstr(path, "/" DEFAULT_TRACE_FOLDER "/");
}

/* O_EXCL neither follows a link nor opens what is already there. */
static int create_unused(int folder) {
    char name[TRACE_NAME_SIZE];
    int file = -1;
    errno = EEXIST;
    for (unsigned namesakes = 0; file < 0 && errno == EEXIST && namesakes < MOST_NAMESAKES; namesakes++) {
        name_with_number(name, file_name(path), namesakes);
        file = open_aside(folder, name, O_RDWR | O_CREAT | O_EXCL, 0600);
    }
    if (file >= 0)
        set_name(name);
    return file;
}

int destination_create_for_mapping(void) {
    struct statfs volume;
    int folder = is_fit_for_mapping() ? open_folder_of(path, folder_options) : -1;
    bool is_local = folder >= 0 && fstatfs(folder, &volume) == 0 && is_local_file_system(volume.f_type);
    int file = is_local ? create_unused(folder) : -1;
    close_quietly(folder);
    return file;
}

/* ---- Announcing ---- */

static void tell_live_entry(void) {
    if (!process->needs_copy || !*process->live_entry)
        return;
    trace_live_state()->folder_options = (uint8_t)folder_options;
    live_set_destination(process->live_entry, path);
}

/* A script may choose a folder of its own, so `gpushim run` is told. The variable has a file for each run around us. */
static void tell_runs(void) {
    char list[64];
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

void destination_announce(void) {
    tell_live_entry();
    tell_runs();
}

/* ---- Saving ---- */

static bool save_in(int folder) {
    struct statfs volume = {0};
    if (folder < 0)
        return false;
    fstatfs(folder, &volume);
    char name[TRACE_NAME_SIZE];
    snprintf(name, sizeof name, "%.*s", TRACE_NAME_SIZE - 1, file_name(path));
    bool has_ended = __atomic_load_n(&trace->end, __ATOMIC_ACQUIRE) != END_UNKNOWN;
    bool has_all_calls = has_ended && volume_has_room(&volume, room_claimed_bytes(), FOR_HISTORY);
    errno = ENOSPC;
    bool is_saved = volume_has_room(&volume, 0, FOR_FAILURES) && steady_copy_save(folder, name, has_all_calls);
    close_quietly(folder);
    if (is_saved && !same_text(name, file_name(path))) {
        set_name(name);
        tell_live_entry();
    }
    return is_saved;
}

/* Moving on from a volume that is full would only fill the next one, and one that does not answer may come back. The
 * job's own thread does not wait for a TMPDIR on the network. */
static bool may_fall_back(int reason) {
    return !has_fallen_back && is_wrong_folder(reason) &&
           (file_thread_is_current() || *temporary != '/' || mount_of(temporary).is_local);
}

static int fall_back(void) {
    char name[TRACE_NAME_SIZE];
    make_name(name);
    fallback_trace_folder_in(temporary, path, PATH_MAX - sizeof "-XXXXXX");
    int folder = open_fallback_folder(path);
    append_name(name);
    has_fallen_back = true;
    folder_options = FOLLOW_OWN_LINKS;
    mount = mount_of(path);
    trace_live_state()->has_copy = false;
    tell_live_entry();
    return folder;
}

bool destination_save(void) {
    bool is_saved = save_in(open_folder_of(path, folder_options));
    if (!has_fallen_back)
        problem.reason = is_saved ? 0 : errno;
    if (!is_saved && may_fall_back(problem.reason))
        is_saved = save_in(fall_back());
    if (is_saved) {
        trace_live_state()->has_copy = true;
        folder_options &= ~MAKE_PARENTS; /* a job that removes its working folder must not find it there again */
    }
    return is_saved;
}

bool destination_refresh(void) {
    uint64_t now = wall_clock_ns();
    int folder = open_folder_of(path, folder_options & FOLLOW_OWN_LINKS);
    int file = folder < 0 ? -1 : copy_open(folder, file_name(path), &layout, O_RDWR);
    bool is_marked = file >= 0 && pwrite(file, &now, sizeof now, offsetof(struct trace_header, copied_ns)) > 0;
    close_quietly(file);
    close_quietly(folder);
    return is_marked;
}

void destination_warn(void) {
    if (has_fallen_back && settings.folder && !has_warned) {
        has_warned = true;
        tell_user("GPUSHIM_DIR: %s; recording to %s", destination_problem(), path);
    }
}
