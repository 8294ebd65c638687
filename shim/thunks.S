/* The wrappers that the loader hands out. Each names its slot and joins enter_wrapper, which saves the arguments as a
 * frame (common/api/abi.h) and calls wrap_call(). On x86-64 the slot travels in xmm4, and names the entry to go
 * to, which may be a quick one (shim/entry.h). No code is written at run time. */
#include "common/api/abi.h"
#include "shim/offsets.h"
#include "shim/slots.h"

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

    .section .text.hot, "ax", %progbits
entry enter_wrapper
#if defined(__x86_64__)
    xorps %xmm5, %xmm5
    .globl enter_passed_on              /* from a quick entry, with the frame's proper place in xmm5 */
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
    mov x2, xzr
    bl wrap_call
    ldp x29, x30, [sp, #96]
    .cfi_restore x29
    .cfi_restore x30
    add sp, sp, #8 * ABI_FIRST_STACK
    .cfi_def_cfa_offset 0
    ret
#endif
end_of enter_wrapper

#if defined(__x86_64__)
/* quiet.c's open_with_words() and close_with_words() at depth 0, for four calls in five of a training step. A compiler
 * saves and spills registers here, which nearly doubles the stores. */
.macro quiet_entry words, if_not_calm
entry enter_quiet_\words
    .set on_stack, 0
    .if \words > ABI_INT_WORDS
    .set on_stack, \words - ABI_INT_WORDS
    .endif
    .set room, 8 * (ABI_RETURN_ADDRESS + on_stack + (on_stack & 1))
    .set frame, room - 8 * ABI_RETURN_ADDRESS
    mov this_thread@gottpoff(%rip), %r10
    mov %fs:(%r10), %r10
    test %r10, %r10
    jz enter_wrapper
    mov process(%rip), %rax
    mov PROCESS_GENERATION(%rax), %eax
    cmp THREAD_STATE(%r10), %rax
    jne 2f
    movzwl SLOT_FUNCTION_ID(%r11), %eax
    shl $3, %eax
    add THREAD_COUNTS(%r10), %rax
    incq (%rax)
    mov (%rsp), %rax
    sub $room, %rsp
    .cfi_adjust_cfa_offset room
    mov %rax, THREAD_LEVELS + LEVEL_RETURN_ADDRESS(%r10)
    lea frame(%rsp), %rax
    mov %rax, THREAD_LEVELS + LEVEL_FRAME(%r10)
    mov %r11, THREAD_LEVELS + LEVEL_SLOT(%r10)
    movq $0, THREAD_LEVELS + LEVEL_START(%r10)
    mov %r10, room - 8(%rsp)
    mov THREAD_OPEN(%r10), %rax
    movq $0, OPEN_START(%rax)
    movq SLOT_RECORD_START(%r11), %xmm0
    movq %xmm0, OPEN_RECORD(%rax)
    movb $OPEN_FLAG_WORDS, OPEN_FLAGS(%rax)
    .set word, 0
    .irp register, rdi, rsi, rdx, rcx, r8, r9
    .if word < \words
    mov %\register, OPEN_WORDS + 8 * word(%rax)
    .endif
    .set word, word + 1
    .endr
    .set word, 0
    .rept on_stack
    movq room + 8 + 8 * word(%rsp), %xmm0
    movq %xmm0, 8 * word(%rsp)
    movq %xmm0, OPEN_WORDS + 8 * (ABI_INT_WORDS + word)(%rax)
    .set word, word + 1
    .endr
    movl $1, OPEN_DEPTH(%rax)
    mov THREAD_STATE(%r10), %rax
    bts $8 * THREAD_DEPTH, %rax
    mov %rax, THREAD_STATE(%r10)

    call *SLOT_REAL(%r11)

    mov room - 8(%rsp), %rdi
    lea frame(%rsp), %rsi
    test %eax, %eax
    jnz 1f
    mov this_thread@gottpoff(%rip), %rcx
    cmp %fs:(%rcx), %rdi
    jne 1f
    mov process(%rip), %rcx
    mov PROCESS_GENERATION(%rcx), %ecx
    mov %rcx, %rdx
    bts $8 * THREAD_DEPTH, %rdx
    cmp THREAD_STATE(%rdi), %rdx
    jne 1f
    cmp THREAD_LEVELS + LEVEL_FRAME(%rdi), %rsi
    jne 1f
    mov THREAD_OPEN(%rdi), %rdx
    movl $0, OPEN_DEPTH(%rdx)
    mov %rcx, THREAD_STATE(%rdi)
    .cfi_remember_state
    add $room, %rsp
    .cfi_adjust_cfa_offset -room
    ret
    .cfi_restore_state
1:  xor %edx, %edx
    mov %rax, %rcx
    call finish_with_words
    add $room, %rsp
    .cfi_adjust_cfa_offset -room
    ret
2:  jmp \if_not_calm
end_of enter_quiet_\words
.endm

quiet_entry 4, quiet_nested_4
quiet_entry 6, quiet_nested_6
.irp words, 7, 8, 9, 10, 11, 12
quiet_entry \words, enter_wrapper
.endr
#endif

/* If the thread's innermost call is the slot's forwarder, this is that same call, and is being recorded already. */
entry enter_forwarded
#if defined(__x86_64__)
    mov this_thread@gottpoff(%rip), %r10
    mov %fs:(%r10), %r10
    test %r10, %r10
    jz enter_wrapper
    movzbl THREAD_DEPTH(%r10), %eax
    test %eax, %eax
    jz enter_wrapper
    imul $LEVEL_SIZE, %eax
    mov THREAD_LEVELS - LEVEL_SIZE + LEVEL_SLOT(%r10, %rax), %rax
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
    lea slots + SLOT_SIZE * slot(%rip), %r11
    movq %r11, %xmm4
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
