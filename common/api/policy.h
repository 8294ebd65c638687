/* How much is recorded of a function. The API table gives each function a policy for each level. */
#pragma once

#include <stdbool.h>

/* What GPUSHIM_RECORD chooses, from the least to the most. */
enum record_level { LEVEL_LEAN, LEVEL_DEFAULT, LEVEL_ALL, RECORD_LEVELS };

/* Each does all that the one before it does. A wrapped call that fails is always logged. */
enum call_policy {
    POLICY_UNWRAPPED, /* the job calls the library directly */
    POLICY_COUNTED,
    POLICY_FOLLOWED, /* its effects on objects, launches and allocations are kept */
    POLICY_LOGGED,
    CALL_POLICIES,
};

extern const char *const record_level_names[RECORD_LEVELS];
extern const char *const call_policy_names[CALL_POLICIES];

/* Reads a level's name as a user typed it. Leaves `level` alone unless it returns true. */
bool parse_level(const char *text, enum record_level *level);
