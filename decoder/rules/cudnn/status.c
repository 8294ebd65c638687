/* The last resort: what cuDNN's finer statuses say by themselves, and the scratch space whose size is not recorded. */
#include "decoder/rules/cudnn/operand.h"

static const struct meaning {
    const char *statuses, *meaning, *fix;
} meanings[] = {
    {"*_NULL_POINTER", "a pointer or descriptor that it needs is NULL", "Check every optional tensor and buffer."},
    {"*_MISALIGNED_POINTER", "a buffer is not aligned as it needs",
     "Copy slices that start in the middle of an allocation."},
    {"*_NOT_FINALIZED", "a descriptor that it was given is not finalized",
     "Check the status of each cudnnBackendFinalize."},
    {"*_OUT_OF_BOUND", "a value or index is out of range",
     "Check engine indexes and knob values against this release."},
    {"*_SIZE_INSUFFICIENT", "a buffer is too small", "Ask for the size again whenever a shape changes."},
    {"*_STREAM_MISMATCH", "the stream does not belong with the handle",
     "Use a handle and a stream that were made on the same device."},
    {"*_SHAPE_MISMATCH *_SUPPORTED_SHAPE", "it refuses the shapes of these tensors",
     "Compare the shapes above, and try sizes that are multiples of 8."},
    {"*_DUPLICATED_ENTRIES", "an id appears twice", "Give each tensor its own unique id."},
    {"*_DESCRIPTOR_TYPE", "a descriptor is of the wrong type", "Check the order of the descriptors."},
    {"*_GRAPH_PATTERN", "it has no engine for this pattern of operations", "Split the graph, or load a newer cuDNN."},
    {"*_DATA_TYPE", "it refuses this mix of data types", "Give the tensors one type, and compute in FLOAT."},
    {"*_LAYOUT", "it refuses these strides", "Make the tensors contiguous, with the channels last for a fused graph."},
    {"*_PADDING", "it refuses this padding", "Pad the input yourself, equally on both sides."},
    {"*_INCOMPATIBLE_CUDA_DRIVER", "the driver does not suit this cuDNN", "Update the driver."},
    {"*_INCOMPATIBLE_CUDART", "the CUDA release does not suit this cuDNN",
     "Install the cuDNN build for your CUDA major version."},
    {"*_SHARED_MEMORY_INSUFFICIENT", "its kernel needs more shared memory than the GPU has",
     "Use smaller windows or attention heads, or another engine."},
    {"*_BAD_LAUNCH_PARAM", "its kernel's grid or block would be too large", "Split the largest dimension."},
    {"*_COMPILATION_FAILED", "it could not compile a kernel",
     "Check that the NVRTC on the loader's path matches the CUDA release of this cuDNN."},
    {"*_FP_OVERFLOW", "a value overflowed in the persistent batch norm", "Use CUDNN_BATCHNORM_SPATIAL."},
};

static bool check_status(struct finding *finding, const struct call *call) {
    for (const struct meaning *m = meanings; m < meanings + COUNT_OF(meanings); m++) {
        if (call_status_is(call, m->statuses)) {
            report_fix(finding, "%s %s", m->fix, finding->fix);
            return report(finding, "by the status of %s, %s", call_name(call), m->meaning);
        }
    }
    return false;
}

RULE(status_meaning, .id = "cudnn.status", .title = "only the status tells what kind of thing is wrong",
     .grade = GRADE_LIKELY, .stage = STAGE_LAST_RESORT, .functions = "cudnn*", .applies = "cuDNN 9",
     .source = "documented: cudnn_graph.h, cudnnStatus_t", .fix = "`gpushim replay` shows cuDNN's own reason.",
     .check = check_status);

/* cuDNN's queries for these sizes are counted but not logged, so only a size that can hardly be right is blamed. */
static bool check_space(struct finding *finding, const struct call *call) {
    const uint64_t too_few_bytes = has_arg(call, "states") ? 8192 : 32; /* random states take hundreds of KiB */
    bool needs_workspace = !same_text(arg_enum(call, "algo"), "IMPLICIT_GEMM");
    bool needs_reserve = !same_text(arg_enum(call, "fwdMode"), "INFERENCE");
    for (unsigned i = 0; i < call->function->param_count; i++) {
        const struct api_param *param = &call->function->params[i];
        if ((!needs_workspace && starts_with(param->name, "work")) ||
            (!needs_reserve && starts_with(param->name, "reserve")))
            continue;
        if (param->passing != API_BY_VALUE ||
            !matches("work[sS]pace* reserveSpace* *weightSpace* stateSize*", param->name))
            continue;
        uint64_t value = (uint64_t)record_word(call->record, param);
        if (param->base == API_BUF ? !value : value < too_few_bytes)
            return report(finding, "%s is %s, which is less than %s probably needs", param->name,
                          param->base == API_BUF ? "NULL" : number((int64_t)value), call_name(call));
    }
    return false;
}

RULE(space_missing, .id = "cudnn.workspace", .title = "the call got no workspace, or next to none",
     .grade = GRADE_LIKELY, .stage = STAGE_LAST_RESORT,
     .functions = "cudnnConvolution* cudnnRNN* cudnnGetRNNWeightParams cudnnReduceTensor cudnnCTCLoss* cudnnDropout* "
                  "cudnnSetDropoutDescriptor "
                  "cudnnBatchNormalization*Ex",
     .statuses = "BAD_PARAM INVALID_VALUE", .applies = CUDNN_8_AND_9, .source = MEASURED_ON_GPU,
     .fix = "Ask cuDNN for the size with the same descriptors and algorithm, and pass at least that much.",
     .check = check_space);
