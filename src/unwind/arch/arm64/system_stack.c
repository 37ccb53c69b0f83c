// `asmcgocall`, and `systemstack` in older releases, leave their frame on the goroutine's stack and replace
// both SP and FP. Only the SP that the runtime has saved leads back.
#include "unwind/arch/arm64/system_stack.h"

#include "unwind/call_site.h"

enum {
	WORD = 8,
	DEPTH_SLOT = 8, // Above SP, `asmcgocall` keeps how far below the goroutine's top its frame lies.
};

static bool has_been_on(const struct walker *walker, struct task_stack task)
{
	for (uint32_t i = 0; i < walker->count; i++)
		if (walker->frames[i].sp >= task.saved_sp && walker->frames[i].sp < task.top)
			return true;
	return false;
}

// Where the last frame should begin, or 0.
static uint64_t find_left_frame(struct walker *walker)
{
	const struct walk_frame *frame = walk_last_frame(walker);
	struct task_stack task = walker->stack->suspended_task;
	uint64_t depth;

	// The function's last instructions are back on the goroutine's stack.
	if (!task.saved_sp)
		return frame->is_caller ? 0 : frame->sp;
	if (!has_been_on(walker, task))
		return task.saved_sp;
	// C has called back into Go, which has left its stack again. The saved SP is of that later switch.
	return stack_copy_read(&walker->copy, frame->sp + DEPTH_SLOT, WORD, &depth) &&
			       depth < task.top - task.saved_sp
		       ? task.top - depth
		       : 0;
}

bool arm64_system_stack_caller(struct walker *walker, struct rules *rules)
{
	const struct walk_frame *frame = walk_last_frame(walker);
	int64_t size = (int64_t)frame->cached_rule->cfa_words * WORD;
	uint64_t start = size ? find_left_frame(walker) : 0;
	struct walk_frame caller;

	if (!start || !walk_read_caller(walker, start, WORD, &caller) || !site_calls_function(&caller, frame))
		return false;
	*rules = rules_for_frame(REGISTER_SP, (int64_t)(start - frame->sp) + size, ARCHITECTURE_ARM64);
	rules_forget_others(rules);
	rules->registers[REGISTER_IP] = register_rule_at(-size);
	rules->registers[REGISTER_FP] = register_rule_at(-size - WORD);
	rules->flags = RULE_SWITCHES_STACK;
	return true;
}
