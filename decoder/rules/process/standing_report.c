#include "decoder/cuda/kernel.h"
#include "decoder/fault/kernel_fault.h"
#include "decoder/knowledge/frameworks.h"
#include "decoder/rules/process/standing.h"
#include "decoder/stack/site.h"
#include "decoder/trace/signals.h"

enum { GROUPS_SHOWN = 6, KERNELS_SHOWN = 4 };

/* ---- Words ---- */

/* "torch/nn/functional.py" for a file of an installed package, and "queue.py" for one of Python's own. */
static const char *short_path(const char *path) {
    const char *package = strstr(path, "-packages/"), *python = strstr(path, "/python3");
    if (package)
        return package + strlen("-packages/");
    return python && strchr(python + 1, '/') ? strchr(python + 1, '/') + 1 : path;
}

static const char *library_frame_text(const struct trace *trace, struct stack_frame frame) {
    frame.file = short_path(frame.file);
    return stack_frame_text(trace, &frame);
}

const char *stack_place_text(const struct trace *trace, struct stack stack) {
    if (!stack.user)
        return NULL;
    const struct stack_frame *inner = stack.frames;
    while (inner + 1 < stack.user && matches("threading.py selectors.py <frozen*", file_name(inner->file)))
        inner++;
    if (!frame_is_users(stack.user))
        return library_frame_text(trace, *inner);
    const char *place = stack_frame_text(trace, stack.user);
    return inner == stack.user ? place : text("%s (%s)", place, library_frame_text(trace, *inner));
}

static const char *pursuit_text(const struct pursuit *pursuit, const struct job_thread *thread) {
    bool names_file =
        thread && pursuit->calls && *thread->file && !strstr(thread->file, ":[") && thread->descriptor != 0;
    return names_file ? text("%s (%s)", pursuit->words, thread->file) : pursuit->words;
}

const char *standing_text(const struct standing *standing) {
    const struct progress *progress = &standing->progress;
    if (standing->call)
        return text("waiting in %s", function_plain_name(standing->call->function));
    if (progress->is_moving_data && (!progress->pursuit->words || pursuit_is(progress->pursuit, "delay")))
        return "reading or writing data";
    if (progress->pursuit->words)
        return pursuit_text(progress->pursuit, standing->main);
    return progress->is_computing ? "busy on the CPU" : NULL;
}

/* ---- Threads ---- */

struct thread_group {
    const struct job_thread *first;
    int64_t count;
    int interest;
};

static bool is_process(const struct job_thread *thread) {
    return thread->tid == thread->pid;
}

static bool are_alike(const struct job_thread *a, const struct job_thread *b) {
    return is_process(a) == is_process(b) && a->stack_id == b->stack_id && same_text(a->call, b->call) &&
           (a->stack_id || same_text(a->name, b->name));
}

/* 0 for the idle helpers that every job has. */
static int interest_of(const struct job_thread *thread) {
    enum { IDLE_HELPER, PROCESS, AT_A_FILE, IN_JOBS_CODE };
    const struct stack_frame *user = thread->stack.user;
    for (size_t i = 0; i < thread->stack.count; i++)
        if (matches("*multiprocess*/resource_tracker.py *multiprocess*/forkserver.py", thread->stack.frames[i].file) &&
            i < 2)
            return IDLE_HELPER;
    if (user && frame_is_users(user))
        return IN_JOBS_CODE;
    if (thread->state == 'D' || same_text(thread->call, "write"))
        return AT_A_FILE;
    return is_process(thread) ? PROCESS : IDLE_HELPER;
}

/* The odd one out comes before many that are alike. */
static int by_interest(const void *left, const void *right) {
    const struct thread_group *a = left, *b = right;
    if (a->interest != b->interest)
        return COMPARE(b->interest, a->interest);
    return a->count != b->count ? COMPARE(a->count, b->count) : COMPARE(a->first, b->first);
}

static const char *group_name(const struct trace *trace, const struct thread_group *group) {
    const struct job_thread *first = group->first;
    if (first->tid == trace->file.header.pid)
        return "the main thread";
    if (!is_process(first))
        return text("%s%s", counted(group->count, "thread"), first->pid == trace->file.header.pid ? "" : " of a child");
    bool is_loaders = matches(any_framework()->loader_threads, first->name);
    if (group->count == 1)
        return text("%s (pid %u)", is_loaders ? "a loader worker" : first->name, first->pid);
    if (is_loaders)
        return counted(group->count, "loader worker");
    return text("%s (%s)", counted(group->count, "child process"), first->name);
}

static const char *group_text(const struct trace *trace, const struct thread_group *group) {
    const struct job_thread *first = group->first;
    const struct pursuit *pursuit = pursuit_of(first, (struct stack){0});
    const char *line = group_name(trace, group), *place = stack_place_text(trace, first->stack);
    if (place)
        line = text("%s at %s", line, place);
    if (first->state == 'Z')
        return text("%s, ended", line);
    if (first->state == 'T' || first->state == 't')
        return text("%s, stopped", line);
    if (first->interval_s && thread_is_computing(first) && !*first->call)
        return text("%s, busy on the CPU", line);
    if (!place && same_text(first->call, "futex")) /* as the main thread of any Go or Rust server does */
        return text("%s, waiting", line);
    return pursuit->words ? text("%s, %s", line, pursuit_text(pursuit, first)) : line;
}

void report_threads(struct finding *finding, const struct thread_list *list, const struct job_thread *shown) {
    struct thread_group *groups = arena_allocate(&scratch, list->count * sizeof *groups);
    size_t count = 0;
    for (const struct job_thread *thread = list->threads; thread < list->threads + list->count; thread++) {
        if ((shown && thread->tid == shown->tid) || !interest_of(thread))
            continue;
        size_t index = 0;
        while (index < count && !are_alike(groups[index].first, thread))
            index++;
        if (index == count)
            groups[count++] = (struct thread_group){thread, 0, interest_of(thread)};
        groups[index].count++;
    }
    sort_array(groups, count, sizeof *groups, by_interest);
    for (size_t i = 0; i < min_u64(count, GROUPS_SHOWN); i++)
        report_detail(finding, i ? "" : "threads", "%s", group_text(finding->trace, &groups[i]));
    if (count > GROUPS_SHOWN)
        report_detail(finding, "", "and others at %s (--json lists them)",
                      counted((int64_t)(count - GROUPS_SHOWN), "more place"));
    if (count && list->left_out > 0)
        report_detail(finding, "", "%s not recorded", counted(list->left_out, "more thread"));
}

static const struct job_thread *first_in_jobs_code(const struct thread_list *list) {
    for (const struct job_thread *thread = list->threads; thread < list->threads + list->count; thread++)
        if (thread->stack.user && frame_is_users(thread->stack.user))
            return thread;
    return NULL;
}

/* ---- Kernels ---- */

static const char *launch_name(const struct unfinished_launch *launch) {
    return launch->name ? kernel_short_name(launch->name) : "an unnamed kernel";
}

static bool is_among(const struct unfinished_launch *launch, const struct unfinished_launch *others, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (others[i].stack == launch->stack && same_text(others[i].name ?: "", launch->name ?: ""))
            return true;
    return false;
}

/* A stream runs its kernels in order, so any of them may be the one that does not end. The job's own come first. */
const char *report_unfinished_kernels(struct finding *finding) {
    struct unfinished unfinished = unfinished_read(finding->trace, NULL, NULL);
    struct unfinished_launch shown[KERNELS_SHOWN];
    size_t count = 0;
    for (int wants_own = 1; wants_own >= 0; wants_own--) {
        for (size_t i = unfinished.count; i-- > 0 && count < KERNELS_SHOWN;) {
            const struct unfinished_launch *launch = &unfinished.launches[i];
            if ((maker_of(launch).origin == ORIGIN_JOB) == wants_own && !is_among(launch, shown, count))
                shown[count++] = *launch;
        }
    }
    if (count)
        report_detail(finding, "kernels",
                      "%s not known to have finished:", counted((int64_t)unfinished.count, "launch"));
    for (size_t i = 0; i < count; i++) {
        struct stack stack = site_stack(finding->trace, shown[i].stack);
        report_detail(finding, "", "%s%s", launch_name(&shown[i]),
                      stack.user ? text(", launched at %s", stack_frame_text(finding->trace, stack.user)) : "");
    }
    bool is_certain = count == 1 && !unfinished.lacks_some && !unfinished.has_partial_graph;
    unfinished_free(&unfinished);
    return is_certain && shown->name ? launch_name(shown) : NULL;
}

/* ---- The whole ---- */

/* The innermost frame, and the one that the job's own line called. */
static void report_library_frames(struct finding *finding, struct stack stack) {
    const struct stack_frame *outer = stack.user - 1;
    const char *route =
        outer == stack.frames ? "" : text(", called through %s", library_frame_text(finding->trace, *outer));
    report_detail(finding, "inside", "%s%s", library_frame_text(finding->trace, stack.frames[0]), route);
}

/* Julia raises a signal again from a stack of its own, which does not show where the job stood. */
static bool is_only_a_handlers_stack(const struct trace *trace, struct stack stack) {
    return stack.user && !frame_is_users(stack.user) && same_text(stack.user->language, "native") &&
           trace_signal_sender(trace).kind == SENDER_ITSELF;
}

void report_standing(struct finding *finding, const struct standing *standing) {
    const struct trace *trace = finding->trace;
    struct stack stack = standing->stack;
    if (standing->call && (!stack.count || same_text(stack.frames->language, "native")) &&
        call_stack(standing->call, true).count)
        stack = call_stack(standing->call, true);
    else if (stack.count && same_text(stack.frames->language, "native"))
        stack = signal_native_stack(trace, true);
    bool is_pythons_own = stack.user && !frame_is_users(stack.user) && same_text(stack.user->language, "python");
    const struct job_thread *other = is_pythons_own ? first_in_jobs_code(&standing->threads) : NULL;
    if (other) /* as when the main thread waits at exit */
        stack = other->stack;
    if (stack.count && !is_only_a_handlers_stack(trace, stack))
        report_location(finding, stack);
    if (stack.user && stack.user != stack.frames && same_text(stack.frames->language, "python"))
        report_library_frames(finding, stack);
    report_threads(finding, &standing->threads, standing->main);
}

void report_last_launch(struct finding *finding) {
    struct stack stack = site_stack(finding->trace, launch_log_last_site(finding->trace));
    if (!stack.user || !frame_is_users(stack.user))
        return;
    report_location(finding, stack);
    report_detail(finding, "last", "that is the line of its last launch");
}
