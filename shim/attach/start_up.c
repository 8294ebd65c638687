#include "shim/attach/start_up.h"

#include "shim/attach/death.h"
#include "shim/attach/exit.h"
#include "shim/attach/fork.h"
#include "shim/os/message.h"
#include "shim/os/process.h"
#include "shim/os/settings.h"
#include "shim/os/system.h"
#include "shim/stack/python_layout.h"
#include "shim/track/thread.h"
#include "shim/watch/alternate_stack.h"
#include "shim/watch/signals.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef MADV_WIPEONFORK
#define MADV_WIPEONFORK 18
#endif

void start_up_begin(void) {
    int saved_errno = errno;
    remember_stderr();
    origin.started_ns = wall_clock_ns();
    if (!getcwd(origin.folder, sizeof origin.folder))
        origin.folder[0] = '\0';
    origin.may_record = !getauxval(AT_SECURE); /* such a program must not write where its caller's variables say */
    if (origin.may_record)
        exit_watch();
    errno = saved_errno;
}

static void prepare_once(void) {
    if (getauxval(AT_SECURE))
        return;
    size_t text_size = strlen(api_builtin_text);
    struct api_table *table = map_private(api_table_size(text_size));
    struct process *page = map_private(sizeof *page);
    if (!table || !page || !api_parse(table, api_builtin_text, text_size) || !threads_prepare())
        return;
    madvise(page, sizeof *page, MADV_WIPEONFORK);
    process = page;
    origin.set_up_by = process->pid = getpid();
    if (readlink("/proc/self/exe", origin.program, sizeof origin.program - 1) < 0)
        snprintf(origin.program, sizeof origin.program, "%s", program_invocation_name);
    settings_read();
    fork_watch();
    exit_watch_libraries();
    api = table;
    signals_watch_faults(death_record);
    /* Python's faulthandler sets one too, so extensions are used to it. Other runtimes manage their own. */
    if (python_at_start_up())
        alternate_stack_provide();
}

bool start_up_prepare(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_once);
    return api != NULL;
}
