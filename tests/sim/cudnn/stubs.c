// Functions that exist only so that a test can inject their status. They look at no argument but the first.
#include "tests/sim/cudnn/library.h"

#define LAUNCHES(name)                                                                                                 \
    int name(struct handle *handle) {                                                                                  \
        ENTER(handle);                                                                                                 \
        return launch(handle);                                                                                         \
    }
LAUNCHES(cudnnActivationBackward)
LAUNCHES(cudnnBatchNormalizationBackward)
LAUNCHES(cudnnBatchNormalizationBackwardEx)
LAUNCHES(cudnnBatchNormalizationForwardTrainingEx)
LAUNCHES(cudnnRNNBackwardData_v8)

#define ACCEPTS(name)                                                                                                  \
    int name(void *first) {                                                                                            \
        ENTER(first);                                                                                                  \
        return 0;                                                                                                      \
    }
ACCEPTS(cudnnDeriveBNTensorDescriptor)
ACCEPTS(cudnnGetConvolutionNdForwardOutputDim)
ACCEPTS(cudnnGetCTCLossWorkspaceSize)
ACCEPTS(cudnnGetPoolingNdForwardOutputDim)
ACCEPTS(cudnnGetRNNTempSpaceSizes)
ACCEPTS(cudnnSetCTCLossDescriptorEx)
ACCEPTS(cudnnSetCTCLossDescriptor_v8)
ACCEPTS(cudnnSetCTCLossDescriptor_v9)
ACCEPTS(cudnnSetActivationDescriptorSwishBeta)
ACCEPTS(cudnnSetAttnDescriptor)
ACCEPTS(cudnnSetConvolutionReorderType)
ACCEPTS(cudnnSetSeqDataDescriptor)
ACCEPTS(cudnnSetSpatialTransformerNdDescriptor)
ACCEPTS(cudnnSetTensorTransformDescriptor)
ACCEPTS(cudnnRNNSetClip_v8)

#define OPAQUE(kind)                                                                                                   \
    int cudnnCreate##kind##Descriptor(void **made) {                                                                   \
        ENTER(made);                                                                                                   \
        *made = malloc(1);                                                                                             \
        return 0;                                                                                                      \
    }                                                                                                                  \
    int cudnnDestroy##kind##Descriptor(void *made) {                                                                   \
        free(made);                                                                                                    \
        return 0;                                                                                                      \
    }
OPAQUE(Attn)
OPAQUE(SeqData)
OPAQUE(SpatialTransformer)
OPAQUE(TensorTransform)
