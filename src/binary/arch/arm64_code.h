// Follows what arm64 instructions do to memory, to SP and to registers that hold addresses.
#pragma once

#include "binary/arch/arm64_instruction.h"

// A load or store of one register or two.
struct arm64_access {
	bool is_load;
	bool is_indexed; // A register is added to the base, and `offset` is 0.
	unsigned base, count, bytes_each;
	unsigned registers[2]; // Those from 32 on are vector registers.
	int64_t offset;        // From the base as it was before the instruction.
	int64_t base_change;
};

bool arm64_decode_access(uint32_t instruction, struct arm64_access *access);
// Whether the register is among those loaded or stored, and at what offset from the base.
bool arm64_accesses(const struct arm64_access *access, unsigned number, int64_t *offset);

// Adds to `rise` how far the instruction moves SP up. False where SP gets a value that is not known.
bool arm64_follow_sp(uint32_t instruction, int64_t *rise);
// Whether it sets register `to` to `from` plus a constant, as a move to or from SP does too.
bool arm64_derives(uint32_t instruction, unsigned to, unsigned from, int64_t *constant);

// The addresses that straight code has put in x0 to x30, and 0 for any other value. Start with zeros.
struct arm64_addresses {
	uint64_t in[32];
};

// Takes in the instruction at `address`. Returns the address that it loads from, without any index, or 0.
uint64_t arm64_follow_addresses(struct arm64_addresses *addresses, uint32_t instruction, uint64_t address);

// Takes the first instruction off `code`. False at its end.
static inline bool arm64_take(struct section *code, uint32_t *instruction, uint64_t *address)
{
	if (code->size < ARM64_INSTRUCTION_BYTES)
		return false;
	memcpy(instruction, code->bytes, ARM64_INSTRUCTION_BYTES);
	*address = code->address;
	code->bytes += ARM64_INSTRUCTION_BYTES;
	code->address += ARM64_INSTRUCTION_BYTES;
	code->size -= ARM64_INSTRUCTION_BYTES;
	return true;
}
