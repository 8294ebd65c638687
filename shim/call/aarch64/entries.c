/* Every call takes enter_wrapper on this machine. */
#include "shim/call/entries.h"

entry_point counted_entry(unsigned param_count) {
    (void)param_count;
    return NULL;
}

entry_point quick_entry(const struct slot *slot) {
    (void)slot;
    return NULL;
}

entry_point transparent_entry(unsigned stack_words) {
    (void)stack_words;
    return NULL;
}
