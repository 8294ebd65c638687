#include "decoder/rules/cudnn/hardware.h"

#include "decoder/rules/cudnn/backend.h"
#include "decoder/rules/cudnn/operand.h"

#define FAILS_ON_THE_GPU "EXECUTION_FAILED ARCH_MISMATCH NOT_SUPPORTED INTERNAL_ERROR MAPPING_ERROR NOT_INITIALIZED"

/* Compute capabilities are written as 86 for 8.6. */
struct gpu_support {
    int64_t version;
    int capability;
};

/* From each version on, the least that it runs on; newest first. */
static const struct gpu_support oldest_gpus[] = {
    {VERSION(9, 11, 0), 75}, {VERSION(8, 9, 0), 50}, {VERSION(8, 0, 0), 35}};
/* For each generation, the first version with code for it; newest first. */
static const struct gpu_support newest_gpus[] = {{VERSION(9, 7, 0), 100}, {VERSION(8, 6, 0), 90}};

struct mismatch {
    const char *summary, *fix;
};

static struct mismatch compare(const struct library *cudnn, const struct note *device) {
    int capability = device_capability(device);
    int64_t version = cudnn && capability ? cudnn->version : 0;
    for (const struct gpu_support *m = oldest_gpus; version && m < oldest_gpus + COUNT_OF(oldest_gpus); m++) {
        if (version < m->version || capability >= m->capability)
            continue;
        const struct gpu_support *dropped = m;
        while (dropped + 1 < oldest_gpus + COUNT_OF(oldest_gpus) && capability < dropped[1].capability)
            dropped++;
        const char *release = short_version_text(dropped->version);
        return (struct mismatch){
            text("%s does not support %s: since %s, cuDNN needs %d.%d or newer", library_version_text(cudnn),
                 device_text(device), release, dropped->capability / 10, dropped->capability % 10),
            text("Install a cuDNN older than %s, and a framework build that works with it.", release)};
    }
    for (const struct gpu_support *m = newest_gpus; version && m < newest_gpus + COUNT_OF(newest_gpus); m++)
        if (version < m->version && capability >= m->capability)
            return (struct mismatch){text("%s predates %s, which needs cuDNN %s or newer", library_version_text(cudnn),
                                          device_text(device), version_text(m->version)),
                                     text("Install cuDNN %s or newer.", version_text(m->version))};
    return (struct mismatch){0};
}

const char *cudnn_gpu_mismatch(const struct call *call) {
    return compare(call_library(call), call_device(call)).summary;
}

static bool report_mismatch(struct finding *finding, const struct library *cudnn, struct mismatch mismatch) {
    report_detail(finding, "loaded", "%s: %s", cudnn->path, library_origin(finding->trace, cudnn));
    report_fix(finding, "%s", mismatch.fix);
    return report(finding, "%s", mismatch.summary);
}

/* Setters never look at the GPU. */
static bool looks_at_gpu(const struct call *call) {
    if (call_is(call, "cudnnBackendFinalize cudnnBackendGetAttribute"))
        return backend_subject(call, "ENGINE* EXECUTION_PLAN OPERATIONGRAPH") != NULL;
    return has_arg(call, "handle");
}

static bool check_gpu(struct finding *finding, const struct call *call) {
    struct mismatch mismatch = compare(call_library(call), call_device(call));
    if (!mismatch.summary || !looks_at_gpu(call))
        return false;
    const struct call *no_code = call_driver_failure(call, "NO_BINARY_FOR_GPU");
    report_cause(finding, no_code);
    if (no_code)
        finding->grade = GRADE_PROVEN;
    return report_mismatch(finding, call_library(call), mismatch);
}

static bool check_gpu_of_process(struct finding *finding, const struct trace *trace) {
    const struct library *cudnn = trace_library(trace, "libcudnn.so*");
    struct mismatch mismatch = {0};
    /* The job may have kept to the GPUs that do work. */
    for (const struct note *device = NULL; (device = notes_next(&trace->environment, "device", device));)
        if (!(mismatch = compare(cudnn, device)).summary)
            return false;
    finding->grade = GRADE_WARNING;
    return mismatch.summary && trace_count_of(trace, "cudnnCreate") && report_mismatch(finding, cudnn, mismatch);
}

RULE(version_gpu, .id = "cudnn.version.gpu", .title = "this cuDNN release has no code for the GPU",
     .grade = GRADE_LIKELY, .stage = STAGE_STATE, .functions = "cudnn*", .statuses = FAILS_ON_THE_GPU,
     .applies = "compute capability below 7.5 from cuDNN 9.11, below 5.0 from 8.9, and below 3.5 from 8.0; 9.0 before "
                "cuDNN 8.6, and 10.0 or more before 9.7",
     .source = "reported: CUDA.jl#2890 for 9.11; the support matrices of 8.9 and 9.0 give 5.0 to 9.0",
     .fix = "Install a cuDNN that covers this GPU.", .check = check_gpu, .check_process = check_gpu_of_process);

/* ---- Data types ---- */

static bool uses_bfloat16(const struct call *call) {
    for (unsigned i = 0; i < call->function->param_count; i++) {
        const struct call *setter = operand_setter(call, call->function->params[i].name, "cudnnSet*Descriptor*");
        if (setter && has_arg(setter, "dataType") && arg(setter, "dataType") == TYPE_BFLOAT16)
            return true;
    }
    size_t count;
    const struct object **tensors = backend_graph_tensors(backend_graph(call_object(call, "descriptor")), &count);
    for (size_t i = 0; i < count; i++)
        if (value_int(backend_value(tensors[i], "TENSOR_DATA_TYPE"), 0) == TYPE_BFLOAT16)
            return true;
    return false;
}

static bool check_type(struct finding *finding, const struct call *call) {
    enum { BFLOAT16_SINCE = 80, HALF_MATH_SINCE = 53 };
    const struct call *rnn = operand_setter(call, "rnnDesc", "cudnnSetRNNDescriptor_v?");
    int capability = call_capability(call);
    if (capability && capability < HALF_MATH_SINCE && rnn && arg(rnn, "mathPrec") == TYPE_HALF) {
        report_fix(finding, "Set mathPrec to FLOAT.");
        return report(finding, "an RNN that computes in HALF needs compute capability 5.3, and the GPU is %s",
                      device_text(call_device(call)));
    }
    if (!capability || capability >= BFLOAT16_SINCE || !looks_at_gpu(call) || !uses_bfloat16(call))
        return false;
    weaken_if(finding, !rnn && !call_status_is(call, "*ARCH_MISMATCH"));
    return report(finding, "BFLOAT16 needs compute capability 8.0 in cuDNN, and the GPU is %s",
                  device_text(call_device(call)));
}

CUDNN_RULE(type_old_gpu, .id = "cudnn.type.old-gpu", .title = "the GPU is too old for the data type",
           .grade = GRADE_PROVEN, .functions = "cudnn*", .statuses = "ARCH_MISMATCH NOT_SUPPORTED",
           .applies = "BFLOAT16 below compute capability 8.0, and RNNs in HALF below 5.3",
           .source = "measured: the conditions that cuDNN 8.9 and 9.19 log",
           .fix = "Use HALF or FLOAT. In PyTorch, give autocast dtype=torch.float16.", .check = check_type);
