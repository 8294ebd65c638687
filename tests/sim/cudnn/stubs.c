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
LAUNCHES(cudnnCTCLoss_v8)
LAUNCHES(cudnnConvolutionBackwardBias)
LAUNCHES(cudnnDropoutBackward)
LAUNCHES(cudnnDropoutForward)
LAUNCHES(cudnnLRNCrossChannelBackward)
LAUNCHES(cudnnLRNCrossChannelForward)
LAUNCHES(cudnnNormalizationBackward)
LAUNCHES(cudnnNormalizationForwardInference)
LAUNCHES(cudnnNormalizationForwardTraining)
LAUNCHES(cudnnRNNBackwardData_v8)
LAUNCHES(cudnnRNNBackwardWeights_v8)
LAUNCHES(cudnnRNNForwardInference)
LAUNCHES(cudnnScaleTensor)
LAUNCHES(cudnnSetTensor)
LAUNCHES(cudnnSpatialTfGridGeneratorBackward)
LAUNCHES(cudnnSpatialTfGridGeneratorForward)
LAUNCHES(cudnnSpatialTfSamplerBackward)
LAUNCHES(cudnnSpatialTfSamplerForward)

#define ACCEPTS(name)                                                                                                  \
    int name(void *first) {                                                                                            \
        ENTER(first);                                                                                                  \
        return 0;                                                                                                      \
    }
ACCEPTS(cudnnDeriveBNTensorDescriptor)
ACCEPTS(cudnnFindConvolutionForwardAlgorithm)
ACCEPTS(cudnnGetBatchNormalizationBackwardExWorkspaceSize)
ACCEPTS(cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize)
ACCEPTS(cudnnGetCTCLossWorkspaceSize)
ACCEPTS(cudnnGetCTCLossWorkspaceSize_v8)
ACCEPTS(cudnnGetConvolutionBackwardDataAlgorithm_v7)
ACCEPTS(cudnnGetConvolutionBackwardDataWorkspaceSize)
ACCEPTS(cudnnGetConvolutionBackwardFilterAlgorithm_v7)
ACCEPTS(cudnnGetConvolutionBackwardFilterWorkspaceSize)
ACCEPTS(cudnnGetConvolutionForwardAlgorithm_v7)
ACCEPTS(cudnnGetConvolutionNdForwardOutputDim)
ACCEPTS(cudnnGetPoolingNdForwardOutputDim)
ACCEPTS(cudnnGetRNNTempSpaceSizes)
ACCEPTS(cudnnGetRNNWeightParams)
ACCEPTS(cudnnGetReductionWorkspaceSize)
ACCEPTS(cudnnRNNSetClip_v8)
ACCEPTS(cudnnSetActivationDescriptorSwishBeta)
ACCEPTS(cudnnSetAttnDescriptor)
ACCEPTS(cudnnSetCTCLossDescriptorEx)
ACCEPTS(cudnnSetCTCLossDescriptor_v8)
ACCEPTS(cudnnSetCTCLossDescriptor_v9)
ACCEPTS(cudnnSetConvolutionReorderType)
ACCEPTS(cudnnSetRNNDescriptor_v6)
ACCEPTS(cudnnSetRNNProjectionLayers)
ACCEPTS(cudnnSetSeqDataDescriptor)
ACCEPTS(cudnnSetSpatialTransformerNdDescriptor)
ACCEPTS(cudnnSetTensorTransformDescriptor)
