// What HotSpot's generated x86-64 instructions tell about the frame that they run in.
#pragma once

#include "runtimes/hotspot/code_cache.h"

// Where following the code from some address has led.
enum path_end {
	PATH_UNCLEAR,
	PATH_LEAVES, // To a return or a jump out of the blob, with the return address on top of the stack.
	PATH_FULL_FRAME, // To a safepoint, a stub's call or the end of the prologue, where the frame has its
			 // full size.
	PATH_LINKED,     // To an epilogue that takes SP from FP.
};

struct code_path {
	enum path_end end;
	int64_t popped_bytes;   // How far SP rises on the way.
	bool saves_fp, pops_fp; // On the way.
	// It jumps through a register, and leaves R13 alone: an adapter has put its caller's SP there
	// already.
	bool passes_sender_sp;
	uint64_t loop_safepoint; // The poll that it ends at, or 0.
};

// Takes no conditional jump.
struct code_path instructions_follow(const struct blob *blob, const struct jvm *jvm, uint64_t address);
// Whether a call ends at the address. `target` is 0 unless the code names it.
bool instructions_end_in_call(const struct blob *blob, const struct jvm *jvm, uint64_t address,
			      uint64_t *target);

// How much of its frame the interpreter has at an instruction.
enum interpreter_phase {
	PHASE_IN_FRAME,
	PHASE_ENTERING,  // None yet.
	PHASE_FP_PUSHED, // Its next instruction sets FP.
	PHASE_LEAVING,
};

// `address` lies in the codelet, a piece of the interpreter, whose code this is.
enum interpreter_phase instructions_find_phase(const struct blob *blob, const struct jvm *jvm,
					       struct elf_range code, bool is_method_entry, uint64_t address);
