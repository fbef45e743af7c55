// What compiled code calls on entering and leaving a hooked function. The JIT treats these as no
// ordinary calls: arguments or the result are still in their registers, and the stack may be
// unaligned. Vectors wider than 16 bytes travel in memory, so the xmm registers are enough.

#define GENERAL_SIZE 80

.macro move_general save, count
    .set offset, 0
    .irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
    .if offset < 8 * \count
    .if \save
    mov %\register, offset(%rsp)
    .else
    mov offset(%rsp), %\register
    .endif
    .endif
    .set offset, offset + 8
    .endr
.endm

.macro move_vectors save, count
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7
    .if \number < \count
    .if \save
    movaps %xmm\number, GENERAL_SIZE + 16 * \number(%rsp)
    .else
    movaps GENERAL_SIZE + 16 * \number(%rsp), %xmm\number
    .endif
    .endif
    .endr
.endm

// The JIT puts the mapper's word in `hooked`, and the caller's stack pointer in `stack`.
.macro stub name, hooked, stack, general, vectors
    .globl hooks_\name\()_stub
    .hidden hooks_\name\()_stub
    .type hooks_\name\()_stub, @function
    .p2align 4
hooks_\name\()_stub:
    .cfi_startproc
    endbr64
    push %rbp
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset %rbp, 0
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    sub $GENERAL_SIZE + 16 * \vectors, %rsp
    and $-16, %rsp
    move_general 1, \general
    move_vectors 1, \vectors
    mov \hooked, %rdi
    mov \stack, %rsi
    call hooks_run_\name
    move_vectors 0, \vectors
    move_general 0, \general
    leave
    .cfi_def_cfa %rsp, 8
    .cfi_restore %rbp
    ret
    .cfi_endproc
    .size hooks_\name\()_stub, . - hooks_\name\()_stub
.endm

    .text
    stub enter, %r14, %r15, 9, 8
    stub leave, %rdi, %rsi, 3, 2 // only the result is live
    stub tail_call, %rdi, %rsi, 9, 8

    .section .note.GNU-stack, "", @progbits
