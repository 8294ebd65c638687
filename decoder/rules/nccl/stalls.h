/* Stalls: where some ranks have gone ahead, and have waited in vain for others. */
#pragma once

#include "decoder/rules/nccl/members.h"

#define NO_PROCESS SIZE_MAX

enum stall_kind { STALL_FORMING, STALL_COLLECTIVE, STALL_SEND, STALL_RECEIVE };

struct stall {
    enum stall_kind kind; /* what the waiter has done */
    const struct group *group;
    const struct member *waiter;      /* the one that waited longest */
    struct step step;                 /* of that waiter */
    uint64_t number;                  /* of the collective or transfer, from 0 */
    size_t late;                      /* the process that has not come, or NO_PROCESS if it left no trace */
    const struct member *late_member; /* NULL if it has not joined */
    uint64_t waited_ns;               /* 0 if that is not known */
    bool late_has_ended;              /* while the waiter lived */
};

struct stalls {
    struct stall *all; /* the caller frees them */
    size_t count;
};

struct stalls find_stalls(const struct groups *groups);
