// Finds the instructions at which a function's own frame is no longer whole.
#include "unwind/arch/arm64/decode.h"
#include "unwind/arch/arm64/reader.h"

enum {
	STEP = ARM64_INSTRUCTION_BYTES,
	LANDING_INSTRUCTIONS_MAX = 64, // GCC 12's libgcc has 20 after the call that overwrites the frame.
	SWITCH_BYTES_MAX = 1024,       // Such code only saves and loads each register once.
	AFTER_SWITCH_BYTES_MAX = 128,  // From the load of SP to the jump. Boost.Context has 60.
};

// The ABI hands the exception to its handler in x0 to x3, so such a function saves these four and no other
// scratch register.
bool arm64_rules_are_of_throw(const struct rules *rules)
{
	for (unsigned number = 0; number < 4; number++)
		if (rules->registers[arm64_register(number)].kind != REGISTER_RULE_AT_OFFSET)
			return false;
	return rules->registers[arm64_register(4)].kind == REGISTER_RULE_SAME;
}

// After its epilogue, a throw adds the distance to the handler's frame to SP, and leaves.
static bool enters_handler(const struct binary *binary, uint64_t address)
{
	uint64_t target;
	enum arm64_flow next = arm64_flow_of(arm64_at(binary, address + STEP), address + STEP, &target);
	unsigned number;
	int sign;

	return arm64_moves_sp_by_register(arm64_at(binary, address), &number, &sign) && sign > 0 &&
	       (next == ARM64_RETURN || next == ARM64_INDIRECT_JUMP);
}

// The search for a handler can fail, and the function then returns or aborts. It overwrites its frame only
// after that last choice, so from there on the code runs straight to the handler.
bool arm64_throw_is_landing(const struct binary *binary, struct address_range function, uint64_t address)
{
	for (int i = 0; i < LANDING_INSTRUCTIONS_MAX && is_inside(function, address); i++) {
		uint64_t target;
		enum arm64_flow flow = arm64_flow_of(arm64_at(binary, address), address, &target);

		// From GCC 14, the epilogue that both outcomes share ends in a choice between them.
		if (enters_handler(binary, address) ||
		    (flow == ARM64_BRANCH &&
		     (enters_handler(binary, address + STEP) || enters_handler(binary, target))))
			return true;
		if (flow != ARM64_GOES_ON && flow != ARM64_CALL && flow != ARM64_JUMP)
			return false;
		address = flow == ARM64_JUMP ? target : address + STEP;
	}
	return false;
}

// An ordinary epilogue only adds to SP, or takes it from FP.
static bool loads_foreign_sp(uint32_t instruction)
{
	int64_t constant;

	return arm64_adds_constant(instruction, &constant) && arm64_destination(instruction) == ARM64_SP &&
	       arm64_source(instruction) != ARM64_SP && arm64_source(instruction) != ARM64_FP;
}

bool arm64_context_is_being_loaded(const struct binary *binary, struct address_range function,
				   uint64_t address)
{
	bool has_begun = false;

	if (enters_handler(binary, address) || enters_handler(binary, address - STEP))
		return true;
	if (function.end - function.start > SWITCH_BYTES_MAX)
		return false;
	// Such code runs straight through, apart from exits on errors.
	for (uint64_t next = function.start, target;
	     is_inside(function, next) && (has_begun || next < address); next += STEP) {
		uint32_t instruction = arm64_at(binary, next);

		if (loads_foreign_sp(instruction))
			return true;
		// A function that moves SP itself has a frame, and may restore SP from anywhere on its way
		// out.
		if (arm64_flow_of(instruction, next, &target) == ARM64_RETURN ||
		    arm64_may_write(instruction, ARM64_SP))
			break;
		has_begun |=
			arm64_may_write(instruction, ARM64_FP) || arm64_may_write(instruction, ARM64_LINK);
	}
	return false;
}

bool arm64_context_is_switched_at(const struct binary *binary, uint64_t address)
{
	uint64_t end = address, target;

	while (arm64_flow_of(arm64_at(binary, end), end, &target) == ARM64_GOES_ON)
		if ((end += STEP) - address > AFTER_SWITCH_BYTES_MAX)
			return false;
	uint32_t last = arm64_at(binary, end);
	enum arm64_flow flow = arm64_flow_of(last, end, &target);

	if (flow != ARM64_INDIRECT_JUMP && (flow != ARM64_RETURN || arm64_source(last) >= ARM64_LINK))
		return false;
	for (uint64_t earlier = end - STEP; end - earlier <= AFTER_SWITCH_BYTES_MAX; earlier -= STEP) {
		if (loads_foreign_sp(arm64_at(binary, earlier)))
			return true;
		if (arm64_flow_of(arm64_at(binary, earlier), earlier, &target) != ARM64_GOES_ON)
			break;
	}
	return false;
}
