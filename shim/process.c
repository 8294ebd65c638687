#include "shim/process.h"

#include "common/base/settings.h"
#include "shim/allocations.h"
#include "shim/clock.h"
#include "shim/environment.h"
#include "shim/fork.h"
#include "shim/incident.h"
#include "shim/lane.h"
#include "shim/library.h"
#include "shim/objects.h"
#include "shim/recent.h"
#include "shim/ring.h"
#include "shim/system.h"
#include "shim/thread.h"
#include "shim/trace_file.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef MADV_WIPEONFORK
#define MADV_WIPEONFORK 18
#endif

struct process *process;
const struct api_table *api;
struct settings settings;
struct launch launch;

static uint32_t last_generation;
static pid_t prepared_pid;

void process_remember_launch(void) {
    int saved_errno = errno;
    remember_stderr();
    if (!getcwd(launch.folder, sizeof launch.folder))
        launch.folder[0] = '\0';
    errno = saved_errno;
}

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static void read_settings(void) {
    const char *size = variable("GPUSHIM_SIZE"), *record = variable("GPUSHIM_RECORD"),
               *quiet = variable("GPUSHIM_QUIET");
    settings.size = DEFAULT_TRACE_SIZE;
    if (size && !parse_size(size, &settings.size)) {
        tell_user("GPUSHIM_SIZE=%.40s is not a size such as 64M; using 16M", size);
        settings.size = DEFAULT_TRACE_SIZE;
    } else if (settings.size < SMALLEST_TRACE_SIZE || settings.size > LARGEST_TRACE_SIZE) {
        bool small = settings.size < SMALLEST_TRACE_SIZE;
        tell_user("GPUSHIM_SIZE=%.40s is outside 4M to 64G; using %s", size, small ? "4M" : "16M");
        settings.size = small ? SMALLEST_TRACE_SIZE : DEFAULT_TRACE_SIZE;
    }
    settings.level = LEVEL_DEFAULT;
    if (record && !parse_level(record, &settings.level))
        tell_user("GPUSHIM_RECORD=%.40s is neither default nor all; using default", record);
    settings.quiet =
        quiet && !is_word(quiet, "0") && !is_word(quiet, "false") && !is_word(quiet, "no") && !is_word(quiet, "off");
    settings.folder_chosen = chosen_trace_folder(settings.folder, sizeof settings.folder);
}

static const char *shell_word(const char *path) {
    static const char quote[] = "'\\''";
    static char word[PATH_MAX];
    char *end = word;
    if (!path[strcspn(path, " !\"#$&'()*;<>?[\\]`{|}")])
        return path;
    *end++ = '\'';
    for (; *path && end + sizeof quote + 1 < word + sizeof word; path++)
        end = *path == '\'' ? stpcpy(end, quote) : mempcpy(end, path, 1);
    stpcpy(end, "'");
    return word;
}

static void say_where_to_look(int status) {
    const char *path = trace_file_path();
    if (process_is_recording() && access(path, F_OK) != 0 && errno == ENOENT)
        tell_user("exit status %d, but the trace was deleted or moved while the job ran: %s", status, path);
    else if (process_is_recording())
        tell_user("exit status %d; for the cause, run: gpushim explain %s", status, shell_word(path));
    else if (process->cannot_record && !trace_file_told_user())
        tell_user("exit status %d, but no trace could be written: %s", status, trace_file_problem());
}

static void on_process_exit(int status, void *unused) {
    (void)unused;
    struct discretion saved = discretion_begin();
    status &= 0xff;
    if (process_is_recording()) {
        struct thread *self = thread_current();
        if (self && !self->busy && thread_has_stack(self, STACK_FOR_LIBRARY_CALL)) {
            self->busy = true;
            libraries_learn_versions();
            if (status)
                environment_describe_frameworks();
            self->busy = false;
        }
        clock_calibrate();
        trace->end_ticks = clock_ticks();
        trace->end_code = status;
        trace->end = END_EXITED;
    }
    if (status && !settings.quiet)
        say_where_to_look(status);
    discretion_end(saved);
}

static void prepare_once(void) {
    if (getauxval(AT_SECURE)) /* a set-user-ID program must not write where its caller's variables say */
        return;
    size_t text_size = strlen(api_builtin_text);
    struct api_table *table = map_private(api_table_size(text_size));
    struct process *page = map_private(sizeof *page);
    if (!table || !page || !api_parse(table, api_builtin_text, text_size) || !threads_prepare())
        return;
    madvise(page, sizeof *page, MADV_WIPEONFORK);
    process = page;
    prepared_pid = getpid();
    if (readlink("/proc/self/exe", launch.program, sizeof launch.program - 1) < 0)
        snprintf(launch.program, sizeof launch.program, "%s", program_invocation_name);
    read_settings();
    fork_watch();
    on_exit(on_process_exit, NULL);
    api = table;
}

bool process_prepare(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_once);
    return api != NULL;
}

static bool open_trace(void) {
    if (!trace_file_create())
        return false;
    rings_start();
    if (!lanes_start() || !objects_start() || !incidents_start())
        return false;
    threads_start();
    recent_start();
    allocations_start();
    environment_describe_process(getpid() != prepared_pid);
    clock_calibrate();
    __atomic_store_n(&process->generation, ++last_generation, __ATOMIC_RELEASE);
    libraries_publish(true);
    return true;
}

/* Calls that went ahead while another thread was still opening the trace. */
static void count_unwaited_calls(uint64_t more) {
    __atomic_fetch_add(&process->unwaited_calls, more, __ATOMIC_ACQ_REL);
    if (process_is_recording())
        count_loss(LOSS_DROPPED_CALLS, __atomic_exchange_n(&process->unwaited_calls, 0, __ATOMIC_ACQ_REL));
}

bool process_start(void) {
    if (process_is_recording() || __atomic_load_n(&process->cannot_record, __ATOMIC_RELAXED))
        return process_is_recording();
    if (!lock_take(&process->start_lock)) {
        count_unwaited_calls(1);
        return false;
    }
    struct discretion saved = discretion_begin();
    if (!process_is_recording() && !process->cannot_record && !open_trace())
        __atomic_store_n(&process->cannot_record, true, __ATOMIC_RELAXED);
    discretion_end(saved);
    lock_release(&process->start_lock);
    count_unwaited_calls(0);
    return process_is_recording();
}

void process_libraries_changed(void) {
    if (process_is_recording())
        libraries_publish(false);
    else if (libraries_have_blind_spot())
        process_start();
}
