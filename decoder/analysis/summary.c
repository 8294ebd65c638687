/* What the diagnosis keeps of each process. */
#include "decoder/analysis/diagnosis.h"
#include "decoder/base/json.h"
#include "decoder/model/process.h"

static const char *keep(struct arena *arena, const char *line) {
    return line ? arena_copy_text(arena, line) : NULL;
}

/* The CUDA runtime refuses some requests by itself, such as a device that is not there. This shows what it knew. */
static const char *progress_text(const struct trace *trace) {
    int64_t devices = note_int(notes_first(&trace->environment, "devices"), "count", -1);
    const char *visible = trace_variable(trace, "CUDA_VISIBLE_DEVICES");
    uint64_t launches = trace_count_of(trace, "cuLaunch* cuGraphLaunch");
    if (devices < 0)
        return trace_count_of(trace, "cuInit") ? NULL : "never started the driver";
    return text("saw %s%s, and %s", counted(devices, "GPU"), visible ? text(" (CUDA_VISIBLE_DEVICES=%s)", visible) : "",
                launches ? text("launched %s", counted((int64_t)launches, "kernel"))
                : trace_count_of(trace, "cuCtxCreate cuDevicePrimaryCtxRetain") ? "launched no kernel"
                                                                                : "made no context");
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

struct process_summary summarise_process(const struct trace *trace, uint64_t damaged_chunks, struct arena *arena) {
    static const char *const states[] = {"exited", "signalled", "vanished", "running", "unknown"};
    const struct trace_header *header = &trace->file.header;
    const struct call_counts *counts = trace_counts(trace);
    enum fate fate = trace_fate(trace);
    struct process_summary summary = {
        .path = keep(arena, trace->path),
        .label = keep(arena, trace_label(trace)),
        .program = keep(arena, trace_process_text(trace, "program")),
        .host = keep(arena, trace_process_text(trace, "host")),
        .job = keep(arena, trace_job(trace)),
        .fate = keep(arena, trace_fate_text(trace)),
        .progress = keep(arena, progress_text(trace)),
        .problem = keep(arena, note_text(notes_first(&trace->environment, "system"), "trace_problem", NULL)),
        .pid = header->pid,
        .parent = (uint32_t)trace_process_int(trace, "parent"),
        .rank = trace_rank(trace),
        .start_ns = header->start_ns,
        .end_ns = fate == FATE_EXITED ? trace_time_ns(trace, header->end_ticks) : 0,
        .calls = counts->all_calls,
        .failures = counts->all_failures,
        .ended_badly = trace_ended_badly(trace),
        .ended_well = fate == FATE_EXITED && header->end_code == 0};
    json_t *losses = describe_losses(&summary, trace, damaged_chunks, arena),
           *blind_spots = describe_blind_spots(&summary, trace, arena);
    summary.json =
        json_pack("{s:I, s:o, s:o, s:o, s:o, s:o, s:s, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "pid",
                  (json_int_t)header->pid, "name", json_text(trace_process_text(trace, "name")), "host",
                  json_text(summary.host), "job", json_text(summary.job), "rank",
                  summary.rank < 0 ? json_null() : json_integer(summary.rank), "path", json_text(trace->path), "state",
                  states[fate], "exit_status", fate == FATE_EXITED ? json_integer(header->end_code) : json_null(),
                  "signal", fate == FATE_SIGNALLED ? json_integer(header->end_code) : json_null(), "calls",
                  json_unsigned(summary.calls), "failures", json_unsigned(summary.failures), "losses", losses,
                  "blind_spots", blind_spots, "trace_problem", json_text(summary.problem));
    return summary;
}
