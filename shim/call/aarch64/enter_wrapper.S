#include "shim/call/assembly.inc"

    .section .text.hot, "ax", %progbits
entry enter_wrapper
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
end_of enter_wrapper
