/* What the diagnosis keeps of each process. */
#include "decoder/analysis/diagnosis.h"
#include "decoder/analysis/end_json.h"
#include "decoder/base/json.h"
#include "decoder/base/time_text.h"
#include "decoder/cuda/communicators.h"
#include "decoder/cuda/launch_log.h"
#include "decoder/knowledge/frameworks.h"
#include "decoder/rules/process/standing.h"
#include "decoder/rules/process/stop_request.h"
#include "decoder/stack/exception.h"
#include "decoder/stack/site.h"
#include "decoder/stack/stack_json.h"
#include "decoder/trace/activity.h"
#include "decoder/trace/fate.h"
#include "decoder/trace/gaps.h"
#include "decoder/trace/process.h"
#include "decoder/trace/stream.h"

#include <signal.h>

static const char *keep(struct arena *arena, const char *line) {
    return line ? arena_copy_text(arena, line) : NULL;
}

static const char *work_text(const struct trace *trace) {
    uint64_t launches = trace_count_of(trace, "cuLaunch* cuGraphLaunch");
    if (launches)
        return text("launched %s", counted((int64_t)launches, "kernel"));
    return trace_made_context(trace) ? "launched no kernel" : "made no context";
}

/* The CUDA runtime refuses some requests by itself, such as a device that is not there. This shows what it knew. */
static const char *progress_text(const struct trace *trace) {
    int64_t devices = note_int(notes_first(&trace->environment, NOTE_DEVICES), FIELD_DEVICES_COUNT, -1);
    const char *visible = trace_variable(trace, "CUDA_VISIBLE_DEVICES");
    if (devices < 0)
        return trace_count_of(trace, "cuInit") ? NULL : "never started the driver";
    const char *why = visible ? text(" (CUDA_VISIBLE_DEVICES=%s)", visible) : "";
    const char *blind_spot =
        trace_has_static_runtime(trace)
            ? ". Its CUDA runtime is linked statically, so what that refuses by itself is not recorded"
            : "";
    return text("saw %s%s, and %s%s", counted(devices, "GPU"), why, work_text(trace), blind_spot);
}

static const char *idleness_text(const struct trace *trace) {
    enum { SHORTEST_SECONDS = 2 };
    uint64_t until = trace_read_ns(trace);
    double seconds = ((double)until - (double)trace_time_ns(trace, trace_last_call_ticks(trace))) / 1e9;
    if (trace_activity(trace).is_watched)
        seconds = trace_idle_seconds(trace);
    if (trace->open_calls.count || seconds < SHORTEST_SECONDS)
        return NULL;
    struct standing standing = standing_of(trace);
    const char *doing = standing_text(&standing), *place = stack_place_text(trace, standing.stack);
    struct stack stack = site_stack(trace, launch_log_last_site(trace));
    return text("has been idle on the GPU for %s%s%s", duration_text(seconds),
                stack.user ? text(", since a launch at %s", stack_frame_text(trace, stack.user)) : "",
                place ? text("; it is %sat %s", doing ? text("%s, ", doing) : "", place) : "");
}

static json_t *describe_exception(struct process_summary *summary, const struct trace *trace, struct arena *arena) {
    const struct framework *known = any_framework();
    struct python_exception exception = trace_exception(trace);
    struct stack stack = exception_stack(trace);
    /* After an exception at its prompt, an interactive interpreter goes on. */
    if (!exception.type || summary->ended_well)
        return json_null();
    summary->exception = keep(arena, exception_text(trace));
    summary->exception_place = stack.user ? keep(arena, stack_frame_text(trace, stack.user)) : NULL;
    summary->end_ns = summary->last_seen_ns = trace_time_ns(trace, exception.ticks);
    summary->ran_out_of_memory = exception_out_of_memory(trace).type != NULL;
    /* A signal after the exception came too late to matter. */
    summary->was_stopped = matches(known->stop_exceptions, exception.type);
    summary->lost_a_child =
        matches(known->launcher_exceptions, exception.type) || exception_like(trace, known->lost_worker_words).type;
    summary->exception_is_about_gpu = exception_is_about_gpu(trace);
    summary->lost_a_peer = exception_like(trace, known->lost_peer_words).type;
    struct python_exception innermost = innermost_exception(trace);
    return json_pack("{s:o, s:o, s:o, s:{s:o, s:o}}", "type", json_text(exception.type), "message",
                     json_text(exception.message), "stack", json_stack(stack), "innermost", "type",
                     json_text(innermost.type), "message", json_text(innermost.message));
}

static json_t *describe_losses(struct process_summary *summary, const struct trace *trace, uint64_t damaged_chunks,
                               struct arena *arena) {
    size_t count;
    const struct loss *losses = trace_losses(trace, damaged_chunks, &count);
    const char *gaps = NULL;
    json_t *json = json_object();
    for (const struct loss *loss = losses; loss < losses + count; loss++) {
        json_object_set_new(json, loss->key, json_unsigned(loss->count));
        if (loss->count && matches("damaged_* missing_* dropped_* overwritten_failures", loss->key))
            gaps = joined(gaps, "; ", text("%s: %s", loss->noun, number((int64_t)loss->count)));
    }
    summary->gaps = keep(arena, gaps);
    return json;
}

static json_t *describe_blind_spots(struct process_summary *summary, const struct trace *trace, struct arena *arena) {
    const char **spots = trace_blind_spots(trace, &summary->blind_spot_count);
    json_t *json = json_array();
    summary->blind_spots = arena_allocate(arena, summary->blind_spot_count * sizeof *spots);
    for (size_t i = 0; i < summary->blind_spot_count; i++) {
        summary->blind_spots[i] = keep(arena, spots[i]);
        json_array_append_new(json, json_text(spots[i]));
    }
    return json;
}

static json_t *json_summary(const struct process_summary *summary, const struct trace *trace) {
    static const char *const states[] = {"exited", "signalled", "vanished", "running", "unknown"};
    enum fate fate = trace_fate(trace);
    int end_code = trace->file.header.end_code;
    json_t *json = json_object();
    json_put(json, "pid", json_integer(summary->pid));
    json_put(json, "name", json_text(summary->name));
    json_put(json, "host", json_text(summary->host));
    json_put(json, "job", json_text(summary->job));
    json_put(json, "rank", json_integer_if(summary->rank >= 0, summary->rank));
    json_put(json, "path", json_text(trace->path));
    json_put(json, "state", json_text(states[fate]));
    json_put(json, "exit_status", json_integer_if(fate == FATE_EXITED, end_code));
    json_add_end(json, trace);
    json_put(json, "calls", json_unsigned(summary->calls));
    json_put(json, "failures", json_unsigned(summary->failures));
    return json;
}

struct process_summary summarise_process(const struct trace *trace, const char *job, uint64_t damaged_chunks,
                                         struct arena *arena) {
    const struct trace_header *header = &trace->file.header;
    const struct call_counts *counts = trace_counts(trace);
    enum fate fate = trace_fate(trace);
    int signal = trace_signal(trace);
    bool is_timed = (fate == FATE_EXITED || fate == FATE_SIGNALLED) && header->end_ticks;
    struct process_summary summary = {
        .path = keep(arena, trace->path),
        .label = keep(arena, trace_label(trace)),
        .name = keep(arena, trace_process_name(trace)),
        .program = keep(arena, trace_process_text(trace, FIELD_PROCESS_PROGRAM)),
        .host = keep(arena, trace_process_text(trace, FIELD_PROCESS_HOST)),
        .job = keep(arena, job ?: trace_job(trace)),
        .fate = keep(arena, trace_fate_text(trace)),
        .progress = keep(arena, progress_text(trace)),
        .problem =
            keep(arena, note_text(notes_first(&trace->environment, NOTE_SYSTEM), FIELD_SYSTEM_TRACE_PROBLEM, NULL)),
        .pid = header->pid,
        .parent = (uint32_t)trace_process_int(trace, FIELD_PROCESS_PARENT),
        .rank = trace_rank(trace),
        .stop_request_ns = trace_stop_request(trace).time_ns,
        .start_ns = header->start_ns,
        .end_ns = is_timed ? trace_time_ns(trace, header->end_ticks) : 0,
        .last_seen_ns =
            trace_time_ns(trace, max_u64(trace_last_call_ticks(trace), communicators_head(trace).heartbeat_ticks)),
        .signal = signal,
        .was_stopped = (signal && signal != SIGKILL && !trace_crashed(trace)) || trace_was_stopped_by_ray(trace),
        .calls = counts->all_calls,
        .failures = counts->all_failures,
        .idleness = keep(arena, fate == FATE_RUNNING ? idleness_text(trace) : NULL),
        .has_context = trace_made_context(trace),
        .exited = fate == FATE_EXITED,
        .is_running = fate == FATE_RUNNING,
        .ended_badly = trace_ended_badly(trace),
        .left_quietly =
            fate == FATE_VANISHED && trace_process_int(trace, FIELD_PROCESS_FORKED) && !trace->open_calls.count,
        .is_copy = fate == FATE_UNKNOWN && trace_copied_ns(trace),
        .ended_well = trace_ended_well(trace)};
    summary.last_seen_ns = max_u64(summary.last_seen_ns, trace_activity(trace).heartbeat_ns);
    summary.last_seen_ns = summary.end_ns ?: max_u64(summary.last_seen_ns, trace_copied_ns(trace));
    summary.json = json_summary(&summary, trace);
    json_put(summary.json, "exception", describe_exception(&summary, trace, arena));
    json_put(summary.json, "losses", describe_losses(&summary, trace, damaged_chunks, arena));
    json_put(summary.json, "blind_spots", describe_blind_spots(&summary, trace, arena));
    json_put(summary.json, "trace_problem", json_text(summary.problem));
    return summary;
}
