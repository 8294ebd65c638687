/* A convolution, from the descriptors of a legacy call or from a backend operation that is being finalized. */
#pragma once

#include "decoder/rules/cudnn/backend.h"
#include "decoder/rules/cudnn/operand.h"

#define RUNS_OR_SIZES "cudnnConvolution*Forward cudnnConvolutionBackward[DF]* cudnnGetConvolution*WorkspaceSize"

/* Input, filter and output are those of the forward direction, whichever way the call goes. */
struct convolution {
    struct shape x, w, y; /* the rank of `y` is 0 where the call takes none */
    size_t spatial;       /* the number of dimensions that the window moves along */
    int64_t pad_before[MOST_DIMS], pad_after[MOST_DIMS], stride[MOST_DIMS], dilation[MOST_DIMS];
    int64_t groups; /* 0 where cuDNN infers it from the channels, or it is not known */
    int64_t compute_type;
    bool is_backend, is_forward;
};

/* False if some part of it is not known. */
bool read_convolution(const struct call *call, struct convolution *convolution);
/* Whether every tensor is a batch, channels and the window's dimensions, with one number to an element. */
bool convolution_is_plain(const struct convolution *convolution);
