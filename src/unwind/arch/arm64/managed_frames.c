// A frame has its return address at SP, and its caller's FP in the word below, to which its own FP points.
// Where the depth is 0, the return address is still in the link register.
#include "unwind/arch/arm64/managed_frames.h"

#include "binary/arch/arm64_code.h"
#include "model/arch/registers.h"

enum {
	WORD = 8,
	SWITCHER_BYTES_MAX = 4096, // The functions that switch stacks have less than 1,000.
};

// What a function that switches stacks has done with FP.
enum fp_state {
	FP_NOT_SET_YET,
	FP_AT_FRAME,
	FP_REPLACED,  // By that of the other stack.
	FP_RESTORED,  // An epilogue has begun, so SP is at the frame again.
	FRAME_POPPED, // The depth may not say so, as before the tail call in `systemstack`.
	FP_UNKNOWN,
};

static enum fp_state after_load(enum fp_state state, const struct arm64_access *load)
{
	int64_t offset;

	if (load->base == ARM64_SP && load->base_change)
		return arm64_accesses(load, ARM64_LINK, &offset) ? FRAME_POPPED : FP_UNKNOWN;
	if (!arm64_accesses(load, ARM64_FP, &offset))
		return state;
	return load->base != ARM64_SP ? FP_REPLACED : offset == -WORD ? FP_RESTORED : FP_UNKNOWN;
}

// These functions are short and written by hand. Each branch leads to code that has FP at the frame.
static enum fp_state find_fp_state(const struct binary *binary, uint64_t start, uint64_t address)
{
	enum fp_state state = FP_NOT_SET_YET;
	struct arm64_access access;
	uint32_t instruction;
	uint64_t target;
	int64_t offset;

	for (uint64_t at = start; at < address; at += ARM64_INSTRUCTION_BYTES) {
		if (at - start > SWITCHER_BYTES_MAX || !arm64_fetch(binary, at, &instruction))
			return FP_UNKNOWN;
		enum arm64_flow flow = arm64_flow_of(instruction, at, &target);

		if (state == FP_NOT_SET_YET) {
			if (arm64_derives(instruction, ARM64_FP, ARM64_SP, &offset))
				state = FP_AT_FRAME;
		} else if (flow == ARM64_RETURN || flow == ARM64_INDIRECT_JUMP) {
			state = FP_AT_FRAME;
		} else if (arm64_decode_access(instruction, &access) && access.is_load) {
			state = after_load(state, &access);
		}
	}
	return state;
}

// For a frame whose link, which is FP and the return address, begins `below` bytes under the CFA.
static void find_link(struct rules *rules, int64_t below, bool is_surely_saved)
{
	rules->registers[REGISTER_IP] = register_rule_at(WORD - below);
	rules->registers[REGISTER_FP] = (struct register_rule){
		.kind = is_surely_saved ? REGISTER_RULE_AT_OFFSET : REGISTER_RULE_LINKED, .offset = -below};
}

enum cached_rule_kind arm64_managed_frame_rules(const struct binary *binary,
						const struct managed_frame *frame, uint64_t address,
						bool is_caller, struct rules *rules)
{
	int64_t size = frame->depth_bytes + (frame->is_injected ? ARM64_INJECTED_BYTES : 0);
	enum fp_state fp = FP_NOT_SET_YET;

	// With SP lowered and the rest not yet changed, the interrupted code's caller would appear twice.
	if (frame->injects_across_calls || (frame->injects && !is_caller))
		return CACHED_RULE_CONTEXT_SWITCH;
	if (frame->writes_sp && address != frame->function_address) {
		fp = find_fp_state(binary, frame->function_address, address);
		if (!frame->depth_bytes && fp != FP_RESTORED && fp != FRAME_POPPED)
			fp = FP_UNKNOWN;
	}
	if (fp == FP_UNKNOWN || (frame->has_c_frame && frame->depth_bytes && !is_caller))
		return CACHED_RULE_SYSTEM_STACK;
	*rules = rules_for_frame(REGISTER_SP, fp == FRAME_POPPED ? 0 : size, ARCHITECTURE_ARM64);
	if (fp == FP_REPLACED)
		return CACHED_RULE_SYSTEM_STACK;
	rules_forget_others(rules);
	if (!frame->depth_bytes || fp == FRAME_POPPED)
		rules->registers[REGISTER_IP] = register_rule_in(REGISTER_LINK);
	else
		find_link(rules, frame->has_c_frame ? 2 * WORD : size + WORD, is_caller);
	if (fp == FP_AT_FRAME) {
		rules->cfa.base = REGISTER_FP;
		rules->cfa.offset = size + WORD;
		rules->flags |= RULE_SWITCHES_STACK;
	}
	if (frame->is_injected) {
		rules->registers[REGISTER_LINK] = register_rule_at(-ARM64_INJECTED_BYTES);
		rules->flags |= RULE_INTERRUPTS;
	}
	return CACHED_RULE_GENERAL;
}
