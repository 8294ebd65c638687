/* Calls with any signature, for the shim's one wrapper and for replay.
 *
 * A frame is an array of 64-bit words: the floating-point argument registers, the integer ones, the saved frame
 * pointer, the return address, and then the arguments that are passed on the stack. */
#pragma once

#define ABI_FLOAT_WORDS 4
#if defined(__x86_64__)
#define ABI_INT_WORDS 6
#elif defined(__aarch64__)
#define ABI_INT_WORDS 8
#else
#error "gpushim supports x86-64 and aarch64"
#endif
#define ABI_FIRST_INT ABI_FLOAT_WORDS
#define ABI_RETURN_ADDRESS (ABI_FIRST_INT + ABI_INT_WORDS + 1)
#define ABI_FIRST_STACK (ABI_RETURN_ADDRESS + 1)
#define ABI_MAX_STACK_WORDS 48
#define ABI_FRAME_WORDS (ABI_FIRST_STACK + ABI_MAX_STACK_WORDS)

#ifndef __ASSEMBLER__
#include <stdint.h>

/* Calls `function` with the arguments in `frame`, and returns its whole result register. */
__attribute__((visibility("hidden"))) uint64_t abi_invoke(uintptr_t function, const uint64_t *frame,
                                                          uint64_t stack_words);
#endif
