// What a binary's machine code tells about its frames. All addresses are ELF addresses.
#pragma once

#include "binary/binary.h"
#include "unwind/rules.h"

// Whether a call ends just before the address. `target` is 0 unless the call names a function of this binary.
bool code_follows_call(const struct binary *binary, uint64_t return_address, uint64_t *target);
// Whether a path of jumps leads from `start` into `goal`.
enum reach code_reach(const struct binary *binary, uint64_t start, struct address_range goal);
// Whether the function has neither a `ret` nor a jump that could be a tail call.
bool code_never_returns(const struct binary *binary, struct address_range function);

struct prologue {
	uint64_t frame_bytes; // From SP to the CFA, without what alloca or realignment adds.
	bool saves_frame_pointer;
	int64_t frame_pointer_offset; // From the CFA.
};

// What the function has put on the stack by `address`, judged by its opening instructions.
struct prologue code_read_prologue(const struct binary *binary, uint64_t function_start, uint64_t address);
// A bound on the distance from SP to the CFA anywhere in the function; UINT64_MAX where there is none.
uint64_t code_largest_frame_bytes(const struct binary *binary, struct address_range function);
// Whether the instructions from the start of a function up to `address` write to FP.
bool code_has_set_frame_pointer(const struct binary *binary, uint64_t function_start, uint64_t address);
// Finds the rules by following the code from `address` to where it returns.
bool code_follow_to_return(const struct binary *binary, uint64_t address, bool after_call,
			   struct rules *rules);
// Finds them by following the code from its function's start, which works where it never returns.
bool code_follow_from_start(const struct binary *binary, uint64_t function_start, uint64_t address,
			    struct rules *rules);
// Finds them where another register holds the function's first SP throughout, and SP has moved by `address`.
// Returns the address after SP first moves, or 0.
uint64_t code_follow_kept_sp(const struct binary *binary, struct address_range function, uint64_t address,
			     struct rules *rules);
