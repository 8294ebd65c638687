/* The latest call of each computing function. When a context dies, their pointers may show why. */
#pragma once

#include "common/format/record.h"

enum { RECENT_RECORD_ROOM = 240 };

struct recent_call {
    uint64_t start;
    uint64_t log_position; /* of the launch log, when it returned */
    uint8_t record[RECENT_RECORD_ROOM];
};

void recent_start(void);

/* For a computation that succeeded. */
void recent_remember(const struct record *record, uint64_t start);

/* Replaces `*cursor` with the next older call. Begin with one whose start is UINT64_MAX. */
bool recent_step_back(struct recent_call *cursor);
