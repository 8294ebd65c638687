// The simulated NCCL. Its ranks never meet: every call returns at once, unless a fault is injected into it.
#include "tests/sim/sim.h"

#include <poll.h>

struct communicator {
    int rank, size;
};

struct unique_id {
    char bytes[128];
};

int ncclGetVersion(int *version) {
    *version = SIM_MAJOR * 10000 + SIM_MINOR * 100 + SIM_PATCH;
    return 0;
}

const char *ncclGetLastError(void *comm) {
    return getenv("SIM_NCCL_WARNING") ?: "";
}

static int make(struct communicator **made, int rank, int size) {
    *made = malloc(sizeof **made);
    **made = (struct communicator){rank, size};
    return 0;
}

int ncclCommInitRank(struct communicator **comm, int nranks, struct unique_id commId, int rank) {
    SIM_ENTER();
    return make(comm, rank, nranks);
}

// Two colours, of the same size, whose keys count from 0.
int ncclCommSplit(struct communicator *comm, int color, int key, struct communicator **newcomm, void *config) {
    SIM_ENTER();
    return make(newcomm, key, comm->size / 2);
}

int ncclCommDestroy(struct communicator *comm) {
    SIM_ENTER();
    free(comm);
    return 0;
}

int ncclCommUserRank(const struct communicator *comm, int *rank) {
    *rank = comm->rank;
    return 0;
}

int ncclCommCount(const struct communicator *comm, int *count) {
    *count = comm->size;
    return 0;
}

int ncclCommGetAsyncError(void *comm, int *asyncError) {
    SIM_ENTER();
    *asyncError = (int)sim_setting("SIM_NCCL_ASYNC_ERROR", 0);
    return 0;
}

// One turn of the real library's proxy thread, which polls its sockets for as long as the process lives.
int simNcclPoll(void) {
    return poll(NULL, 0, 1);
}

SCRIPTED(ncclGroupStart)
SCRIPTED(ncclGroupEnd)
SCRIPTED(ncclAllReduce)
SCRIPTED(ncclBroadcast)
SCRIPTED(ncclSend)
SCRIPTED(ncclRecv)
