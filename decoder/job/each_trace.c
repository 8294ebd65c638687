#include "decoder/job/each_trace.h"

#include "decoder/base/output.h"

bool for_each_trace(const struct path_list *paths, const char *what,
                    void (*visit)(const struct trace *trace, void *context), void *context) {
    size_t opened = 0;
    for (size_t i = 0; i < paths->count; i++) {
        struct arena mark = scratch;
        if (what)
            show_progress(what, i, paths->count);
        struct trace *trace = trace_open_or_warn(paths->paths[i]);
        if (trace) {
            visit(trace, context);
            opened++;
        }
        trace_release(trace);
        arena_rewind(&scratch, mark);
    }
    show_progress("", 1, 1);
    if (!opened)
        exit(EXIT_TROUBLE);
    return opened == paths->count;
}
