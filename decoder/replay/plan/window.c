/* A convolution or pooling ties the shapes of its filter and its result to that of its input. */
#include "decoder/replay/plan/tensors.h"

static struct cell spatial_cell(const struct plan *plan, int object, const char *arrays, const char *height,
                                const char *width, size_t axis) {
    struct cell cell = object_cell(plan, object, arrays, axis);
    return cell.value || axis > 1 ? cell : object_cell(plan, object, axis ? width : height, 0);
}

static void read_geometry(struct window *window, const struct plan *plan, int object) {
    for (size_t axis = 0; axis < MOST_SPATIAL_AXES; axis++) {
        window->extent[axis] = window->filter
                                   ? window->filter->dims[axis + 2]
                                   : spatial_cell(plan, object, "windowDimA", "windowHeight", "windowWidth", axis);
        window->before[axis] = spatial_cell(plan, object, "padA paddingA *_PRE_PADDINGS", "pad_h verticalPadding",
                                            "pad_w horizontalPadding", axis);
        window->after[axis] = object_cell(plan, object, "*_POST_PADDINGS", axis);
        window->stride[axis] = spatial_cell(plan, object, "filterStrideA strideA *_FILTER_STRIDES", "u verticalStride",
                                            "v horizontalStride", axis);
        window->dilation[axis] = spatial_cell(plan, object, "dilationA *_DILATIONS", "dilation_h", "dilation_w", axis);
    }
}

static int attribute_object(const struct plan *plan, int operation, const char *names) {
    struct cell cell = object_cell(plan, operation, names, 0);
    return cell.value && cell.operand->kind == OPERAND_OBJECTS ? (int)cell.recorded : NO_OBJECT;
}

/* The backend has no group count: it is the ratio of the input's channels to the filter's. */
static int backend_window(struct window *window, const struct plan *plan, const struct tensors *tensors) {
    for (int operation = 0; operation < (int)plan->object_count; operation++) {
        if (!starts_with(plan->objects[operation].backend_type, "OPERATION_CONVOLUTION_"))
            continue;
        window->input = tensor_of(tensors, attribute_object(plan, operation, "*_X *_DX"));
        window->output = tensor_of(tensors, attribute_object(plan, operation, "*_Y *_DY"));
        window->filter = tensor_of(tensors, attribute_object(plan, operation, "*_W *_DW"));
        if (!window->input || !window->filter)
            return NO_OBJECT;
        window->filter->is_filter = true;
        window->groups = window->input->dims[1].recorded / larger(window->filter->dims[1].recorded, 1);
        return attribute_object(plan, operation, "*_CONV_DESC");
    }
    return NO_OBJECT;
}

static int legacy_window(struct window *window, const struct plan *plan, const struct tensors *tensors) {
    const struct step *call = plan_target(plan);
    int descriptor = step_object(call, "convDesc poolingDesc");
    window->input = tensor_of(tensors, step_object(call, "xDesc dxDesc srcDesc inputTensorDesc"));
    window->input = window->input ? window->input : tensor_of(tensors, step_object(call, "gradDesc"));
    window->output = tensor_of(tensors, step_object(call, "yDesc dyDesc destDesc diffDesc"));
    for (size_t i = 0; i < tensors->count && !window->filter; i++)
        window->filter = tensors->list[i].is_filter ? &tensors->list[i] : NULL;
    window->groups = cell_or(object_cell(plan, descriptor, "groupCount", 0), 1);
    return descriptor;
}

struct window window_find(const struct plan *plan, const struct tensors *tensors) {
    struct window window = {0};
    int descriptor = function_is(plan_target(plan)->function, "cudnnBackend*") ? backend_window(&window, plan, tensors)
                                                                               : legacy_window(&window, plan, tensors);
    if (descriptor == NO_OBJECT || !window.input || window.input->rank < 3 ||
        (window.filter && window.filter->rank < 3))
        return (struct window){.groups = 1};
    window.groups = larger(window.groups, 1);
    read_geometry(&window, plan, descriptor);
    return window;
}

int64_t window_output_extent(const struct window *window, size_t axis) {
    if (!window->input || axis >= window->input->rank || axis >= 2 + MOST_SPATIAL_AXES)
        return 0;
    if (axis < 2)
        return axis && window->filter ? *window->filter->dims[0].value : *window->input->dims[axis].value;
    size_t at = axis - 2;
    int64_t before = cell_or(window->before[at], 0), stride = cell_or(window->stride[at], 0);
    int64_t padded = size_plus(*window->input->dims[axis].value, size_plus(before, cell_or(window->after[at], before)));
    int64_t reach = size_times(bounded(cell_or(window->extent[at], 0)) - 1, cell_or(window->dilation[at], 1)) + 1;
    return stride > 0 && padded >= reach ? (padded - reach) / stride + 1 : 0;
}

static bool had_same_shape(const struct tensor *a, const struct tensor *b) {
    bool same = b && a->rank == b->rank;
    for (size_t axis = 0; same && axis < a->rank; axis++)
        same = a->dims[axis].recorded == b->dims[axis].recorded;
    return same;
}

bool window_is_result(const struct window *window, const struct tensor *tensor) {
    return window->input && tensor != window->input && tensor != window->filter &&
           (had_same_shape(tensor, window->output) || !had_same_shape(tensor, window->input));
}

static bool axis_was_changed(const struct window *window, size_t axis) {
    if (axis < 2)
        return !window->filter && cell_changed(window->input->dims[axis]);
    size_t at = axis - 2;
    return cell_changed(window->input->dims[axis]) || cell_changed(window->before[at]) ||
           cell_changed(window->after[at]) || cell_changed(window->stride[at]) || cell_changed(window->dilation[at]);
}

static bool settle_filter(const struct window *window) {
    struct cell channels = window->input->dims[1];
    if (window->output && cell_changed(window->output->dims[1]))
        cell_set(window->filter->dims[0], *window->output->dims[1].value);
    if (cell_changed(channels))
        cell_set(window->filter->dims[1], *channels.value / window->groups);
    return !cell_changed(channels) || *channels.value % window->groups == 0;
}

bool window_settle(const struct tensors *tensors) {
    const struct window *window = &tensors->window;
    if (!window->input)
        return true;
    bool possible = !window->filter || settle_filter(window);
    for (size_t axis = 1; window->output && axis < min_u64(window->output->rank, 2 + MOST_SPATIAL_AXES); axis++) {
        if (!axis_was_changed(window, axis))
            continue;
        int64_t extent = window_output_extent(window, axis);
        possible &= extent > 0 && (window->output != window->input || extent == *window->input->dims[axis].value);
        for (struct tensor *tensor = tensors->list; tensor < tensors->list + tensors->count; tensor++)
            if (window_is_result(window, tensor) && had_same_shape(tensor, window->output))
                cell_set(tensor->dims[axis], extent);
    }
    return possible;
}
