/* What each of the shim's assembly files starts with. */
#include "common/api/abi.h"
#include "shim/call/entries.h"

    .section .note.GNU-stack, "", %progbits

.macro entry name
    .p2align 6
    .globl \name
    .hidden \name
    .type \name, %function
\name:
    .cfi_startproc
.endm

.macro end_of name
    .cfi_endproc
    .size \name, . - \name
.endm
