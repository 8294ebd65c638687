// A library in which every function is echo(). It keeps the words that it was given, and returns what it is told to.
// The test adds one ECHO line for each function.
#include <stdint.h>
#include <string.h>

enum { MOST_WORDS = 36, POINTEE_WORDS = 64 };

typedef uint64_t word;
#define SIX(prefix) prefix##0, prefix##1, prefix##2, prefix##3, prefix##4, prefix##5
#define ALL(prefix) SIX(prefix##a), SIX(prefix##b), SIX(prefix##c), SIX(prefix##d), SIX(prefix##e), SIX(prefix##f)
#define SIX_AT(at) (at)[0], (at)[1], (at)[2], (at)[3], (at)[4], (at)[5]

word echo_words[MOST_WORDS];
int echo_status;
const void *echo_caller;
void (*echo_inner)(void); // the next call runs it, once

__attribute__((used, no_sanitize("address"))) static int echo(ALL(word word_)) {
    void (*inner)(void) = echo_inner;
    if (inner) {
        echo_inner = NULL;
        inner();
    }
    memcpy(echo_words, (word[]){ALL(word_)}, sizeof echo_words);
    echo_caller = __builtin_return_address(0);
    return echo_status;
}

#define ECHO(name) int name(ALL(word word_)) __attribute__((alias("echo")));

// Calls `function`. The words in the mask `on_stack` point to POINTEE_WORDS, and are given a copy on the stack instead.
int echo_call(int (*function)(ALL(word word_)), word *words, word on_stack) {
    word copies[MOST_WORDS][POINTEE_WORDS];
    for (int i = 0; i < MOST_WORDS; i++)
        if (on_stack >> i & 1)
            words[i] = (word)memcpy(copies[i], (const void *)words[i], sizeof copies[i]);
    return function(SIX_AT(words), SIX_AT(words + 6), SIX_AT(words + 12), SIX_AT(words + 18), SIX_AT(words + 24),
                    SIX_AT(words + 30));
}
