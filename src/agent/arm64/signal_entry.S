// The signal handler's entry. Like x86-64's, it passes the runtime's own signals on with a jump.

    .text
    .globl signal_hook_entry
    .hidden signal_hook_entry
    .type signal_hook_entry, %function
    .p2align 2
signal_hook_entry:
    .cfi_startproc
    hint #34 // bti c
    stp x29, x30, [sp, -48]!
    .cfi_def_cfa_offset 48
    .cfi_offset x29, -48
    .cfi_offset x30, -40
    mov x29, sp
    stp x0, x1, [sp, 16]
    str x2, [sp, 32]
    bl signal_hook_run
    mov x16, x0 // a guarded function accepts a jump through this register
    ldp x0, x1, [sp, 16]
    ldr x2, [sp, 32]
    ldp x29, x30, [sp], 48
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
    cbz x16, 1f
    br x16
1:  ret
    .cfi_endproc
    .size signal_hook_entry, . - signal_hook_entry

    .section .note.GNU-stack, "", %progbits
