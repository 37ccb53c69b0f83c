// The PLT stubs of GNU ld, gold, lld and mold on arm64.
#pragma once

#include "binary/arch/arm64_instruction.h"

#define ARM64_BTI_C 0xd503245fU // The landing pad that may come first.

// The GOT slot of `adrp x16, page; ldr x17, [x16, offset]` at the address, or 0 for other instructions.
static inline uint64_t arm64_slot_loaded_by(uint32_t first, uint32_t second, uint64_t address)
{
	enum { PAGE_REGISTER = 16, TARGET_REGISTER = 17 };
	uint64_t page, offset;

	if (!arm64_forms_address(first, address, &page) || arm64_destination(first) != PAGE_REGISTER ||
	    !arm64_loads_word(second, &offset) || arm64_source(second) != PAGE_REGISTER ||
	    arm64_destination(second) != TARGET_REGISTER)
		return 0;
	return page + offset;
}

// The GOT slot that the stub at the ELF address jumps through, or 0 if no stub starts there.
static inline uint64_t arm64_stub_slot(const struct binary *binary, uint64_t address)
{
	uint32_t first, second;

	if (arm64_fetch(binary, address, &first) && first == ARM64_BTI_C)
		address += ARM64_INSTRUCTION_BYTES;
	if (!arm64_fetch(binary, address, &first) ||
	    !arm64_fetch(binary, address + ARM64_INSTRUCTION_BYTES, &second))
		return 0;
	return arm64_slot_loaded_by(first, second, address);
}
