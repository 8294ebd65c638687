/* The wrappers that the loader hands out. Each names its slot and joins enter_wrapper, which saves the arguments as a
 * frame (common/abi.h) and calls wrap_call(slot, frame). x86-64 has two shortcuts. No code is written at run time. */
#include "common/abi.h"
#include "shim/slots.h"

.macro entry name
    .p2align 5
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

    .section .text.hot, "ax", %progbits
entry enter_wrapper
#if defined(__x86_64__)
    endbr64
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
    mov %r11, %rdi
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
    adrp x0, slots
    add x0, x0, :lo12:slots
    mov w16, #SLOT_SIZE
    umaddl x0, w17, w16, x0
    mov x1, sp
    bl wrap_call
    ldp x29, x30, [sp, #96]
    .cfi_restore x29
    .cfi_restore x30
    add sp, sp, #8 * ABI_FIRST_STACK
    .cfi_def_cfa_offset 0
    ret
#endif
end_of enter_wrapper

/* For a quiet function with integer arguments only, so the slot can travel in a floating-point register. There is one
 * for each number of words on the stack. */
.irp stack_words, 0, 1, 2, 3, 4, 5, 6
entry enter_quiet_\stack_words
#if defined(__x86_64__)
    endbr64
    movq %r11, %xmm0
    jmp wrap_quiet_\stack_words
#else
    b enter_wrapper
#endif
end_of enter_quiet_\stack_words
.endr

/* If the thread's innermost call is the slot's forwarder, this is that same call, and is being recorded already. */
entry enter_forwarded
#if defined(__x86_64__)
    endbr64
    mov this_thread@gottpoff(%rip), %r10
    mov %fs:(%r10), %r10
    test %r10, %r10
    jz enter_wrapper
    mov THREAD_DEPTH(%r10), %eax
    shl $LEVEL_SHIFT, %eax
    jz enter_wrapper
    mov THREAD_LEVELS - (1 << LEVEL_SHIFT) + LEVEL_SLOT(%r10, %rax), %rax
    cmp %rax, SLOT_FORWARDER(%r11)
    jne enter_wrapper
    jmp *SLOT_REAL(%r11)
#else
    b enter_wrapper
#endif
end_of enter_forwarded

    .text
entry thunks
    .set slot, 0
    .rept SLOT_COUNT
#if defined(__x86_64__)
    endbr64
    lea slots + SLOT_SIZE * slot(%rip), %r11
    jmp *SLOT_ENTRY(%r11)
#else
    hint #34                            /* bti c */
    mov w17, #slot
    b enter_wrapper
#endif
    .balign THUNK_SIZE
    .set slot, slot + 1
    .endr
end_of thunks

    .section .note.GNU-stack, "", %progbits
