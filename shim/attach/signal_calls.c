/* The job's own calls about signals. They do what they would without the shim, whose handlers they do not show. */
#include "shim/attach/children.h"
#include "shim/attach/next.h"
#include "shim/os/process.h"
#include "shim/os/system.h"
#include "shim/watch/signals.h"

#include <unistd.h>

/* ---- Actions. A handler often restores the default action and raises the signal again, which the shim then gets. */

EXPORTED int sigaction(int number, const struct sigaction *action, struct sigaction *before) {
    bool restores_default = action && action->sa_handler == SIG_DFL;
    int result = NEXT(NEXT_SIGACTION, sigaction)(number, action, before);
    if (result == 0 && before)
        signals_hide(number, before);
    if (result == 0 && restores_default)
        signals_take_if_watched(number);
    return result;
}

static sighandler_t set_handler(__typeof__(signal) *real, int number, sighandler_t handler) {
    sighandler_t before = real(number, handler);
    if (before != SIG_ERR && handler == SIG_DFL)
        signals_take_if_watched(number);
    return signals_is_own_handler(before) ? SIG_DFL : before;
}

EXPORTED sighandler_t signal(int number, sighandler_t handler) {
    return set_handler(NEXT(NEXT_SIGNAL, signal), number, handler);
}

/* What signal() means in strict ISO C. */
EXPORTED sighandler_t __sysv_signal(int number, sighandler_t handler) {
    return set_handler(NEXT(NEXT_SYSV_SIGNAL, signal), number, handler);
}

/* ---- Sending. `target` is as kill() takes it. ---- */

/* The victim of SIGKILL cannot learn who sent it. */
static void before_sending(pid_t target, int number) {
    if (number != SIGKILL || !origin.may_record)
        return;
    struct job_state saved = job_state_save();
    children_note_kill(target);
    live_note_killer(target ?: -getpgrp());
    job_state_restore(saved);
}

static int after_sending(pid_t target, int number, int result) {
    if (result == 0 && process && number && (target == getpid() || !target || target == -getpgrp()))
        signals_wait_if_fatal(number);
    return result;
}

EXPORTED int kill(pid_t target, int number) {
    before_sending(target, number);
    return after_sending(target, number, NEXT(NEXT_KILL, kill)(target, number));
}

EXPORTED int killpg(pid_t group, int number) {
    if (group >= 0)
        before_sending(-group, number);
    return after_sending(-group, number, NEXT(NEXT_KILLPG, killpg)(group, number));
}
