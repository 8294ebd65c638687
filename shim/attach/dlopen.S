/* The loader finds out who called dlopen() from the return address, to search that object's RUNPATH. So this notes the
 * attempt and then jumps, leaving no frame of ours. */
    .section .note.GNU-stack, "", %progbits
    .text
    .globl dlopen
    .type dlopen, %function
dlopen:
    .cfi_startproc
#if defined(__x86_64__)
    endbr64
    mov (%rsp), %rdx
    sub $24, %rsp
    .cfi_adjust_cfa_offset 24
    mov %rdi, 0(%rsp)
    mov %rsi, 8(%rsp)
    call loads_before_dlopen
    mov 0(%rsp), %rdi
    mov 8(%rsp), %rsi
    add $24, %rsp
    .cfi_adjust_cfa_offset -24
    jmp *%rax
#else
    hint #34                            /* bti c */
    stp x29, x30, [sp, #-32]!
    .cfi_def_cfa_offset 32
    .cfi_offset x29, -32
    .cfi_offset x30, -24
    mov x29, sp
    stp x0, x1, [sp, #16]
    mov x2, x30
    bl loads_before_dlopen
    mov x16, x0
    ldp x0, x1, [sp, #16]
    ldp x29, x30, [sp], #32
    .cfi_restore x29
    .cfi_restore x30
    .cfi_def_cfa_offset 0
    br x16
#endif
    .cfi_endproc
    .size dlopen, . - dlopen
