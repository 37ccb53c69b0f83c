// When C calls back into Go, the goroutine's stack can grow and so move. The FP that the C code has saved
// then points into the old stack. But `asmcgocall` keeps how far below the goroutine's top its frame lies.
#include "unwind/arch/x86/system_stack.h"

#include "unwind/call_site.h"

enum {
	WORD = 8,
	SAVED_BYTES_MAX = 64, // The depth is among these, above SP. Its place differs between releases.
};

// The part of the goroutine's stack above the frames that the walk has passed there, or zeros.
static struct task_stack rest_of_task(const struct walker *walker)
{
	const struct stack_copy *copy = &walker->copy;
	const struct stack_piece *piece = &copy->pieces[copy->piece_count - 1]; // The task's is copied last.

	for (uint32_t i = walker->count; i--;)
		if (walker->frames[i].sp - piece->address < piece->size)
			return (struct task_stack){walker->frames[i].sp, piece->address + piece->size};
	return (struct task_stack){0};
}

bool x86_moved_stack_caller(struct walker *walker, struct rules *rules)
{
	const struct walk_frame *frame = walk_last_frame(walker);
	const struct rules *own = frame->cached_rule->rules;
	bool has_saved_fp = frame->cached_rule->kind != CACHED_RULE_SYSTEM_STACK; // In later releases.
	struct walk_frame caller;
	uint64_t depth;

	if (!frame->is_caller || walker->copy.piece_count < 2 ||
	    (has_saved_fp && !(own && own->flags & RULE_SWITCHES_STACK)))
		return false;
	struct task_stack rest = rest_of_task(walker);

	for (uint64_t slot = frame->sp; slot < frame->sp + SAVED_BYTES_MAX; slot += WORD) {
		if (!stack_copy_read(&walker->copy, slot, WORD, &depth) || depth >= rest.top - rest.saved_sp)
			continue;
		uint64_t return_slot = rest.top - depth + (has_saved_fp ? WORD : 0);

		if (!walk_read_caller(walker, return_slot, WORD, &caller) ||
		    !site_calls_function(&caller, frame))
			continue;
		*rules = rules_for_frame(REGISTER_SP, (int64_t)(return_slot + WORD - frame->sp),
					 ARCHITECTURE_X86_64);
		rules_forget_others(rules);
		rules->flags = RULE_SWITCHES_STACK;
		return true;
	}
	return false;
}
