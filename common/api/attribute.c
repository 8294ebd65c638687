/* The element types of cuDNN's backend attributes. */
#include "common/api/api.h"

#define ELEMENT(its_base, its_size, its_name)                                                                          \
    { .base = (its_base), .size = (its_size), .type_name = (its_name), .passing = API_ARRAY }
#define ENUM(its_name) ELEMENT(API_ENUM, 4, its_name)

/* Indexed by cudnnBackendAttributeType_t, which cuDNN 8 and 9 number alike. */
static const struct api_param elements[] = {
    [CUDNN_ATTRIBUTE_HANDLE] = ELEMENT(API_OBJ, 8, "cudnnHandle_t"),
    [1] = ENUM("cudnnDataType_t"),
    [2] = ELEMENT(API_UINT, 1, ""),
    [3] = ELEMENT(API_INT, 8, ""),
    [4] = ELEMENT(API_FLOAT, 4, ""),
    [5] = ELEMENT(API_FLOAT, 8, ""),
    [6] = ELEMENT(API_BUF, 8, ""),
    [7] = ENUM("cudnnConvolutionMode_t"),
    [8] = ENUM("cudnnBackendHeurMode_t"),
    [9] = ENUM("cudnnBackendKnobType_t"),
    [10] = ENUM("cudnnNanPropagation_t"),
    [11] = ENUM("cudnnBackendNumericalNote_t"),
    [12] = ENUM("cudnnBackendLayoutType_t"),
    [13] = ENUM("cudnnBackendAttributeName_t"),
    [14] = ENUM("cudnnPointwiseMode_t"),
    [CUDNN_ATTRIBUTE_DESCRIPTOR] = ELEMENT(API_OBJ, 8, "cudnnBackendDescriptor_t"),
    [16] = ENUM("cudnnGenStatsMode_t"),
    [17] = ENUM("cudnnBnFinalizeStatsMode_t"),
    [18] = ENUM("cudnnReduceTensorOp_t"),
    [19] = ENUM("cudnnBackendBehaviorNote_t"),
    [20] = ENUM("cudnnBackendTensorReordering_t"),
    [21] = ENUM("cudnnResampleMode_t"),
    [22] = ENUM("cudnnPaddingMode_t"),
    [23] = ELEMENT(API_INT, 4, ""),
    [24] = ELEMENT(API_BYTES, 1, ""),
    [25] = ENUM("cudnnSignalMode_t"),
    [26] = ELEMENT(API_STRUCT, 16, "cudnnFraction_t"),
    [27] = ENUM("cudnnBackendNormMode_t"),
    [28] = ENUM("cudnnBackendNormFwdPhase_t"),
    [29] = ENUM("cudnnRngDistribution_t"),
    [30] = ENUM("cudnnMoeGroupedMatmulMode_t"),
};

HOT const struct api_param *api_attribute_element(int64_t attribute_type) {
    return attribute_type >= 0 && attribute_type < (int64_t)COUNT_OF(elements) ? &elements[attribute_type] : NULL;
}
