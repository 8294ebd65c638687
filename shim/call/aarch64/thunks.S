/* The slot's index travels in w17. */
#include "shim/call/assembly.inc"

    .text
entry thunks
    .set slot, 0
    .rept SLOT_COUNT
    hint #34                            /* bti c */
    mov w17, #slot
    b enter_wrapper
    .balign THUNK_SIZE
    .set slot, slot + 1
    .endr
end_of thunks
