/* counted_nested.c's open_with_words() and close_with_words() at depth 0, for four calls in five of a
 * training step. A compiler saves and spills registers here, which nearly doubles the stores. */
#include "shim/call/assembly.inc"
#include "shim/call/x86_64/offsets.h"

    .section .text.hot, "ax", %progbits
.macro counted_entry words, if_not_idle
entry enter_counted_\words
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
2:  jmp \if_not_idle
end_of enter_counted_\words
.endm

counted_entry 4, counted_nested_4
counted_entry 6, counted_nested_6
.irp words, 7, 8, 9, 10, 11, 12
counted_entry \words, enter_wrapper
.endr
