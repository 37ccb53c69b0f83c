// How Go's runtime lays out frames, and where it switches stacks.
#include "unwind/go.h"

#include "base/number.h"
#include "unwind/arch/code.h"

static bool is_one_of(const struct go_frame *frame, const char *const *names, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (strcmp(frame->function, names[i]) == 0)
			return true;
	return false;
}

bool go_is_goroutine_exit(const struct go_frame *frame)
{
	return strcmp(frame->function, "runtime.goexit") == 0;
}

// After mcall and morestack the scheduler may give the goroutine to another thread, so its stack says
// nothing.
static bool is_root(const struct go_frame *frame)
{
	static const char *const names[] = {"runtime.goexit", "runtime.mstart", "runtime.rt0_go",
					    "runtime.mcall", "runtime.morestack"};

	return is_one_of(frame, names, COUNT_OF(names));
}

// A signal handler makes it look as if the interrupted instruction had called these.
static bool is_injected(const struct go_frame *frame)
{
	static const char *const names[] = {"runtime.asyncPreempt", "runtime.sigpanic0", "runtime.sigpanic"};

	return is_one_of(frame, names, COUNT_OF(names));
}

static bool has_left_its_stack(const struct binary *binary, const struct go_frame *frame, uint64_t address,
			       bool is_caller)
{
	struct rules rules;

	if (!frame->writes_sp || is_caller)
		return frame->writes_sp;
	if (!code_has_set_frame_pointer(binary, frame->function_address, address) && frame->depth_bytes)
		return false;
	return !code_follow_to_return(binary, address, false, &rules) || rules.cfa.base != REGISTER_SP;
}

enum step_kind go_rules(const struct binary *binary, const struct go_frame *frame, uint64_t address,
			bool is_caller, struct rules *rules)
{
	bool is_32_bit = binary_architecture(binary) == BINARY_NATIVE_32_BIT;
	int64_t word = word_bytes(is_32_bit);

	if (is_root(frame))
		return STEP_ROOT;
	if (has_left_its_stack(binary, frame, address, is_caller)) {
		// 32-bit Go links no frames, so nothing leads back to the goroutine.
		if (!frame->depth_bytes || is_32_bit)
			return STEP_SYSTEM_STACK;
		*rules = rules_for_frame_pointer(false);
		rules->flags |= RULE_SWITCHES_STACK;
		return STEP_GENERAL;
	}
	*rules = rules_for_frame(REGISTER_SP, frame->depth_bytes + word, is_32_bit);
	rules_forget_others(rules);
	if (frame->depth_bytes && !is_32_bit)
		rules->registers[REGISTER_FP] = (struct place){
			.kind = is_caller ? PLACE_AT_OFFSET : PLACE_LINKED, .offset = -2 * word};
	if (is_injected(frame))
		rules->flags |= RULE_INTERRUPTS;
	return STEP_GENERAL;
}
