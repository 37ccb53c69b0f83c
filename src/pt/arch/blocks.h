// Splits x86 code into basic blocks: runs of instructions that end at the first branch.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// How a block ends. Up to BLOCK_SPECULATION_TRAP, the code alone tells where execution goes.
enum block_end {
	BLOCK_JUMP,
	BLOCK_CALL,
	BLOCK_SPECULATION_TRAP, // A call over one byte, which never returns.
	BLOCK_CONDITIONAL,
	BLOCK_RETURN,
	BLOCK_INDIRECT_JUMP,
	BLOCK_INDIRECT_CALL,
	BLOCK_KERNEL_ENTRY,
	BLOCK_KERNEL_EXIT,
};

// What a block does to the stack besides calling and returning.
enum stack_change {
	STACK_UNCHANGED,
	STACK_RETURN_REPLACED, // It overwrites the return address, so that its return is a jump: a retpoline.
	STACK_POINTER_SET,     // From a register, as by longjmp or on the way to an exception's handler.
	STACK_SWITCHED,        // The pointer is loaded from a saved context.
};

struct block {
	struct block *next[2]; // For the caller: the blocks after it and at its target, once known.
	int64_t target;        // Of a direct branch, from the block's start.
	uint32_t size;
	uint8_t end;      // enum block_end
	uint8_t change;   // enum stack_change
	bool returned_to; // A plain return has led here, as to the code after setjmp but never to a catch.
};

enum { SYSCALL_INSTRUCTION_BYTES = 2 };

static inline bool is_kernel_address(uint64_t address)
{
	return address >> 63;
}

struct block_reader *block_reader_new(void);
void block_reader_free(struct block_reader *reader);
// Reads the block that starts at `code`. False if the first instruction is not valid.
bool block_read(struct block_reader *reader, const uint8_t *code, size_t size, bool is_32_bit,
		struct block *block);
