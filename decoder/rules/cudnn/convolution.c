#include "decoder/rules/cudnn/convolution.h"

static bool copy_window(int64_t *into, struct ints from, size_t count, int64_t least) {
    for (size_t i = 0; i < from.count; i++)
        if (from.at[i] < least || from.at[i] > INT32_MAX)
            return false;
    if (from.count != count || !count || count > MOST_DIMS)
        return false;
    memcpy(into, from.at, count * sizeof *into);
    return true;
}

static bool read_legacy(const struct call *call, struct convolution *c) {
    const struct object *descriptor = call_object(call, "convDesc");
    const struct call *window = operand_setter(call, "convDesc", "cudnnSetConvolution[2N]dDescriptor");
    const struct call *grouping = object_step(descriptor, "cudnnSetConvolutionGroupCount");
    if (!window || !operand(call, "xDesc dxDesc srcDesc inputTensorDesc gradDesc", &c->x) ||
        !operand(call, "wDesc dwDesc filterDesc gradDesc", &c->w) ||
        (!call_is(call, "*OutputDim") && !operand(call, "yDesc dyDesc destDesc diffDesc", &c->y)))
        return false;
    struct ints pads = array_or_args(window, "padA", "pad_h pad_w");
    c->spatial = pads.count;
    c->groups = grouping ? (int32_t)arg(grouping, "groupCount") : object_creation(descriptor) != NULL;
    c->compute_type = arg(window, "computeType");
    c->is_forward = call_is(call, "*Forward*");
    struct ints strides = array_or_args(window, "filterStrideA", "u v");
    struct ints dilations = array_or_args(window, "dilationA", "dilation_h dilation_w");
    if (c->groups < 0 || !copy_window(c->pad_before, pads, c->spatial, 0))
        return false;
    return copy_window(c->pad_after, pads, c->spatial, 0) && copy_window(c->stride, strides, c->spatial, 1) &&
           copy_window(c->dilation, dilations, c->spatial, 1);
}

static bool copy_padding(int64_t *into, const struct object *window, const char *attribute, size_t count) {
    return !backend_step(window, attribute) || copy_window(into, backend_ints(window, attribute), count, 0);
}

static bool read_backend(const struct object *operation, struct convolution *c) {
    const struct convolution_attributes *names = backend_convolution(operation);
    if (!names)
        return false;
    const struct object *window = backend_part(operation, text("%sCONV_DESC", names->prefix), 0);
    struct ints strides = backend_ints(window, "CONVOLUTION_FILTER_STRIDES");
    c->spatial = strides.count;
    c->compute_type = value_int(backend_value(window, "CONVOLUTION_COMP_TYPE"), 0);
    c->is_backend = true;
    c->is_forward = ends_with(names->type, "FORWARD");
    return backend_tensor(operation, text("%s%s", names->prefix, names->x), &c->x) &&
           backend_tensor(operation, text("%s%s", names->prefix, names->w), &c->w) &&
           backend_tensor(operation, text("%s%s", names->prefix, names->y), &c->y) &&
           copy_window(c->stride, strides, c->spatial, 1) &&
           copy_window(c->dilation, backend_ints(window, "CONVOLUTION_DILATIONS"), c->spatial, 1) &&
           copy_padding(c->pad_before, window, "CONVOLUTION_PRE_PADDINGS", c->spatial) &&
           copy_padding(c->pad_after, window, "CONVOLUTION_POST_PADDINGS", c->spatial);
}

bool read_convolution(const struct call *call, struct convolution *convolution) {
    *convolution = (struct convolution){0};
    return call_is(call, "cudnnBackendFinalize") ? read_backend(backend_subject(call, "OPERATION_*"), convolution)
                                                 : read_legacy(call, convolution);
}

bool convolution_is_plain(const struct convolution *c) {
    size_t rank = c->spatial + 2;
    if (c->x.rank != rank || c->w.rank != rank || (c->y.rank && c->y.rank != rank))
        return false;
    return !is_vectorized(&c->x) && !is_vectorized(&c->w) && !is_vectorized(&c->y);
}
