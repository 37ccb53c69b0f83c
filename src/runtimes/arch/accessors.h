// Learns where a runtime keeps something from the machine code of an exported function that uses it. That
// works in a stripped binary, and holds for the very build at hand.
#pragma once

#include "runtimes/interpreter.h"

// What a function such as `return global->member->flag` reads. Members are 0 where it is not of that shape.
struct accessor {
	uint64_t global;    // The ELF address of the first variable that it refers to.
	int32_t offsets[2]; // Those of its last two reads through pointers.
	uint32_t flag_mask; // The one bit that it returns, of what it read last.
};

struct accessor accessor_decode(struct binary *binary, const char *name);

// The ELF address of the first function that the named one ends by jumping to, or 0.
uint64_t accessor_tail_call(struct binary *binary, const char *name);

// The same for each architecture, given the function's code.
struct accessor x86_accessor_decode(struct section code);
uint64_t x86_accessor_tail_call(struct section code, struct elf_range extent);
struct accessor arm64_accessor_decode(struct section code);
uint64_t arm64_accessor_tail_call(struct section code, struct elf_range extent);
