// Rules for managed code, which has Windows x64 unwind codes even on Linux, and what must be read
// from the instructions themselves.
#pragma once

#include "unwind/rule.h"

// `offset` counts from the start of the function or funclet that the UNWIND_INFO describes.
struct unwind_rule x86_64_managed_rule(struct cursor unwind_info, uint32_t offset);

// Unwind codes do not describe epilogs. If `code`, at `offset` in a method of `size` bytes, is
// part-way through one, gives the rule that finishes it.
bool x86_64_epilog_rule(struct cursor code, uint64_t offset, uint64_t size,
                        struct unwind_rule *rule);

enum {
    X86_64_LONGEST_CALL = 7,
    X86_64_LONGEST_PROLOG = 48,
};
// For a rule that is based on the frame pointer: how far that is, at least, above the stack
// pointer. `prolog` is a native function's first instructions, or empty.
uint32_t x86_64_frame_pointer_distance(const struct unwind_rule *rule, struct cursor prolog);
// Whether these bytes, the last before an address, end in a call instruction.
bool x86_64_ends_in_call(const uint8_t bytes[X86_64_LONGEST_CALL]);
