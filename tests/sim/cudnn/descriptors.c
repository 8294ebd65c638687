// Legacy descriptors. The setters accept anything: their real checks need no GPU, so tests of those use real cuDNN.
#include "tests/sim/cudnn/library.h"

#define DESCRIPTOR(kind)                                                                                               \
    int cudnnCreate##kind##Descriptor(struct descriptor **desc) {                                                      \
        ENTER(desc);                                                                                                   \
        *desc = calloc(1, sizeof **desc);                                                                              \
        return 0;                                                                                                      \
    }                                                                                                                  \
    int cudnnDestroy##kind##Descriptor(struct descriptor *desc) {                                                      \
        SIM_ENTER();                                                                                                   \
        free(desc);                                                                                                    \
        return 0;                                                                                                      \
    }
DESCRIPTOR(Tensor)
DESCRIPTOR(Filter)
DESCRIPTOR(Convolution)
DESCRIPTOR(Pooling)
DESCRIPTOR(Activation)
DESCRIPTOR(Dropout)
DESCRIPTOR(OpTensor)
DESCRIPTOR(ReduceTensor)
DESCRIPTOR(LRN)
DESCRIPTOR(RNN)
DESCRIPTOR(RNNData)
DESCRIPTOR(CTCLoss)
DESCRIPTOR(Attn)
DESCRIPTOR(SeqData)
DESCRIPTOR(SpatialTransformer)
DESCRIPTOR(TensorTransform)

#define TENSOR_SETTER(name, first_dimension, ...)                                                                      \
    int name(struct descriptor *desc, __VA_ARGS__) {                                                                   \
        ENTER(desc);                                                                                                   \
        desc->batch = first_dimension;                                                                                 \
        return 0;                                                                                                      \
    }
TENSOR_SETTER(cudnnSetTensor4dDescriptor, n, int format, int dataType, int n, int c, int h, int w)
TENSOR_SETTER(cudnnSetTensor4dDescriptorEx, n, int dataType, int n, int c, int h, int w, int nStride, int cStride,
              int hStride, int wStride)
TENSOR_SETTER(cudnnSetTensorNdDescriptor, nbDims > 0 ? dimA[0] : 0, int dataType, int nbDims, const int dimA[],
              const int strideA[])
TENSOR_SETTER(cudnnSetTensorNdDescriptorEx, nbDims > 0 ? dimA[0] : 0, int format, int dataType, int nbDims,
              const int dimA[])

#define SETTER(name, ...) TENSOR_SETTER(name, 0, __VA_ARGS__)
SETTER(cudnnSetFilter4dDescriptor, int dataType, int format, int k, int c, int h, int w)
SETTER(cudnnSetFilterNdDescriptor, int dataType, int format, int nbDims, const int filterDimA[])
SETTER(cudnnSetConvolution2dDescriptor, int pad_h, int pad_w, int u, int v, int dilation_h, int dilation_w, int mode,
       int computeType)
SETTER(cudnnSetConvolutionNdDescriptor, int arrayLength, const int padA[], const int filterStrideA[],
       const int dilationA[], int mode, int computeType)
SETTER(cudnnSetConvolutionGroupCount, int groupCount)
SETTER(cudnnSetConvolutionMathType, int mathType)
SETTER(cudnnSetPooling2dDescriptor, int mode, int nanOpt, int windowHeight, int windowWidth, int verticalPadding,
       int horizontalPadding, int verticalStride, int horizontalStride)
SETTER(cudnnSetPoolingNdDescriptor, int mode, int nanOpt, int nbDims, const int windowDimA[], const int paddingA[],
       const int strideA[])
SETTER(cudnnSetActivationDescriptor, int mode, int nanOpt, double coef)
SETTER(cudnnSetDropoutDescriptor, void *handle, float dropout, void *states, size_t stateSizeInBytes,
       unsigned long long seed)
SETTER(cudnnSetOpTensorDescriptor, int op, int compType, int nanOpt)
SETTER(cudnnSetReduceTensorDescriptor, int op, int compType, int nanOpt, int indices, int indicesType)
SETTER(cudnnSetLRNDescriptor, unsigned lrnN, double lrnAlpha, double lrnBeta, double lrnK)
SETTER(cudnnSetRNNDescriptor_v8, int algo, int cellMode, int biasMode, int dirMode, int inputMode, int dataType,
       int mathPrec, int mathType, int inputSize, int hiddenSize, int projSize, int numLayers, void *dropoutDesc,
       uint32_t auxFlags)
SETTER(cudnnSetRNNDataDescriptor, int dataType, int layout, int maxSeqLength, int batchSize, int vectorSize,
       const int seqLengthArray[], void *paddingFill)
SETTER(cudnnSetCTCLossDescriptor, int compType)
