// The signal handler's entry. It passes the runtime's own signals on with a jump, not a call:
// threads park in the runtime's handler for a whole GC, and must not return into this library,
// which may be gone by then.

    .text
    .globl signal_hook_entry
    .hidden signal_hook_entry
    .type signal_hook_entry, @function
signal_hook_entry:
    .cfi_startproc
    endbr64
    push %rdi
    .cfi_adjust_cfa_offset 8
    push %rsi
    .cfi_adjust_cfa_offset 8
    push %rdx
    .cfi_adjust_cfa_offset 8
    call signal_hook_run
    pop %rdx
    .cfi_adjust_cfa_offset -8
    pop %rsi
    .cfi_adjust_cfa_offset -8
    pop %rdi
    .cfi_adjust_cfa_offset -8
    test %rax, %rax
    jz 1f
    jmp *%rax
1:  ret
    .cfi_endproc
    .size signal_hook_entry, . - signal_hook_entry

    .section .note.GNU-stack, "", @progbits
