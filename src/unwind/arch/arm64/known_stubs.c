// Recognises signal trampolines and the starts of processes and threads by their instructions.
#include "unwind/arch/arm64/decode.h"
#include "unwind/arch/arm64/reader.h"

enum {
	STEP = ARM64_INSTRUCTION_BYTES,
	START_BYTES_MAX = 128, // glibc's dynamic linker has the longest, with 72.
	// From loading clone's number to the system call, and from there until the child has parted.
	CLONE_PRELUDE_INSTRUCTIONS = 6,
	CLONE_POSTLUDE_INSTRUCTIONS = 4,
	// From SP, once a handler has returned, to the saved x0: a siginfo, the start of a ucontext, and the
	// address of the fault. x1 to x30, SP and PC follow.
	SIGNAL_REGISTERS_OFFSET = 128 + 176 + 8,

	CALL_EXIT = 93,
	CALL_SIGNAL_RETURN = 139,
	CALL_CLONE = 220,
	CALL_CLONE3 = 435,

	MOVE_SP_TO_X1 = 0x910003e1,
	MOVE_X19_TO_X0 = 0xaa1303e0,
};

// mov xN, #constant, or the same of wN.
static bool sets(uint32_t instruction, unsigned number, uint32_t constant)
{
	return (instruction & 0x7fffffff) == (0x52800000 | constant << 5 | number);
}

static bool makes_call(const struct binary *binary, uint64_t address, uint32_t call)
{
	return sets(arm64_at(binary, address), 8, call) && arm64_at(binary, address + STEP) == ARM64_SVC;
}

static enum arm64_flow flow_at(const struct binary *binary, uint64_t address)
{
	uint64_t target;

	return arm64_flow_of(arm64_at(binary, address), address, &target);
}

// The vDSO's table for this code would lead to the frame record beside the signal frame, and so lose the
// interrupted function.
bool arm64_is_signal_return(const struct binary *binary, uint64_t address, struct rules *rules)
{
	// At its start, or at the system call. The next instruction may be another function's.
	for (uint64_t back = 0; back <= 1; back++) {
		if (!makes_call(binary, address - back * STEP, CALL_SIGNAL_RETURN))
			continue;
		*rules = rules_for_frame(REGISTER_SP, SIGNAL_REGISTERS_OFFSET, ARCHITECTURE_ARM64);
		for (unsigned number = 0; number <= ARM64_PC; number++)
			rules->registers[arm64_register(number)] =
				register_rule_at((int64_t)(number * sizeof(uint64_t)));
		rules->flags = RULE_INTERRUPTS | RULE_SWITCHES_STACK;
		return true;
	}
	return false;
}

// Linkers give libraries an entry address too. A true one clears FP, so that the chain of frames ends there.
bool arm64_is_process_start(const struct binary *binary, uint64_t address)
{
	uint64_t entry = binary_entry_address(binary);

	if (!entry || address - entry >= START_BYTES_MAX ||
	    !sets(arm64_at(binary, entry + (arm64_is_hint(arm64_at(binary, entry)) ? STEP : 0)), ARM64_FP, 0))
		return false;
	for (uint64_t next = entry; next + STEP <= address; next += STEP) {
		enum arm64_flow flow = flow_at(binary, next);

		// glibc's _start ends in two calls, of which the second is of abort().
		if ((flow != ARM64_GOES_ON && flow != ARM64_CALL) ||
		    (flow == ARM64_CALL && flow_at(binary, next - STEP) == ARM64_CALL))
			return false;
	}
	return true;
}

bool arm64_is_thread_start(const struct binary *binary, uint64_t address)
{
	return makes_call(binary, address, CALL_EXIT) &&
	       flow_at(binary, address - STEP) == ARM64_INDIRECT_CALL;
}

// A landing pad, then mov x0, x19; cbnz x0, setcontext; b exit
bool arm64_is_context_start(const struct binary *binary, uint64_t address)
{
	address += arm64_is_hint(arm64_at(binary, address)) ? STEP : 0;
	return arm64_at(binary, address) == MOVE_X19_TO_X0 &&
	       (arm64_at(binary, address + STEP) & 0xff00001f) == 0xb5000000 &&
	       flow_at(binary, address + 2 * (uint64_t)STEP) == ARM64_JUMP;
}

// A function that makes a call without saving its return address can never return.
bool arm64_is_dead_end(const struct binary *binary, uint64_t address)
{
	return flow_at(binary, address - STEP) == ARM64_RETURN && sets(arm64_at(binary, address), 0, 0) &&
	       flow_at(binary, address + STEP) == ARM64_CALL;
}

static bool is_clone(const struct binary *binary, uint64_t call)
{
	bool has_number = false;

	for (uint64_t back = 1; back <= CLONE_PRELUDE_INSTRUCTIONS; back++) {
		uint32_t instruction = arm64_at(binary, call - back * STEP);

		if (instruction == MOVE_SP_TO_X1) // vfork's child stays on its parent's stack.
			return false;
		has_number |= sets(instruction, 8, CALL_CLONE) || sets(instruction, 8, CALL_CLONE3);
	}
	return has_number;
}

bool arm64_is_after_clone(const struct binary *binary, uint64_t address)
{
	for (uint64_t back = 1; back <= CLONE_POSTLUDE_INSTRUCTIONS; back++)
		if (arm64_at(binary, address - back * STEP) == ARM64_SVC)
			return is_clone(binary, address - back * STEP);
	return false;
}

bool arm64_is_clone_child(const struct registers *registers)
{
	unsigned result = arm64_register(0), stack = arm64_register(1);
	// fork() passes no new stack, so its child has its parent's callers.
	bool keeps_stack = register_is_known(registers, stack) && registers->value[stack] == 0;

	return register_is_known(registers, result) && registers->value[result] == 0 && !keeps_stack;
}
