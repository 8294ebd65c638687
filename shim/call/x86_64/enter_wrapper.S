#include "shim/call/assembly.inc"
#include "shim/call/x86_64/offsets.h"

    .section .text.hot, "ax", %progbits
entry enter_wrapper
    /* If the thread's innermost call is the slot's forwarder, this is that same call, and is being recorded already. */
    mov this_thread@gottpoff(%rip), %r10
    mov %fs:(%r10), %r10
    test %r10, %r10
    jz 1f
    movzbl THREAD_DEPTH(%r10), %eax
    test %eax, %eax
    jz 1f
    imul $LEVEL_SIZE, %eax
    mov THREAD_LEVELS - LEVEL_SIZE + LEVEL_SLOT(%r10, %rax), %rax
    cmp %rax, SLOT_FORWARDER(%r11)
    jne 1f
    jmp *SLOT_REAL(%r11)
1:  xorps %xmm5, %xmm5
    .globl enter_passed_on
    .hidden enter_passed_on
enter_passed_on:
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
    movq %xmm4, %rdi
    mov %rsp, %rsi
    movq %xmm5, %rdx
    call wrap_call
    leave
    .cfi_def_cfa %rsp, 8
    ret
end_of enter_wrapper
