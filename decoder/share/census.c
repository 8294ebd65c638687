#include "decoder/share/census.h"

#include "decoder/base/output.h"
#include "decoder/base/text.h"
#include "decoder/model/merge.h"

#define LARGEST_CENSUS (128 * MIB)

struct function_tally *census_function(const struct census *census, const char *plain_name) {
    struct function_tally *function;
    HASH_FIND_STR(census->functions, plain_name, function);
    return function;
}

struct shape_tally *function_shape(const struct function_tally *function, uint64_t digest) {
    struct shape_tally *shape = NULL;
    if (function)
        HASH_FIND(hh, function->shapes, &digest, sizeof digest, shape);
    return shape;
}

static struct function_tally *tally_of(struct census *census, const struct api_function *api) {
    const char *name = function_plain_name(api);
    struct function_tally *function = census_function(census, name);
    if (!function) {
        function = arena_allocate(&census->arena, sizeof *function);
        function->name = arena_copy_text(&census->arena, name);
        function->family = api->family;
        function->flags = api->flags;
        HASH_ADD_KEYPTR(hh, census->functions, function->name, strlen(name), function);
    }
    return function;
}

static struct shape_tally *add_shape(struct census *census, struct function_tally *function, const struct call *call,
                                     uint64_t digest) {
    /* Failures are what a reader came for, so the last of the room is theirs. */
    if (census->size > (call_succeeded(call) ? LARGEST_CENSUS - 8 * MIB : LARGEST_CENSUS)) {
        census->full = true;
        return NULL;
    }
    struct shape_tally *tally = arena_allocate(&census->arena, sizeof *tally);
    tally->digest = digest;
    if (census->keeps_text)
        tally->shape = shape_of(call, &census->arena);
    HASH_ADD(hh, function->shapes, digest, sizeof digest, tally);
    census->size += sizeof *tally;
    for (const struct shape_field *field = tally->shape.fields;
         field && field < tally->shape.fields + tally->shape.count; field++)
        census->size += 2 * sizeof *field + strlen(field->name) + strlen(field->value);
    return tally;
}

static void count_shape(struct census *census, struct function_tally *function, const struct call *call,
                        uint64_t digest) {
    struct shape_tally *tally = function_shape(function, digest);
    if (!digest || (!tally && !(tally = add_shape(census, function, call, digest)))) {
        function->shapeless_calls++;
        return;
    }
    tally->calls++;
    tally->successes += call_succeeded(call);
    tally->outermost |= call->record->depth == 0;
    if (call_failed(call) && !tally->failure)
        tally->failure = arena_copy_text(&census->arena, call_status_name(call));
}

static uint64_t count_shapes(struct census *census, const struct trace *trace) {
    struct function_tally **by_id = allocate(API_MAX_FUNCTIONS * sizeof *by_id);
    struct shape_memo *memo = allocate(sizeof *memo);
    struct stream *stream = stream_open(trace, STREAM_OBJECTS);
    struct arena mark = scratch;
    for (const struct call *call; (call = stream_next(stream)); arena_rewind(&scratch, mark)) {
        struct function_tally **function = &by_id[call->function->id];
        if (!*function)
            *function = tally_of(census, call->function);
        count_shape(census, *function, call, shape_digest(call, memo));
    }
    uint64_t damaged_chunks = stream_damage(stream);
    stream_close(stream);
    free(memo);
    free(by_id);
    return damaged_chunks;
}

void census_add(struct census *census, const struct trace *trace) {
    const struct call_counts *counts = trace_counts(trace);
    const uint64_t *losses = trace->file.header.losses;
    for (unsigned i = 0; i < trace->file.api->count; i++) {
        if (counts->calls[i] || counts->failures[i]) {
            struct function_tally *function = tally_of(census, &trace->file.api->functions[i]);
            function->calls += counts->calls[i];
            function->failures += counts->failures[i];
        }
    }
    census->processes++;
    census->calls += counts->all_calls;
    census->failures += counts->all_failures;
    census->lost_calls += losses[LOSS_OVERWRITTEN_CALLS] + losses[LOSS_DROPPED_CALLS];
    warn_of_gaps(trace, count_shapes(census, trace));
}

void census_free(struct census *census) {
    for (struct function_tally *function = census->functions; function; function = function->hh.next)
        HASH_CLEAR(hh, function->shapes);
    HASH_CLEAR(hh, census->functions);
    arena_free(&census->arena);
}

const char *census_caveat(const struct census *census) {
    uint64_t shapeless = 0;
    const char *reasons = NULL;
    for (const struct function_tally *function = census->functions; function; function = function->hh.next)
        shapeless += function->shapeless_calls;
    if (census->lost_calls)
        reasons = text("%s no longer in the trace", counted((int64_t)census->lost_calls, "older call"));
    if (shapeless)
        reasons = joined(reasons, ", and ",
                         text("%s %s", counted((int64_t)shapeless, "call"),
                              census->full ? "past the limit on different shapes"
                                           : "on descriptors or kernels that the trace does not describe"));
    return reasons ? text("Shapes leave out %s.", reasons) : NULL;
}
