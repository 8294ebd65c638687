#include "common/api/abi.h"

    .section .text.hot, "ax", %progbits
    .globl abi_invoke
    .hidden abi_invoke
    .type abi_invoke, %function
    .p2align 5
abi_invoke:
    .cfi_startproc
#if defined(__x86_64__)
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    mov %rdi, %r11
    mov %rsi, %r10
    test %edx, %edx
    jz 3f
    test $1, %dl                        /* the stack must be 16-byte aligned at the call */
    jz 2f
    push %rax
2:  push 8 * (ABI_FIRST_STACK - 1)(%r10, %rdx, 8)
    dec %edx
    jnz 2b
3:  movq 0(%r10), %xmm0
    movq 8(%r10), %xmm1
    movq 16(%r10), %xmm2
    movq 24(%r10), %xmm3
    mov 32(%r10), %rdi
    mov 40(%r10), %rsi
    mov 48(%r10), %rdx
    mov 56(%r10), %rcx
    mov 64(%r10), %r8
    mov 72(%r10), %r9
    call *%r11
    leave
    .cfi_def_cfa %rsp, 8
    ret
#else
    stp x29, x30, [sp, #-16]!
    .cfi_def_cfa_offset 16
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    mov x29, sp
    .cfi_def_cfa_register x29
    mov x16, x0
    mov x9, x1
    cbz x2, 3f
    add x10, x2, #1
    and x10, x10, #-2                   /* the stack must stay 16-byte aligned */
    sub sp, sp, x10, lsl #3
    add x11, x9, #8 * ABI_FIRST_STACK
2:  sub x2, x2, #1
    ldr x12, [x11, x2, lsl #3]
    str x12, [sp, x2, lsl #3]
    cbnz x2, 2b
3:  ldp d0, d1, [x9]
    ldp d2, d3, [x9, #16]
    ldp x0, x1, [x9, #32]
    ldp x2, x3, [x9, #48]
    ldp x4, x5, [x9, #64]
    ldp x6, x7, [x9, #80]
    blr x16
    mov sp, x29
    ldp x29, x30, [sp], #16
    .cfi_def_cfa sp, 0
    .cfi_restore x29
    .cfi_restore x30
    ret
#endif
    .cfi_endproc
    .size abi_invoke, . - abi_invoke

    .section .note.GNU-stack, "", %progbits
