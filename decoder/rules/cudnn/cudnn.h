/* What the cuDNN rules share. */
#pragma once

#include "decoder/model/object.h"
#include "decoder/rules/rule.h"

#define CUDNN_RULE(name, ...) RULE(name, .stage = STAGE_ARGUMENTS, __VA_ARGS__)
#define CUDNN_8_AND_9 "cuDNN 8 and 9"
/* The releases on which the descriptor setters were measured. */
#define MEASURED_SETTERS "measured on cuDNN 8.4 to 9.20"
#define GUIDE "the cuDNN 7.6 Developer Guide"

enum data_type {
    TYPE_FLOAT,
    TYPE_DOUBLE,
    TYPE_HALF,
    TYPE_INT8,
    TYPE_INT32,
    TYPE_INT8x4,
    TYPE_UINT8,
    TYPE_UINT8x4,
    TYPE_INT8x32,
    TYPE_BFLOAT16,
};

enum tensor_format { FORMAT_NCHW, FORMAT_NHWC, FORMAT_VECTORS, FORMAT_STRIDED };

enum { MOST_DIMS = 8, MOST_ELEMENTS = INT32_MAX };

/* A tensor or filter, as a setter was told. */
struct shape {
    const struct call *setter;
    size_t rank;
    int64_t dims[MOST_DIMS];
    int64_t strides[MOST_DIMS]; /* only for FORMAT_STRIDED */
    int64_t type, format;
};

#define TENSOR_SETTERS "cudnnSetTensor[4N]dDescriptor*"
#define FILTER_SETTERS "cudnnSetFilter[4N]dDescriptor"

/* False if the rank is outside 1 to MOST_DIMS, the format is unknown, or an array was not read. */
bool setter_shape(const struct call *setter, struct shape *shape);
const char *dims_text(const struct shape *shape);
/* The index of the first dimension below 1, or the rank. */
size_t first_empty_dim(const struct shape *shape);
/* The product of the dimensions from `first` on, which are positive; INT64_MAX if it is larger. */
int64_t shape_elements(const struct shape *shape, size_t first);
/* "HALF" */
const char *type_text(int64_t type);
/* "2,147,483,648", or "more than ..." for a count that was capped at INT64_MAX. */
const char *capped_number(int64_t count);

/* Reads one array argument, or else gathers the scalar arguments of these blank-separated names. */
struct ints array_or_args(const struct call *call, const char *array, const char *names);

/* Whether the call failed as an invalid argument makes it fail, or as an unsupported one does. */
static inline bool is_bad_param(const struct call *call) {
    return call_status_is(call, "BAD_PARAM");
}

static inline bool is_not_supported(const struct call *call) {
    return call_status_is(call, "NOT_SUPPORTED");
}

/* Adds what the documentation says, where the library does otherwise. Returns true. */
bool report_docs_differ(struct finding *finding, const char *documented);
