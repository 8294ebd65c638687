#include "decoder/replay/plan/targets.h"

#include "decoder/rules/judge.h"

struct collection {
    struct call_list list;
    uint64_t *digests;
    size_t digest_count;
};

static bool is_fruitless(const struct call *call) {
    return call->record && (!call_succeeded(call) || record_found_nothing(call->record, call->function));
}

const struct call *replay_call_of(const struct finding *finding) {
    if (finding->call.record)
        return is_fruitless(&finding->call) ? &finding->call : NULL;
    for (size_t i = 0; i < finding->causes.count; i++)
        if (is_fruitless(&finding->causes.calls[i]))
            return &finding->causes.calls[i];
    return NULL;
}

/* Equal for calls with the same values and descriptors, as the ranks of one job make. */
static uint64_t digest_of(const struct call *call) {
    uint64_t digest = record_digest(0, call->record, call->function);
    const struct object_set *objects = call->incident ? &call->incident->objects : NULL;
    for (size_t i = 0; objects && i < objects->count; i++)
        for (size_t step = 0; step < objects->objects[i].step_count; step++)
            digest =
                record_digest(digest, objects->objects[i].steps[step].record, objects->objects[i].steps[step].function);
    return digest;
}

static void collect(struct collection *collection, const struct call *call) {
    uint64_t digest = digest_of(call);
    for (size_t i = 0; i < collection->digest_count; i++)
        if (collection->digests[i] == digest)
            return;
    APPEND(collection->digests, collection->digest_count) = digest;
    APPEND(collection->list.calls, collection->list.count) = *call;
    trace_hold(call->trace);
}

static bool is_routine(const struct call *call) {
    struct finding excuse = {0};
    bool routine = judge_routine(call, &excuse);
    finding_clear(&excuse);
    return routine;
}

/* Of many searches that found nothing, only the one that a finding names stopped the job. */
static bool was_folded(const struct call *call, const struct call_list *named) {
    for (size_t i = 0; i < named->count; i++)
        if (same_text(call_name(call), call_name(&named->calls[i])) &&
            call->record->status == named->calls[i].record->status)
            return (call_failed(call) || call->function->family != API_CUDNN) && !is_routine(call);
    return false;
}

struct call_list replay_targets(const struct diagnosis *diagnosis, bool all) {
    struct collection collection = {0};
    for (size_t i = 0; i < diagnosis->findings.count; i++)
        if (replay_call_of(&diagnosis->findings.findings[i]))
            collect(&collection, replay_call_of(&diagnosis->findings.findings[i]));
    size_t named = collection.list.count;
    for (size_t process = 0; process < diagnosis->process_count && (named || all); process++) {
        struct arena mark = scratch;
        struct trace *trace = trace_open(diagnosis->processes[process].path, &(const char *){NULL});
        for (size_t i = 0; trace && i < trace->incident_count; i++) {
            const struct call *call = &trace->incidents[i]->call;
            if (call->record->depth == 0 && is_fruitless(call) &&
                (all || was_folded(call, &(struct call_list){collection.list.calls, named})))
                collect(&collection, call);
        }
        trace_release(trace);
        arena_rewind(&scratch, mark);
    }
    free(collection.digests);
    return collection.list;
}

void replay_targets_free(struct call_list *targets) {
    for (size_t i = 0; i < targets->count; i++)
        trace_release((struct trace *)targets->calls[i].trace);
    free(targets->calls);
}
