/* The legacy descriptors that an execution call or a query was given. */
#pragma once

#include "decoder/rules/cudnn/cudnn.h"

#define CONVOLUTIONS                                                                                                   \
    "cudnnConvolution*Forward cudnnConvolutionBackward[DF]* cudnnFindConvolution* cudnnGetConvolution*WorkspaceSize "  \
    "cudnnGetConvolution*Algorithm_v7"
#define BACKWARD_BATCH_NORMS "cudnn*BatchNormalizationBackward* cudnnNormalizationBackward"
#define BATCH_NORMS "cudnnBatchNormalization* cudnnNormalization* cudnnGetBatchNormalization*WorkspaceSize"

/* The descriptor's latest step, if another thread made it just before the call or during it; else NULL. */
const struct call *foreign_step(const struct call *call, const char *name);
/* The same, if there are also signs that the calling thread had meant the descriptor to hold something else. */
const struct call *racing_step(const struct call *call, const char *name);

/* The latest call of `setters` on the descriptor of that argument. NULL unless it tells what cuDNN saw: that is, if the
 * descriptor is unknown, a later step failed or filled it, or another thread was writing it. */
const struct call *operand_setter(const struct call *call, const char *name, const char *setters);

/* The tensor or filter of the first of these blank-separated arguments that the function has. */
bool operand(const struct call *call, const char *names, struct shape *shape);

/* The tensors that are known among those of these arguments, in that order. */
struct operands {
    struct shape at[8];
    size_t count;
};

struct operands operands(const struct call *call, const char *names);

/* The shape [1, channels, 1, ...] of the same rank. */
struct shape per_channel(const struct shape *tensor);

/* Whether a backward pooling or activation is known to need the tensors of its forward pass. */
bool reads_forward_tensors(const struct call *call);
