/* The slot travels in r11 for entries in assembly, and in xmm4 for those in C. */
#include "shim/call/assembly.inc"
#include "shim/call/x86_64/offsets.h"

    .text
entry thunks
    .set slot, 0
    .rept SLOT_COUNT
    lea slots + SLOT_SIZE * slot(%rip), %r11
    movq %r11, %xmm4
    jmp *SLOT_ENTRY(%r11)
    .balign THUNK_SIZE
    .set slot, slot + 1
    .endr
end_of thunks
