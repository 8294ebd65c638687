/* A library that did not load. Jobs probe for many that they can do without, so each finding needs a link to the end.
 */
#include "decoder/cuda/loads.h"
#include "decoder/knowledge/frameworks.h"
#include "decoder/rules/environment/copies.h"
#include "decoder/rules/environment/no_gpu.h"
#include "decoder/rules/rule.h"
#include "decoder/stack/exception.h"
#include "decoder/stack/site.h"
#include "decoder/trace/fate.h"
#include "decoder/trace/process.h"
#include "decoder/trace/stream.h"

#define OPTIONAL_FILES "libnccl-* libnvidia-ml.so* libcupti.so* libnvToolsExt.so* libcudadebugger.so* libcufile*"

/* ---- What to say ---- */

static const char *absolute_hint(const struct trace *trace) {
    const char *path = trace_first_variable(trace, "LD_LIBRARY_PATH");
    return text("LD_LIBRARY_PATH was %s", path && *path ? path : "not set");
}

static const char *first_fitting(struct copies copies, const char *symbol) {
    for (size_t i = 0; i < copies.count; i++)
        if (copy_fits(copies.paths[i], symbol))
            return copies.paths[i];
    return NULL;
}

static void suggest_copy(struct finding *finding, const struct failed_load *load) {
    const char *name = file_name(load->subject),
               *near = same_text(load->subject, load->name) ? load->caller : load->name;
    const char *on_path = copy_on_search_path(finding->trace, name);
    if (strpbrk(name, "*?["))
        return;
    const char *fitting = first_fitting(find_copies(finding->trace, name, near), "");
    const char *other =
        fitting ? NULL : first_fitting(find_copies(finding->trace, text("%s.so.*", library_stem(name)), near), "");
    report_detail(finding, "search", "%s", absolute_hint(finding->trace));
    if (on_path && !copy_fits(on_path, ""))
        report_detail(finding, "found", "%s, which is no usable library", on_path);
    if (fitting && (!on_path || !same_text(on_path, fitting))) {
        report_detail(finding, "fitting", "%s", fitting);
        report_fix(finding, "Put %s first on LD_LIBRARY_PATH, before the job starts.", folder_of(fitting));
    } else if (other) {
        report_detail(finding, "other", "this machine has %s, which is another version", other);
        report_fix(finding, "Install %s, or a build of the package for the version that is here.", name);
    }
    if (starts_with(name, "libcuda.so"))
        report_fix(finding, "That is the driver. Run on a machine that has one; in a container, pass the GPU in "
                            "(--gpus all, or --nv).");
}

/* The library that ought to have had the symbol, as a pattern for its name; or NULL. */
static const char *provider_of(const struct failed_load *load) {
    enum api_family family = family_of_function(load->symbol + strspn(load->symbol, "_"));
    const char *version = strstr(load->reason, ", version lib");
    if (version)
        return text("%.*s", (int)strcspn(version + strlen(", version "), " "), version + strlen(", version "));
    return family == API_FAMILIES ? NULL : text("%s*", api_libraries[family].sonames[0]);
}

static bool report_symbol(struct finding *finding, const struct failed_load *load) {
    const char *provider = provider_of(load);
    const struct library *loaded = provider ? trace_library(finding->trace, provider) : NULL;
    const char *name = loaded ? loaded->soname : provider;
    const char *fitting = name && !strpbrk(name, "?[")
                              ? first_fitting(find_copies(finding->trace, name, load->subject), load->symbol)
                              : NULL;
    name = fitting && strchr(name, '*') ? file_name(fitting) : name;
    const char *on_path =
        name && !loaded ? copy_on_search_path(finding->trace, name) : NULL; /* a failed load unloads it */
    const char *winner = loaded ? loaded->path : on_path && !copy_fits(on_path, load->symbol) ? on_path : NULL;
    const char *variable = loaded ? library_origin_variable(finding->trace, loaded) : "LD_LIBRARY_PATH";
    report_fix(finding, "The packages were built against different releases. Install ones that belong together.");
    if (winner)
        report_detail(finding, "won", "%s: %s", winner,
                      !loaded    ? "its folder is on LD_LIBRARY_PATH"
                      : variable ? library_origin(finding->trace, loaded)
                                 : text("it was loaded already; %s", library_origin(finding->trace, loaded)));
    if (fitting) {
        report_detail(finding, "fitting", "%s", fitting);
        if (winner && variable)
            report_fix(finding, "Take %s out of %s, or put %s before it.", folder_of(winner), variable,
                       folder_of(fitting));
        else
            report_fix(
                finding,
                "Have the fitting copy load first: import %s before the other package, or name it in LD_PRELOAD.",
                *load->name ? "this" : "its user");
    }
    if (!winner || !*load->name)
        return report(finding, "%s%s", failed_load_text(load), *load->name ? ", which no loaded library has" : "");
    return report(finding, "%s, which the %s that was loaded%s lacks", failed_load_text(load), name,
                  loaded && loaded->version ? text(" (%s)", library_version_text(loaded)) : "");
}

static bool report_load(struct finding *finding, const struct failed_load *load) {
    if (!finding->call.record)
        report_location(finding, site_stack(finding->trace, load->site));
    if (*load->reason)
        report_detail(finding, "loader", "%s", load->reason);
    if (load->trouble == LOAD_NO_SYMBOL)
        return report_symbol(finding, load);
    suggest_copy(finding, load);
    if (!same_text(load->subject, load->name) && !same_text(file_name(load->subject), load->name))
        return report(finding, "%s; %s needs it, or something that it needs does", failed_load_text(load),
                      file_name(load->name));
    return report(finding, "%s; %s asked for it%s", failed_load_text(load),
                  *load->caller ? file_name(load->caller) : "the job",
                  *load->inside ? text(" during %s", load->inside) : "");
}

/* Of the names that were tried in turn for one library, that with just the major version is the one that packages ship.
 */
static const struct failed_load *best_name(const struct failed_load *loads, size_t count,
                                           const struct failed_load *last) {
    for (const struct failed_load *load = loads; load < loads + count && last->trouble == LOAD_UNKNOWN; load++)
        if (same_text(library_stem(load->subject), library_stem(last->subject)) &&
            matches("*.so.[0-9] *.so.[0-9][0-9]", load->subject))
            return load;
    return last;
}

/* A missing driver is left to driver.missing, unless the job's exception names the file. */
static bool may_matter(const struct failed_load *load) {
    return !load->was_made_good && *load->name && !matches(OPTIONAL_FILES " libcuda.so*", file_name(load->subject));
}

/* ---- Under a failed call ---- */

/* cuDNN tries once for each library that it can do without, and later refuses what would have needed it. */
static bool check_under_call(struct finding *finding, const struct call *call) {
    size_t count;
    const struct failed_load *loads = trace_failed_loads(call->trace, &count);
    const struct library *library = call_library(call);
    for (const struct failed_load *load = loads + count; load-- > loads;) {
        bool is_inside =
            load->thread == call->record->tid && load->ticks >= call->start && same_text(load->inside, call_name(call));
        bool is_its_own = library && family_of_soname(file_name(load->caller)) == library->family;
        bool says_so =
            call_status_is(call, "*SUBLIBRARY_* *PREREQUISITE_MISSING MISSING_DEPENDENCY BUILTIN_OPERATION_FAILURE");
        bool refuses_engine =
            call_is(call, "cudnnBackend*") && matches("libnvrtc* libcudnn_engines*", file_name(load->subject)) &&
            (call_status_is(call, "NOT_SUPPORTED") || record_found_nothing(call->record, call->function));
        if (!may_matter(load) || (call_succeeded(call) && !refuses_engine) ||
            !(is_inside || (is_its_own && (says_so || refuses_engine))))
            continue;
        weaken_if(finding, !says_so && !(is_inside && !call_returned(call)));
        return report_load(finding, best_name(loads, count, load));
    }
    return false;
}

/* ---- At the end of a process ---- */

static bool note_names(const struct note *exception, const struct failed_load *load) {
    const char *word = *load->symbol ? load->symbol : file_name(load->subject);
    return *word && strstr(note_text(exception, FIELD_EXCEPTION_MESSAGE, ""), word);
}

static bool worked_on_gpu_after(const struct trace *trace, const struct failed_load *load) {
    enum { CALLS_LOOKED_BACK = 2000 };
    bool has_worked = false;
    struct stream *stream = stream_open(trace, 0);
    stream_skip_to_last(stream, CALLS_LOOKED_BACK);
    for (const struct call *call; !has_worked && (call = stream_next(stream));)
        has_worked =
            call_succeeded(call) && call->start > load->ticks && (call->function->flags & (API_LAUNCH | API_WAIT));
    stream_close(stream);
    return has_worked;
}

static bool ended_soon_after(const struct trace *trace, const struct failed_load *load) {
    enum { SOON_SECONDS = 10 };
    uint64_t end = trace_latest_ticks(trace);
    return trace_seconds(trace, end - min_u64(end, load->ticks)) < SOON_SECONDS;
}

/* Python chains any exception in an `except` block to the one that was being handled, however long the block has worked
 * without the library. */
static bool exception_names(const struct trace *trace, const struct failed_load *load) {
    if (note_names(notes_first(&trace->environment, NOTE_EXCEPTION), load))
        return true;
    for (const struct note *cause = NULL; (cause = notes_next(&trace->environment, NOTE_EXCEPTION_CAUSE, cause));)
        if (note_names(cause, load))
            return ended_soon_after(trace, load) && !worked_on_gpu_after(trace, load);
    return false;
}

static const struct failed_load *fatal_load(const struct trace *trace, const struct failed_load *loads, size_t count,
                                            bool *is_named) {
    bool has_exception = trace_exception(trace).type, died = trace_has_failed(trace);
    for (const struct failed_load *load = loads + count; died && load-- > loads;)
        if ((*is_named = exception_names(trace, load)))
            return load;
    if (!died ||
        (has_exception
             ? !exception_like(trace, "*load* *not?found* *import* *librar*").type || !exception_is_about_gpu(trace)
             : trace_count_of(trace, "cuLaunch* cuGraphLaunch") || (trace_signal(trace) && !trace_crashed(trace))))
        return NULL;
    for (const struct failed_load *load = loads + count; load-- > loads;)
        if (may_matter(load) && ended_soon_after(trace, load) && !worked_on_gpu_after(trace, load))
            return best_name(loads, count, load);
    return NULL;
}

/* ---- A framework's part for the GPU ---- */

static bool is_by_jax_plugin(const struct trace *trace, const struct failed_load *load) {
    struct stack stack = site_stack(trace, load->site);
    for (size_t i = 0; i < stack.count; i++)
        if (strstr(stack.frames[i].file, "/jax_plugins/"))
            return true;
    return false;
}

/* JAX first opens each library that it needs by its path, and gives up on CUDA if one does not link. Its extension
 * then fails to find the library's functions, and says only that the library is not installed. TensorFlow does much the
 * same, also where there is no driver, which is then the better cause. */
static bool cost_the_gpu(const struct trace *trace, const struct failed_load *load) {
    if (!may_matter(load))
        return false;
    if (matches(any_framework()->gpu_backends, load->name))
        return true;
    bool is_by_tensorflow = matches("libtensorflow*", file_name(load->caller)) && trace_count_of(trace, "cuInit");
    return matches("libcudart.* libcublas.* libcudnn.* libcufft.* libcusparse.*", file_name(load->name)) &&
           !trace_made_context(trace) && (is_by_tensorflow || is_by_jax_plugin(trace, load));
}

static bool shows_no_driver(const struct trace *trace) {
    const struct note *system = notes_first(&trace->environment, NOTE_SYSTEM);
    return !trace_library(trace, "libcuda.so*") && !kernel_module_release(trace) &&
           !note_int(system, FIELD_SYSTEM_GPU_NODES, 1) &&
           !has_phrase(note_text(system, FIELD_SYSTEM_KERNEL, ""), "microsoft | tegra");
}

static const struct failed_load *backend_load(const struct trace *trace, const struct failed_load *loads,
                                              size_t count) {
    for (const struct failed_load *load = loads; load < loads + count; load++)
        if (cost_the_gpu(trace, load))
            return load;
    return NULL;
}

static bool report_backend(struct finding *finding, const struct failed_load *load) {
    report_load(finding, load);
    if (shows_no_driver(finding->trace))
        report(finding, "%s; this machine shows no sign of an NVIDIA driver either", finding->summary);
    return settle_missing_gpu(finding, load->ticks, site_stack(finding->trace, load->site));
}

/* ---- The rules ---- */

static bool check_at_end(struct finding *finding, const struct trace *trace) {
    size_t count;
    bool is_named = false;
    const struct failed_load *loads = trace_failed_loads(trace, &count),
                             *load = fatal_load(trace, loads, count, &is_named);
    const struct failed_load *backend = is_named ? NULL : backend_load(trace, loads, count);
    if (backend && report_backend(finding, backend))
        return true;
    finding->detail_count = 0;
    weaken_if(finding, !is_named);
    if (load && is_named) { /* the library was missing from the start, so this precedes whatever else failed */
        finding->explains_end = true;
        finding->time_ns = trace->file.header.start_ns;
    }
    return load && report_load(finding, load);
}

RULE(unloaded, .id = "library.unloaded", .grade = GRADE_PROVEN, .stage = STAGE_STATE,
     .functions = "cudnn* cublas* cufft* cusolver* cusparse* nvrtc* nccl*", .statuses = "* SUCCESS NO_RETURN",
     .check = check_under_call, .check_process = check_at_end);

static bool check_survived(struct finding *finding, const struct trace *trace) {
    size_t count, shown = 0;
    bool is_named;
    const struct failed_load *loads = trace_failed_loads(trace, &count),
                             *fatal = fatal_load(trace, loads, count, &is_named);
    const char *list = NULL;
    fatal = fatal ?: backend_load(trace, loads, count);
    finding->count = 0;
    for (const struct failed_load *load = loads; load < loads + count; load++) {
        if (fatal && same_text(library_stem(load->subject), library_stem(fatal->subject)))
            continue;
        const char *name = *load->name || !*load->symbol ? file_name(load->subject) : load->symbol;
        if (!*name || (list && strstr(list, name)))
            continue;
        finding->count++;
        list = shown++ < 3 ? joined(list, ", ", name) : list;
    }
    return list && report(finding, "the job looked for %s%s, and went on without", list,
                          shown > 3 ? text(" and %zu more", shown - 3) : "");
}

RULE(survived_load, .id = "routine.load", .grade = GRADE_LIKELY, .stage = STAGE_ROUTINE,
     .check_process = check_survived);
