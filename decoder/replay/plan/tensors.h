/* The cuDNN tensors of a plan, and how their extents and strides depend on each other. */
#pragma once

#include "decoder/replay/plan/plan.h"

enum { LAYOUT_AS_RECORDED = -1, LAYOUT_NCHW, LAYOUT_NHWC, MOST_SPATIAL_AXES = 3 };

struct tensor {
    int object;
    size_t rank;
    struct cell dims[MOST_AXES], strides[MOST_AXES]; /* there are no strides where the setter packs it */
    struct cell type, format;
    struct operand *lengths; /* of the sequences in a batch, or NULL */
    bool is_filter;
};

/* A convolution or a pooling. */
struct window {
    struct tensor *input, *output, *filter; /* `input` is NULL if the plan has none; a pooling has no filter */
    struct cell extent[MOST_SPATIAL_AXES], before[MOST_SPATIAL_AXES], after[MOST_SPATIAL_AXES];
    struct cell stride[MOST_SPATIAL_AXES], dilation[MOST_SPATIAL_AXES];
    int64_t groups;
};

struct tensors {
    struct tensor *list;
    size_t count;
    struct window window;
    struct cell layout;      /* repacks every tensor */
    struct cell *precisions; /* the types that its descriptors compute in */
    size_t precision_count;
};

struct tensors tensors_find(const struct plan *plan);
struct tensor *tensor_of(const struct tensors *tensors, int object);
/* Brings filters, outputs, strides and sequence lengths in line with what was changed. False if that is impossible. */
bool tensors_settle(struct tensors *tensors);

int64_t tensor_elements(const struct tensor *tensor);
/* From its first byte to its last. */
int64_t tensor_bytes(const struct tensor *tensor);
bool tensor_runs_backwards(const struct tensor *tensor);

struct window window_find(const struct plan *plan, const struct tensors *tensors);
/* What the input makes of an axis of the output; 0 if that is not defined. */
int64_t window_output_extent(const struct window *window, size_t axis);
/* Whether a tensor has the shape of the result rather than that of the input. A bias counts as a result. */
bool window_is_result(const struct window *window, const struct tensor *tensor);
bool window_settle(const struct tensors *tensors);
