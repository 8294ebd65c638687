#include "decoder/job/merge.h"

#include "decoder/base/output.h"
#include "decoder/base/text.h"
#include "decoder/model/process.h"

/* With more processes at work at once than this, the later ones wait their turn and the order is only approximate. */
enum { MOST_OPEN_TRACES = 32 };

struct unopened_trace {
    const char *path;
    uint64_t start_ns;
};

struct source {
    struct trace *trace;
    struct stream *stream;
    const struct call *call;
    uint64_t time_ns, wanted_from;
};

static int by_start(const void *left, const void *right) {
    return COMPARE(((const struct unopened_trace *)left)->start_ns, ((const struct unopened_trace *)right)->start_ns);
}

static size_t list_readable(const struct path_list *paths, struct unopened_trace *waiting) {
    size_t count = 0;
    for (size_t i = 0; i < paths->count; i++) {
        struct trace_file file;
        const char *problem = trace_file_open(&file, paths->paths[i]);
        if (problem) {
            warn_user("%s: %s", paths->paths[i], problem);
        } else {
            waiting[count++] = (struct unopened_trace){paths->paths[i], file.header.start_ns};
            trace_file_close(&file);
        }
    }
    sort_array(waiting, count, sizeof *waiting, by_start);
    return count;
}

void warn_of_gaps(const struct trace *trace, uint64_t damaged_chunks) {
    size_t count;
    const struct loss *losses = trace_losses(trace, damaged_chunks, &count);
    const char *damage = NULL;
    for (size_t i = 0; i < count; i++)
        if (losses[i].count && matches("damaged_* missing_*", losses[i].key))
            damage = joined(damage, "; ", text("%s: %s", losses[i].noun, number((int64_t)losses[i].count)));
    if (damage)
        warn_user("%s: part of the trace is lost (%s)", trace->path, damage);
    const char **blind_spots = trace_blind_spots(trace, &count);
    for (size_t i = 0; i < count; i++)
        warn_user("%s", blind_spots[i]);
}

/* Returns false, having closed the source, after its last call. */
static bool advance(struct source *source, const struct merge_options *options) {
    do
        source->call = stream_next(source->stream);
    while (source->call && source->call->start < source->wanted_from);
    if (source->call) {
        source->time_ns = trace_time_ns(source->trace, source->call->start);
        return true;
    }
    if (options->finish)
        options->finish(source->trace, options->context);
    warn_of_gaps(source->trace, stream_damage(source->stream));
    stream_close(source->stream);
    trace_release(source->trace);
    return false;
}

static bool open_source(struct source *source, const char *path, const struct merge_options *options) {
    *source = (struct source){.trace = trace_open_or_warn(path)};
    if (!source->trace)
        return false;
    source->stream = stream_open(source->trace, options->stream_flags);
    if (options->last)
        source->wanted_from = stream_skip_to_last(source->stream, options->last);
    return advance(source, options);
}

bool merge_calls(const struct path_list *paths, const struct merge_options *options) {
    struct unopened_trace *waiting = allocate(paths->count * sizeof *waiting);
    struct source open[MOST_OPEN_TRACES];
    size_t count = list_readable(paths, waiting), next = 0, open_count = 0;
    if (!count)
        exit(EXIT_TROUBLE);
    arena_allocate(&scratch, 1); /* so that rewinding to the mark does not free a block for every call */
    for (struct arena mark = scratch; next < count || open_count; arena_rewind(&scratch, mark)) {
        struct source *earliest = open_count ? open : NULL;
        for (size_t i = 1; i < open_count; i++)
            earliest = open[i].time_ns < earliest->time_ns ? &open[i] : earliest;
        if (next < count && open_count < MOST_OPEN_TRACES &&
            (!earliest || waiting[next].start_ns <= earliest->time_ns)) {
            open_count += open_source(&open[open_count], waiting[next++].path, options);
        } else if (earliest) {
            options->visit(earliest->call, options->context);
            if (!advance(earliest, options))
                *earliest = open[--open_count];
        }
    }
    free(waiting);
    return count == paths->count;
}
