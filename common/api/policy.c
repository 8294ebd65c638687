#include "common/api/policy.h"

#include "common/base/settings.h"

const char *const record_level_names[RECORD_LEVELS] = {"lean", "default", "all"};
const char *const call_policy_names[CALL_POLICIES] = {"unwrapped", "counted", "followed", "logged"};

bool parse_level(const char *text, enum record_level *level) {
    for (enum record_level each = 0; each < RECORD_LEVELS; each++) {
        if (is_word(text, record_level_names[each])) {
            *level = each;
            return true;
        }
    }
    return false;
}
