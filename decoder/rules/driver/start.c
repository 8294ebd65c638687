/* The driver cannot start, or the process may not use it. */
#include "decoder/knowledge/frameworks.h"
#include "decoder/rules/environment/no_gpu.h"
#include "decoder/rules/rule.h"
#include "decoder/stack/exception.h"
#include "decoder/stack/site.h"
#include "decoder/trace/fate.h"
#include "decoder/trace/process.h"

#include <ctype.h>

#define HANDLE_MAKERS "cudnnCreate cublasCreate cublasLtCreate cublasXtCreate cusolver??Create cusparseCreate"

static const struct library *driver_of(const struct call *call) {
    return trace_library(call->trace, "libcuda.so*");
}

static void describe_driver(struct finding *finding, const struct trace *trace) {
    const struct library *driver = trace_library(trace, "libcuda.so*");
    if (driver)
        report_detail(finding, "library", "%s: %s", driver->path, library_origin(trace, driver));
}

static bool check_stub(struct finding *finding, const struct call *call) {
    const struct call *failure = call_driver_failure(call, "STUB_LIBRARY");
    if (!failure)
        return false;
    report_cause(finding, failure);
    describe_driver(finding, call->trace);
    return report(finding, "%s is the toolkit's link-time stub, not a driver",
                  driver_of(call) ? driver_of(call)->path : "the loaded libcuda");
}

RULE(stub_driver, .id = "driver.stub", .grade = GRADE_PROVEN, .stage = STAGE_FATAL, .check = check_stub);

static bool check_mismatch(struct finding *finding, const struct call *call) {
    const struct call *failure = call_driver_failure(call, "SYSTEM_DRIVER_MISMATCH COMPAT_NOT_SUPPORTED_ON_DEVICE");
    if (!failure)
        return false;
    const struct library *driver = driver_of(call);
    const char *module = kernel_module_release(call->trace);
    report_cause(finding, failure);
    describe_driver(finding, call->trace);
    if (driver && strstr(driver->real_path, "compat"))
        report_fix(finding, "This is a forward-compatibility libcuda. Take its folder off the loader's path, so that "
                            "the host's own is used.");
    return report(finding, "%s, %s, does not match the kernel module%s", driver ? driver->real_path : "libcuda",
                  driver ? library_version_text(driver) : "of an unknown version",
                  module ? text(", which is %s", module) : "");
}

RULE(mismatched_driver, .id = "driver.mismatch", .grade = GRADE_PROVEN, .stage = STAGE_FATAL, .check = check_mismatch);

static bool report_too_old(struct finding *finding, const struct library *driver, const char *needer, int64_t needed) {
    describe_driver(finding, finding->trace);
    report_fix(finding, "Install a build of the framework for CUDA %" PRId64 ", or have the driver upgraded.",
               version_major(driver->version));
    return report(finding, "the %s is too old: %s was built for CUDA %" PRId64, library_version_text(driver), needer,
                  needed);
}

/* Within one major release an older driver will do. */
static bool report_old_driver(struct finding *finding, const struct trace *trace, const struct library *called) {
    const struct library *driver = trace_library(trace, "libcuda.so*");
    for (size_t i = 0; driver && driver->version && i < trace->library_count; i++) {
        const struct library *library = &trace->libraries[i];
        int64_t needed = version_major(library->runtime);
        if (needed > version_major(driver->version) && (!called || library == called))
            return report_too_old(finding, driver, library_version_text(library), needed);
    }
    return false;
}

static bool check_old(struct finding *finding, const struct call *call) {
    const struct call *failure = call_driver_failure(call, "CALL_REQUIRES_NEWER_DRIVER");
    if (failure) {
        report_cause(finding, failure);
        return report(finding, "the %s is too old for %s",
                      driver_of(call) ? library_version_text(driver_of(call)) : "driver",
                      function_plain_name(failure->function));
    }
    return (call_is(call, HANDLE_MAKERS) || call_status_is(call, "InsufficientDriver")) &&
           !call_driver_failure(call, "NO_DEVICE STUB_LIBRARY *_MISMATCH COMPAT_* OUT_OF_MEMORY") &&
           call_library(call) && report_old_driver(finding, call->trace, call_library(call));
}

/* A package that links the runtime statically, as CuPy does, shows its CUDA release only in its name. */
static bool report_driver_older_than_package(struct finding *finding, const struct trace *trace) {
    const struct library *driver = trace_library(trace, "libcuda.so*");
    for (const struct note *package = NULL;
         driver && driver->version && (package = notes_next(&trace->environment, NOTE_PACKAGE, package));)
        if (package_cuda_major(package) > version_major(driver->version))
            return report_too_old(finding, driver, note_text(package, FIELD_PACKAGE_NAME, ""),
                                  package_cuda_major(package));
    return false;
}

/* The runtime compares the versions itself and gives up, so no driver call fails. */
static bool check_old_in_process(struct finding *finding, const struct trace *trace) {
    if (trace_made_context(trace) ||
        !(report_driver_older_than_package(finding, trace) || report_old_driver(finding, trace, NULL)))
        return false;
    if (trace_count_of(trace, "cuDriverGetVersion") && settle_missing_gpu(finding, 0, (struct stack){0}))
        return true;
    finding->grade = GRADE_LIKELY;
    return trace_ended_badly(trace);
}

RULE(old_driver, .id = "driver.old", .grade = GRADE_PROVEN, .stage = STAGE_FATAL, .check = check_old,
     .check_process = check_old_in_process);

static bool surely_lacks_driver(const struct trace *trace) {
    return !trace->damaged_entries && !trace->file.header.losses[LOSS_ENVIRONMENT_NOTES] &&
           !trace_library(trace, "libcuda.so*");
}

/* A container shares the host's kernel module, but has the driver's libraries only if it was given the GPU. */
static void advise_on_missing_driver(struct finding *finding) {
    const char *module = kernel_module_release(finding->trace);
    if (!module)
        return;
    report_detail(finding, "kernel", "the module of driver %s is loaded, so only the driver's library is missing",
                  module);
    report_fix(finding, "In a container, pass the GPU in (--gpus all, or --nv), with `compute` among any "
                        "NVIDIA_DRIVER_CAPABILITIES. Elsewhere, put the folder of libcuda.so.1 on LD_LIBRARY_PATH.");
}

static bool check_missing(struct finding *finding, const struct call *call) {
    advise_on_missing_driver(finding);
    return surely_lacks_driver(call->trace) && report(finding, "%s found no CUDA driver: libcuda.so.1 was never loaded",
                                                      function_plain_name(call->function));
}

/* These look for the driver as they are loaded, whether or not the job wants a GPU. */
#define EAGER_LIBRARIES "libcublas* libcudnn* libcufft* libcufile* libcusparse* libcusolver* libnv* libnccl*"

static bool is_search_for_driver(const struct note *load) {
    return (same_text(note_text(load, FIELD_LOAD_NAME, ""), "libcuda.so.1") ||
            starts_with(note_text(load, FIELD_LOAD_REASON, ""), "libcuda.so.1:")) &&
           !matches(EAGER_LIBRARIES, file_name(note_text(load, FIELD_LOAD_CALLER, "")));
}

static bool check_missing_in_process(struct finding *finding, const struct trace *trace) {
    const struct note *load = notes_first(&trace->environment, NOTE_LOAD);
    while (load && !is_search_for_driver(load))
        load = notes_next(&trace->environment, NOTE_LOAD, load);
    bool is_quoted = exception_like(trace, "*libcuda.so.1:*").type; /* library.unloaded then looks for a copy */
    if (!load || is_quoted || !surely_lacks_driver(trace))
        return false;
    const char *reason = note_text(load, FIELD_LOAD_REASON, "");
    bool was_noted_late = !*reason && same_text(note_text(load, FIELD_LOAD_OUTCOME, ""), "failed");
    uint32_t site = was_noted_late ? 0 : (uint32_t)note_int(load, FIELD_LOAD_SITE, 0);
    advise_on_missing_driver(finding);
    if (*reason)
        report_detail(finding, "loader", "%s", reason);
    report_detail(finding, "search", "LD_LIBRARY_PATH was %s",
                  trace_first_variable(trace, "LD_LIBRARY_PATH") ?: "not set");
    report(finding, "there is no NVIDIA driver (libcuda.so.1 could not be loaded)");
    return settle_missing_gpu(finding, (uint64_t)note_int(load, FIELD_LOAD_TICKS, 0), site_stack(trace, site));
}

RULE(missing_driver, .id = "driver.missing", .grade = GRADE_PROVEN, .stage = STAGE_FATAL,
     .functions = HANDLE_MAKERS " cuda*", .statuses = "NOT_INITIALIZED InsufficientDriver", .check = check_missing,
     .check_process = check_missing_in_process);

/* A forked worker's stack goes on into its parent's. */
static void report_forking_line(struct finding *finding) {
    struct stack stack = finding_stack(finding, false);
    size_t fork = stack_find_frame(stack, any_framework()->forkers);
    if (fork == stack.count)
        return;
    const struct stack_frame *caller = stack_from_frames(&stack.frames[fork], stack.count - fork).user;
    if (caller != stack.user && frame_is_users(caller))
        report_detail(finding, "forked", "at %s", stack_frame_text(finding->trace, caller));
}

static bool report_fork(struct finding *finding) {
    report_forking_line(finding);
    return report(finding,
                  "this process was forked after its parent (pid %" PRId64
                  ") had started CUDA, so it cannot use the GPU",
                  trace_process_int(finding->trace, FIELD_PROCESS_CUDA_STARTED_BY));
}

static bool check_fork(struct finding *finding, const struct call *call) {
    const struct call *failure = call_driver_failure(call, "NOT_INITIALIZED");
    if (!trace_forked_after_init(call->trace) ||
        (!failure && !call_status_is(call, "NOT_INITIALIZED InitializationError")))
        return false;
    report_cause(finding, failure);
    return report_fork(finding);
}

static bool check_fork_by_exception(struct finding *finding, const struct trace *trace) {
    report_location(finding, exception_stack(trace));
    return trace_forked_after_init(trace) &&
           exception_like(trace, "*cuda*initialization?error* *re-initialize?cuda*").type && report_fork(finding);
}

RULE(forked, .id = "process.forked", .grade = GRADE_PROVEN, .stage = STAGE_FATAL, .check = check_fork,
     .check_process = check_fork_by_exception);

/* ---- No device ---- */

static bool machine_has_gpu(const struct trace *trace) {
    return note_int(notes_first(&trace->environment, NOTE_SYSTEM), FIELD_SYSTEM_DEVICE_NODES, 0) != 0;
}

static const struct call *found_no_device(const struct call *call) {
    const struct call *failure = call_driver_failure(call, "NO_DEVICE INVALID_DEVICE");
    return failure && (call_is(failure, "cuInit") || call_status_is(failure, "NO_DEVICE")) ? failure : NULL;
}

/* Every machine with a GPU has a device 0, so a list that starts with it hides nothing. */
static bool may_hide_all(const char *visible) {
    return visible && !matches("0 0,*", visible);
}

static bool has_repeat(const char *visible) {
    for (const char *comma = visible; (comma = strchr(comma, ',')); visible = ++comma)
        if (comma > visible && strstr(text("%s,", comma), text(",%.*s,", (int)(comma - visible), visible)))
            return true;
    return false;
}

/* With a number that the machine has, or with a UUID, the GPU may be there and out of order. */
static bool surely_hides(const struct trace *trace, const char *visible) {
    int64_t gpus = note_int(notes_first(&trace->environment, NOTE_SYSTEM), FIELD_SYSTEM_GPU_NODES, 1);
    if (!isdigit((unsigned char)*visible))
        return !matches("GPU-* MIG-*", visible) && *visible != ' ';
    return machine_has_gpu(trace) && gpus && strtol(visible, NULL, 10) >= gpus;
}

static bool check_hidden(struct finding *finding, const struct call *call) {
    const char *visible = trace_variable(call->trace, "CUDA_VISIBLE_DEVICES"),
               *first = trace_first_variable(call->trace, "CUDA_VISIBLE_DEVICES");
    const struct call *failure = found_no_device(call);
    if (!failure || !visible || !(call_status_is(failure, "NO_DEVICE") ? may_hide_all(visible) : has_repeat(visible)))
        return false;
    report_cause(finding, failure);
    finding->grade = surely_hides(call->trace, visible) || has_repeat(visible) ? GRADE_PROVEN : GRADE_LIKELY;
    bool own_doing = !first || !same_text(first, visible);
    if (own_doing)
        report_detail(finding, "note", "at launch it was %s", first ? text("\"%s\"", first) : "not set");
    return report(finding, "CUDA_VISIBLE_DEVICES=%s%s %s", *visible ? visible : "\"\"",
                  own_doing ? ", set by the program itself," : "",
                  call_status_is(failure, "NO_DEVICE") ? "names no GPU that exists, so the driver sees none"
                                                       : "is not a valid list of GPUs: it names one twice");
}

RULE(hidden_devices, .id = "device.hidden", .grade = GRADE_PROVEN, .stage = STAGE_FATAL, .check = check_hidden);

static bool check_no_device(struct finding *finding, const struct call *call) {
    const struct call *failure = call_driver_failure(call, "NO_DEVICE");
    if (!failure || may_hide_all(trace_variable(call->trace, "CUDA_VISIBLE_DEVICES")))
        return false;
    report_cause(finding, failure);
    if (note_int(call_note(call, NOTE_MIG), FIELD_MIG_INSTANCES, -1) == 0) {
        report_fix(finding, "Have an instance made (nvidia-smi mig -cgi PROFILE -C), or MIG turned off (nvidia-smi "
                            "-mig 0). Both need root.");
        return report(finding, "the driver found no GPU to use: the GPU is in MIG mode, and has no instance");
    }
    if (!machine_has_gpu(call->trace) && kernel_module_release(call->trace))
        report_detail(finding, "kernel", "the module of driver %s is loaded, as in a container that was given no GPU",
                      kernel_module_release(call->trace));
    return report(finding, "the driver found no GPU%s",
                  machine_has_gpu(call->trace) ? " that this process may use" : ", and /dev/nvidiactl does not exist");
}

RULE(no_device, .id = "device.none", .grade = GRADE_PROVEN, .stage = STAGE_FATAL, .check = check_no_device);

static bool check_not_ready(struct finding *finding, const struct call *call) {
    const struct call *failure = call_driver_failure(call, "SYSTEM_NOT_READY UNKNOWN OPERATING_SYSTEM INVALID_DEVICE");
    if (!failure || !call_is(failure, "cuInit"))
        return false;
    report_cause(finding, failure);
    if (call_status_is(failure, "INVALID_DEVICE"))
        return !has_repeat(trace_variable(call->trace, "CUDA_VISIBLE_DEVICES") ?: "") &&
               report(finding,
                      "the driver could not start one of the machine's GPUs; `nvidia-smi` may show an error for it");
    if (call_status_is(failure, "SYSTEM_NOT_READY"))
        return report(finding,
                      "the machine is not ready for CUDA; on an NVSwitch system the fabric manager is not running");
    finding->grade = GRADE_LIKELY;
    return report(
        finding,
        "the driver could not reach its kernel modules: nvidia_uvm is missing, blocked or stuck, as after a suspend");
}

RULE(system_not_ready, .id = "driver.not-ready", .grade = GRADE_LIKELY, .stage = STAGE_FATAL, .check = check_not_ready);

static bool check_not_started(struct finding *finding, const struct call *call) {
    bool is_intact = call->incident && !call->trace->damaged_entries;
    bool none_succeeded = is_intact && !call_earlier_landmark(call, "cuInit");
    if (trace_count_of(call->trace, "cuInit") && !none_succeeded)
        return false;
    return report(finding, "%s was called before any cuInit had succeeded", function_plain_name(call->function));
}

RULE(not_started, .id = "driver.not-started", .grade = GRADE_PROVEN, .stage = STAGE_STATE, .functions = "cu[A-Z]*",
     .statuses = "NOT_INITIALIZED", .check = check_not_started);

static bool check_init_flags(struct finding *finding, const struct call *call) {
    return arg(call, "Flags") &&
           report(finding, "cuInit was given the flags %" PRId64 "; they must be 0", arg(call, "Flags"));
}

RULE(init_flags, .id = "driver.init-flags", .grade = GRADE_PROVEN, .stage = STAGE_ARGUMENTS, .functions = "cuInit",
     .statuses = "INVALID_VALUE", .check = check_init_flags);
