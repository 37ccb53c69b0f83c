// What HotSpot's generated instructions tell about the frame that they run in.
#pragma once

#include "runtimes/hotspot/code_cache.h"

// Where following the code from some address has led.
enum path_end {
	PATH_UNCLEAR,
	PATH_LEAVES, // To a return or a jump out of the blob, with the return address on top of the stack.
	PATH_FULL_FRAME, // To a safepoint, a stub's call or the end of the prologue, where the frame has its
			 // full size.
	PATH_LINKED,     // To an epilogue that takes SP from FP.
	PATH_IN_LINK_REGISTER, // To where the return address is used or saved from there. SP is then the
			       // caller's.
};

struct code_path {
	enum path_end end;
	int64_t popped_bytes;   // How far SP rises on the way.
	bool saves_fp, pops_fp; // On the way.
	// It jumps through a register, and leaves the one for the sender's SP alone: an adapter has put its
	// caller's SP there already.
	bool passes_sender_sp;
	uint64_t loop_safepoint; // The poll that it ends at, or 0.
};

// How much of its frame the interpreter has at an instruction.
enum interpreter_phase {
	PHASE_IN_FRAME,
	PHASE_ENTERING,  // None yet.
	PHASE_FP_PUSHED, // Its next instruction sets FP.
	PHASE_LEAVING,
};

// What differs between the architectures.
struct jvm_machine_code {
	// Slots of an interpreted frame, in bytes below FP.
	uint64_t pool_cache_slot, bytecode_slot;
	// On entry, the interpreter has the method and its caller's SP in the first two. In a method, the
	// third is at the bytecode.
	unsigned method_register, sender_sp_register, bytecode_register;

	// Takes no conditional jump.
	struct code_path (*follow)(const struct blob *blob, const struct jvm *jvm, uint64_t address);
	// Whether a call ends at the address. `target` is 0 unless the code names it.
	bool (*ends_in_call)(const struct blob *blob, const struct jvm *jvm, uint64_t address,
			     uint64_t *target);
	// `address` lies in the codelet, a piece of the interpreter, whose code this is.
	enum interpreter_phase (*find_phase)(const struct blob *blob, const struct jvm *jvm,
					     struct elf_range code, bool is_method_entry, uint64_t address);
};

extern const struct jvm_machine_code jvm_x86_code, jvm_arm64_code;

static inline const struct jvm_machine_code *jvm_machine_code(const struct jvm *jvm)
{
	return jvm->architecture == ARCHITECTURE_ARM64 ? &jvm_arm64_code : &jvm_x86_code;
}
