// Code that abandons its frame by loading another's registers: the end of a throw, and a coroutine's switch.
// Its unwind table goes on describing the old frame, and would give false callers.
#pragma once

#include "binary/binary.h"
#include "unwind/rules.h"

// Whether these are the rules of a function that ends in __builtin_eh_return, as libgcc's _Unwind_Resume
// does.
bool context_rules_are_of_throw(const struct rules *rules);
// In such a function: whether it has begun to overwrite its saved registers and return address with the
// handler's. The address is that of the next instruction.
bool context_throw_is_landing(const struct binary *binary, struct address_range function, uint64_t address);
// In a function that has no frame by its table: whether it switches stacks, and has loaded SP or FP by then.
bool context_is_being_loaded(const struct binary *binary, struct address_range function, uint64_t address);
// In code without a table: whether it is in a straight run that loads SP and jumps away through a register.
bool context_is_switched_at(const struct binary *binary, uint64_t address);
