// What a binary's machine code tells about its frames. Each architecture answers these questions in a folder
// of its own. All addresses are ELF addresses.
#pragma once

#include "binary/binary.h"
#include "unwind/rules.h"

struct prologue {
	uint64_t frame_bytes; // From SP to the CFA, without what alloca or realignment adds.
	bool saves_frame_pointer;
	bool sets_frame_pointer;      // Known only on arm64, where the tables do not show it.
	int64_t frame_pointer_offset; // From the CFA.
	int64_t record_offset;        // From the CFA to where FP points, if the function sets it.
};

struct code_reader {
	// Calls, jumps and prologues.

	// Whether a call ends just before the address. `target` is 0 unless it names a function of this
	// binary.
	bool (*follows_call)(const struct binary *binary, uint64_t return_address, uint64_t *target);
	// Whether a path of jumps leads from `start` into `goal`.
	enum reach (*reach)(const struct binary *binary, uint64_t start, struct address_range goal);
	// Whether the function has neither a `ret` nor a jump that could be a tail call.
	bool (*never_returns)(const struct binary *binary, struct address_range function);
	// What the function has put on the stack by `address`, judged by its opening instructions.
	struct prologue (*read_prologue)(const struct binary *binary, uint64_t function_start,
					 uint64_t address);
	// A bound on the distance from SP to the CFA anywhere in the function; UINT64_MAX where there is
	// none.
	uint64_t (*largest_frame_bytes)(const struct binary *binary, struct address_range function);

	// Code without tables.

	// Finds the rules by following the code from `address` to where it returns.
	bool (*follow_to_return)(const struct binary *binary, uint64_t address, bool after_call,
				 struct rules *rules);
	// Finds them by following the code from its function's start, which works where it never returns.
	bool (*follow_from_start)(const struct binary *binary, uint64_t function_start, uint64_t address,
				  struct rules *rules);
	// Replaces the rules that a table lists for a leaf, where the code shows them to be false. Returns 0,
	// or an address where the table must have the same fault for that to be certain.
	uint64_t (*correct_rules)(const struct binary *binary, struct address_range function,
				  uint64_t address, struct rules *rules);

	// Well-known pieces of hand-written code, which C libraries often ship without tables.

	// Whether the address is in the code that returns from a signal handler, and the rules there.
	bool (*is_signal_return)(const struct binary *binary, uint64_t address, struct rules *rules);
	// Whether it is in the code that the kernel starts a process at.
	bool (*is_process_start)(const struct binary *binary, uint64_t address);
	// Whether it is where a thread's first function returns to, in musl's clone.
	bool (*is_thread_start)(const struct binary *binary, uint64_t address);
	// Whether it is where a function given to makecontext() returns to. No call precedes it.
	bool (*is_context_start)(const struct binary *binary, uint64_t address);
	// Whether the code there only calls a function that ends the program. A coroutine library makes its
	// coroutines' first function return to such code, as Boost.Context does.
	bool (*is_dead_end)(const struct binary *binary, uint64_t address);
	// Whether it is in the few instructions after the clone system call that parent and child both run.
	bool (*is_after_clone)(const struct binary *binary, uint64_t address);
	// There, whether the registers are those of a child on a new stack.
	bool (*is_clone_child)(const struct registers *registers);

	// Code that abandons its frame by loading another's registers: the end of a throw, and a coroutine's
	// switch. Its table goes on describing the old frame, and would give false callers.

	// Whether these are the rules of a function that ends in __builtin_eh_return, as _Unwind_Resume does.
	bool (*rules_are_of_throw)(const struct rules *rules);
	// In such a function: whether it has begun to overwrite its saved registers and return address with
	// the handler's. The address is that of the next instruction.
	bool (*throw_is_landing)(const struct binary *binary, struct address_range function,
				 uint64_t address);
	// In a function that has no frame by its table: whether it switches stacks, and has begun to by then.
	bool (*context_is_being_loaded)(const struct binary *binary, struct address_range function,
					uint64_t address);
	// In code without a table: whether it is in a straight run that loads SP and jumps away.
	bool (*context_is_switched_at)(const struct binary *binary, uint64_t address);
};

static inline bool code_is_readable(const struct binary *binary)
{
	return binary_architecture(binary) <= ARCHITECTURE_ARM64;
}

// Only for a binary whose code is readable.
const struct code_reader *code_reader_of(const struct binary *binary);
