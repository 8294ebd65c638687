#include "decoder/rules/process/stop_request.h"

#include "common/base/clocks.h"
#include "decoder/cuda/communicators.h"
#include "decoder/knowledge/frameworks.h"
#include "decoder/rules/nccl/origin.h"
#include "decoder/stack/exception.h"
#include "decoder/stack/threads.h"
#include "decoder/trace/fate.h"

#include <signal.h>

/* PyTorch's loader workers end quietly at their parent's SIGTERM, and die only of anyone else's. */
static struct stop_request shown_by_loader(const struct trace *trace) {
    if (!exception_like(trace, any_framework()->stopped_worker_words).type)
        return (struct stop_request){0};
    return (struct stop_request){trace_time_ns(trace, trace_exception(trace).ticks),
                                 "lost a loader worker to a SIGTERM that it did not send",
                                 "PyTorch raised an exception for that worker", .stack = exception_stack(trace)};
}

static struct stop_request shown_by_collective(const struct trace *trace) {
    for (uint32_t i = 0; i < communicators_head(trace).count; i++) {
        struct communicator entry;
        uint64_t number = first_collective_of_handler(trace, &entry, communicator_read(trace, i, &entry));
        if (number == entry.count)
            continue;
        const struct operation *operation = &entry.collectives[number % KEPT_COLLECTIVES];
        const struct purpose *purpose = purpose_of(trace, operation->site);
        return (struct stop_request){
            trace_time_ns(trace, operation->ticks), text("was told to stop by %s", purpose->signal),
            text("%s made a collective, after which ranks can wait for each other in vain", purpose->words),
            .stack = origin_stack(trace, operation->site)};
    }
    return (struct stop_request){0};
}

/* Ray's driver takes SIGTERM with Abseil's failure handler, whose alarm raises SIGABRT 3 s later. A real failure of the
 * shutdown would have called abort(). */
static struct stop_request shown_by_rays_alarm(const struct trace *trace) {
    if (trace_signal(trace) != SIGABRT || !trace_crashed(trace))
        return (struct stop_request){0};
    struct thread_list threads = threads_at_signal(trace);
    const struct job_thread *main = thread_with_id(&threads, trace->file.header.pid);
    if (!main || !stack_has_frame(main->stack, "*ray/_private/worker.py:shutdown") ||
        !signal_came_from_handler(trace) || stack_has_frame(signal_native_stack(trace, false), "*:abort"))
        return (struct stop_request){0};
    return (struct stop_request){threads.time_ns - 3 * SECOND_NS, "was told to stop by SIGTERM",
                                 .sequel = "Ray's shutdown took over 3 s, so its own handler aborted the process",
                                 .aborts = true};
}

struct stop_request trace_stop_request(const struct trace *trace) {
    struct stop_request request = shown_by_collective(trace);
    if (!request.time_ns)
        request = shown_by_loader(trace);
    return request.time_ns ? request : shown_by_rays_alarm(trace);
}

uint64_t job_stop_request_ns(const struct job *job, size_t process) {
    uint64_t earliest = UINT64_MAX;
    for (const struct process_summary *other = job->processes; other < job->processes + job->process_count; other++)
        if (other->stop_request_ns && other->recovered_ns != WHOLLY_RECOVERED &&
            same_text(other->job, job->processes[process].job))
            earliest = min_u64(earliest, other->stop_request_ns);
    return earliest;
}
