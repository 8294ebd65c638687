/* NULL where cuDNN needs a handle, a descriptor or an array. Some of these crash the library. */
#include "decoder/rules/cudnn/cudnn.h"

static bool is_required(const struct call *call, const struct api_param *param) {
    if (param->base == API_OBJ)
        return param->flags & API_SETS || same_text(param->name, "handle");
    if (param->shape != API_ARRAY || call_is(call, "cudnnSetTensorTransformDescriptor"))
        return false;
    return record_word(call->record, &call->function->params[param->length_param]) > 0;
}

static bool check_null(struct finding *finding, const struct call *call) {
    for (unsigned i = 0; i < call->function->param_count; i++) {
        const struct api_param *param = &call->function->params[i];
        if (record_word(call->record, param) || !is_required(call, param))
            continue;
        if (param->base != API_OBJ)
            report_fix(finding, "Pass the array. An empty vector or an unset option often turns into NULL.");
        return report(finding, "%s is NULL in %s%s", param->name, call_name(call),
                      call_returned(call) ? "" : ", which crashes cuDNN");
    }
    return false;
}

CUDNN_RULE(argument_null, .id = "cudnn.argument.null", .title = "a handle, descriptor or array is NULL",
           .grade = GRADE_PROVEN, .functions = "cudnnSet*", .statuses = "BAD_PARAM NO_RETURN", .applies = CUDNN_8_AND_9,
           .source = MEASURED_SETTERS, .fix = "Create it first, and check the status of the call that creates it.",
           .check = check_null);
