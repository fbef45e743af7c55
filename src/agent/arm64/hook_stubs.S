// What compiled code calls on entering and leaving a hooked function. Across all three, the JIT
// counts on the argument registers, which also carry results: x0 to x7, x8 for a struct's buffer,
// and q0 to q7. It puts the mapper's word in x10, and the caller's stack pointer in x11.
#define FRAME_SIZE 224

.macro move_arguments pair, single
    \pair x0, x1, [sp, 16]
    \pair x2, x3, [sp, 32]
    \pair x4, x5, [sp, 48]
    \pair x6, x7, [sp, 64]
    \single x8, [sp, 80]
    \pair q0, q1, [sp, 96]
    \pair q2, q3, [sp, 128]
    \pair q4, q5, [sp, 160]
    \pair q6, q7, [sp, 192]
.endm

.macro stub name
    .globl hooks_\name\()_stub
    .hidden hooks_\name\()_stub
    .type hooks_\name\()_stub, %function
    .p2align 4
hooks_\name\()_stub:
    .cfi_startproc
    hint #34 // bti c
    stp x29, x30, [sp, -FRAME_SIZE]!
    .cfi_def_cfa_offset FRAME_SIZE
    .cfi_offset x29, -FRAME_SIZE
    .cfi_offset x30, 8 - FRAME_SIZE
    mov x29, sp
    move_arguments stp, str
    mov x0, x10
    mov x1, x11
    bl hooks_run_\name
    move_arguments ldp, ldr
    ldp x29, x30, [sp], FRAME_SIZE
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
    ret
    .cfi_endproc
    .size hooks_\name\()_stub, . - hooks_\name\()_stub
.endm

    .text
    stub enter
    stub leave
    stub tail_call

    .section .note.GNU-stack, "", %progbits
