// What arm64 instructions do to the registers that unwinding follows. Only for the files of this folder.
#pragma once

#include "binary/arch/arm64_code.h"
#include "unwind/rules.h"

// Whether all of x29 or x30 is loaded or stored at a constant distance from the base, and how far.
static inline bool accesses_word(const struct arm64_access *access, unsigned number, int64_t *offset)
{
	return access->bytes_each == sizeof(uint64_t) && !access->is_indexed &&
	       arm64_accesses(access, number, offset);
}

// Whether the instruction may change x29, x30 or SP, given as ARM64_FP, ARM64_LINK or ARM64_SP. Calls, and
// the signing of x30, do not count.
bool arm64_may_write(uint32_t instruction, unsigned number);
// `add sp, sp, xN` or `sub sp, sp, xN`. `sign` is 1 or -1.
bool arm64_moves_sp_by_register(uint32_t instruction, unsigned *number, int *sign);

// For a loop over a function's instructions. It ends even where a hostile table puts them at the last
// addresses.
static inline bool is_inside(struct address_range range, uint64_t address)
{
	return address >= range.start && address < range.end &&
	       range.end < UINT64_MAX - ARM64_INSTRUCTION_BYTES;
}
