// Legacy execution calls. Each launches a kernel that computes nothing.
#include "tests/sim/cudnn/library.h"

typedef const struct descriptor *desc;
typedef const void *in;
typedef void *out;

// The remaining arguments are the parameters after the handle. One of them, xDesc, is the input's descriptor.
#define EXECUTE(name, ...)                                                                                             \
    int name(struct handle *handle, __VA_ARGS__) {                                                                     \
        ENTER(handle != NULL && xDesc != NULL);                                                                        \
        return xDesc->batch > sim_setting("SIM_MAX_BATCH", INT32_MAX) ? NOT_SUPPORTED : launch(handle);                \
    }

EXECUTE(cudnnAddTensor, in alpha, desc xDesc, in A, in beta, desc cDesc, out C)
EXECUTE(cudnnTransformTensor, in alpha, desc xDesc, in x, in beta, desc yDesc, out y)
EXECUTE(cudnnOpTensor, desc opDesc, in alpha1, desc xDesc, in A, in alpha2, desc bDesc, in B, in beta, desc cDesc,
        out C)
EXECUTE(cudnnReduceTensor, desc reduceDesc, out indices, size_t indicesSize, out workspace, size_t workspaceSize,
        in alpha, desc xDesc, in A, in beta, desc cDesc, out C)
EXECUTE(cudnnActivationForward, desc activationDesc, in alpha, desc xDesc, in x, in beta, desc yDesc, out y)
EXECUTE(cudnnSoftmaxForward, int algo, int mode, in alpha, desc xDesc, in x, in beta, desc yDesc, out y)
EXECUTE(cudnnSoftmaxBackward, int algo, int mode, in alpha, desc xDesc, in y, desc dyDesc, in dy, in beta, desc dxDesc,
        out dx)
EXECUTE(cudnnPoolingForward, desc poolingDesc, in alpha, desc xDesc, in x, in beta, desc yDesc, out y)
EXECUTE(cudnnPoolingBackward, desc poolingDesc, in alpha, desc yDesc, in y, desc dyDesc, in dy, desc xDesc, in x,
        in beta, desc dxDesc, out dx)
EXECUTE(cudnnConvolutionForward, in alpha, desc xDesc, in x, desc wDesc, in w, desc convDesc, int algo, out workSpace,
        size_t workSpaceSize, in beta, desc yDesc, out y)
EXECUTE(cudnnConvolutionBackwardData, in alpha, desc wDesc, in w, desc dyDesc, in dy, desc convDesc, int algo,
        out workSpace, size_t workSpaceSize, in beta, desc xDesc, out dx)
EXECUTE(cudnnConvolutionBackwardFilter, in alpha, desc xDesc, in x, desc dyDesc, in dy, desc convDesc, int algo,
        out workSpace, size_t workSpaceSize, in beta, desc dwDesc, out dw)
EXECUTE(cudnnConvolutionBiasActivationForward, in alpha1, desc xDesc, in x, desc wDesc, in w, desc convDesc, int algo,
        out workSpace, size_t workSpaceSize, in alpha2, desc zDesc, in z, desc biasDesc, in bias, desc activationDesc,
        desc yDesc, out y)
EXECUTE(cudnnBatchNormalizationForwardInference, int mode, in alpha, in beta, desc xDesc, in x, desc yDesc, out y,
        desc bnDesc, in bnScale, in bnBias, in estimatedMean, in estimatedVariance, double epsilon)
EXECUTE(cudnnBatchNormalizationForwardTraining, int mode, in alpha, in beta, desc xDesc, in x, desc yDesc, out y,
        desc bnDesc, in bnScale, in bnBias, double factor, out runningMean, out runningVariance, double epsilon,
        out saveMean, out saveInvVariance)
EXECUTE(cudnnRNNForward, desc rnnDesc, int fwdMode, in devSeqLengths, desc xDesc, in x, desc yDesc, out y, desc hDesc,
        in hx, out hy, desc cDesc, in cx, out cy, size_t weightSpaceSize, in weightSpace, size_t workSpaceSize,
        out workSpace, size_t reserveSpaceSize, out reserveSpace)
EXECUTE(cudnnCTCLoss, desc xDesc, in probs, in hostLabels, in hostLabelLengths, in hostInputLengths, out costs,
        desc gradientsDesc, out gradients, int algo, desc ctcLossDesc, out workspace, size_t workSpaceSize)

int cudnnGetConvolutionForwardWorkspaceSize(struct handle *handle, desc xDesc, desc wDesc, desc convDesc, desc yDesc,
                                            int algo, size_t *sizeInBytes) {
    ENTER(handle && sizeInBytes);
    *sizeInBytes = 0;
    return 0;
}
