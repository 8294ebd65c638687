/* cuDNN's tensor setters. */
#include "decoder/rules/rule.h"

static bool check_span(struct finding *finding, const struct call *call) {
    struct ints dims = arg_ints(call, "dimA");
    int64_t elements = 1;
    for (size_t i = 0; i < dims.count; i++)
        if (dims.at[i] <= 0 || __builtin_mul_overflow(elements, dims.at[i], &elements))
            return false;
    return dims.count <= 8 && elements > INT32_MAX &&
           report(finding, "the tensor has %s elements; cuDNN accepts at most %s", number(elements), number(INT32_MAX));
}

RULE(tensor_span, .id = "cudnn.tensor.span", .title = "the tensor is too large", .grade = GRADE_PROVEN,
     .stage = STAGE_ARGUMENTS, .functions = "cudnnSetTensorNdDescriptorEx", .statuses = "NOT_SUPPORTED",
     .applies = "cuDNN 8 and 9", .source = "measured on cuDNN 8.4 to 9.20",
     .fix = "Split the batch. More GPU memory will not help.", .check = check_span);
