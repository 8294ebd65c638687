/* What a job told cuBLASLt's heuristic before a matmul. The algorithm that it got back relies on that. */
#pragma once

#include "decoder/rules/cublas/product.h"

struct promises {
    int64_t alignments[MATRIX_COUNT];
    int64_t workspace; /* the most that an algorithm may need, in bytes */
};

/* Those of the thread's latest successful query before the call. NULL if the trace holds none. */
const struct promises *promises_before(const struct call *call);
