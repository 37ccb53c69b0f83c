// Turns a managed frame's depth into rules, minding the functions that switch stacks.
#include "unwind/managed_frames.h"

#include "unwind/arch/arm64/managed_frames.h"
#include "unwind/arch/x86/reader.h"

static bool has_left_its_stack(const struct binary *binary, const struct managed_frame *frame,
			       uint64_t address, bool is_caller)
{
	struct rules rules;

	if (!frame->writes_sp || is_caller)
		return frame->writes_sp;
	if (!x86_has_set_frame_pointer(binary, frame->function_address, address) && frame->depth_bytes)
		return false;
	return !x86_follow_to_return(binary, address, false, &rules) || rules.cfa.base != REGISTER_SP;
}

enum cached_rule_kind managed_frame_rules(const struct binary *binary, const struct managed_frame *frame,
					  uint64_t address, bool is_caller, struct rules *rules)
{
	enum architecture architecture = binary_architecture(binary);
	bool is_32_bit = architecture_is_32_bit(architecture);
	int64_t word = word_bytes(architecture);

	if (frame->is_root)
		return CACHED_RULE_ROOT;
	if (architecture == ARCHITECTURE_ARM64)
		return arm64_managed_frame_rules(binary, frame, address, is_caller, rules);
	if (has_left_its_stack(binary, frame, address, is_caller)) {
		// 32-bit code links no frames, so nothing leads back to the stack that it left.
		if (!frame->depth_bytes || is_32_bit)
			return CACHED_RULE_SYSTEM_STACK;
		*rules = rules_for_frame_pointer(architecture);
		rules->flags |= RULE_SWITCHES_STACK;
		return CACHED_RULE_GENERAL;
	}
	*rules = rules_for_frame(REGISTER_SP, frame->depth_bytes + word, architecture);
	rules_forget_others(rules);
	if (frame->depth_bytes && !is_32_bit)
		rules->registers[REGISTER_FP] = (struct register_rule){
			.kind = is_caller ? REGISTER_RULE_AT_OFFSET : REGISTER_RULE_LINKED,
			.offset = -2 * word};
	if (frame->is_injected)
		rules->flags |= RULE_INTERRUPTS;
	return CACHED_RULE_GENERAL;
}
