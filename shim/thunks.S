/* The wrappers that the loader hands out. Each names its slot and joins one entry, which saves the arguments as a
 * frame (common/abi.h) and calls wrap_call(slot, frame). No code is written at run time. */
#include "common/abi.h"
#include "shim/slots.h"

    .text
    .p2align 5
    .type enter_wrapper, %function
enter_wrapper:
    .cfi_startproc
#if defined(__x86_64__)
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    sub $8 * (ABI_FLOAT_WORDS + ABI_INT_WORDS), %rsp
    movq %xmm0, 0(%rsp)
    movq %xmm1, 8(%rsp)
    movq %xmm2, 16(%rsp)
    movq %xmm3, 24(%rsp)
    mov %rdi, 32(%rsp)
    mov %rsi, 40(%rsp)
    mov %rdx, 48(%rsp)
    mov %rcx, 56(%rsp)
    mov %r8, 64(%rsp)
    mov %r9, 72(%rsp)
    mov %r11d, %edi
    mov %rsp, %rsi
    call wrap_call
    leave
    .cfi_def_cfa %rsp, 8
    ret
#else
    sub sp, sp, #8 * ABI_FIRST_STACK
    .cfi_def_cfa_offset 8 * ABI_FIRST_STACK
    stp x29, x30, [sp, #96]
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    add x29, sp, #96
    stp d0, d1, [sp]
    stp d2, d3, [sp, #16]
    stp x0, x1, [sp, #32]
    stp x2, x3, [sp, #48]
    stp x4, x5, [sp, #64]
    stp x6, x7, [sp, #80]
    mov w0, w17
    mov x1, sp
    bl wrap_call
    ldp x29, x30, [sp, #96]
    .cfi_restore x29
    .cfi_restore x30
    add sp, sp, #8 * ABI_FIRST_STACK
    .cfi_def_cfa_offset 0
    ret
#endif
    .cfi_endproc
    .size enter_wrapper, . - enter_wrapper

    .globl thunks
    .hidden thunks
    .type thunks, %function
    .balign THUNK_SIZE
thunks:
    .cfi_startproc
    .set slot, 0
    .rept SLOT_COUNT
#if defined(__x86_64__)
    endbr64
    mov $slot, %r11d
    jmp enter_wrapper
#else
    hint #34                            /* bti c */
    mov w17, #slot
    b enter_wrapper
#endif
    .balign THUNK_SIZE
    .set slot, slot + 1
    .endr
    .cfi_endproc
    .size thunks, . - thunks

    .section .note.GNU-stack, "", %progbits
