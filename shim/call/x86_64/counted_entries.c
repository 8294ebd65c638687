/* Chooses among the entries of counted.S. */
#include "shim/call/x86_64/entry.h"

#pragma GCC visibility push(hidden)
void enter_counted_4(void), enter_counted_6(void), enter_counted_7(void), enter_counted_8(void), enter_counted_9(void),
    enter_counted_10(void), enter_counted_11(void), enter_counted_12(void);
#pragma GCC visibility pop

entry_point counted_entry(unsigned param_count) {
    static const entry_point from_six[] = {enter_counted_6,  enter_counted_7,  enter_counted_8, enter_counted_9,
                                           enter_counted_10, enter_counted_11, enter_counted_12};
    if (param_count > MOST_COUNTED_WORDS)
        return NULL;
    return param_count <= 4 ? enter_counted_4 : from_six[max_u64(param_count, ABI_INT_WORDS) - ABI_INT_WORDS];
}
