// Asks the reader about a frame, and checks its answer as any rule's is checked.
#include "unwind/jit_frames.h"

static struct jit_step ask_reader(struct walker *walker, struct walk_frame *frame,
				  const struct registers *registers)
{
	struct jit_step step = {.kind = JIT_STEP_CUT, .end = WALK_NO_RULE};

	walker->copy.has_failed = false;
	walker->reader->operations->step(walker->reader,
					 &(struct jit_frame){registers, &walker->copy, frame->is_caller,
							     walker->time_ns, walker->space},
					 &step);
	frame->jit_id = step.id;
	return step;
}

static void give_native_rule(struct walker *walker, struct walk_frame *frame)
{
	struct jit_reader *reader = TAKE(walker->reader);
	struct jit_frame_id id = frame->jit_id;

	walk_locate(walker, frame->ip, frame->is_caller, frame);
	frame->jit_id = id;
	walker->reader = reader;
}

enum jit_step_kind jit_frames_step(struct walker *walker, struct registers *registers, enum walk_end *end)
{
	struct walk_frame *frame = &walker->frames[walker->count - 1];
	struct jit_step step = ask_reader(walker, frame, registers);

	if (step.kind == JIT_STEP_NATIVE) {
		give_native_rule(walker, frame);
		return JIT_STEP_NATIVE;
	}
	frame->cached_rule = &walker->reader_rules[step.is_linked];
	*end = step.kind == JIT_STEP_CUT ? step.end : WALK_NO_RULE;
	if (step.kind == JIT_STEP_CUT && step.was_misled)
		for (walker->count = 1; walk_last_frame(walker)->cached_rule->kind != CACHED_RULE_JIT_READER;)
			walker->count++;
	if (step.kind == JIT_STEP_CUT)
		return JIT_STEP_CUT;
	if (walker->count >= USER_DEPTH_MAX) {
		*end = WALK_DEPTH_LIMIT;
		return JIT_STEP_CUT;
	}
	// Only an interrupted frame can have its return address in the link register, and so take no stack.
	bool may_be_empty = has_link_register(registers->architecture) && !frame->is_caller;

	step.caller.architecture = registers->architecture;
	if (step.caller.value[REGISTER_SP] + may_be_empty <= frame->sp ||
	    !walk_enter(walker, &step.caller, true))
		return JIT_STEP_CUT;
	*registers = step.caller;
	return JIT_STEP_CALLER;
}

void jit_frames_name_entry(struct walker *walker, struct walk_frame *frame)
{
	struct registers registers = {.architecture = ARCHITECTURE_NATIVE};

	register_set(&registers, REGISTER_IP, frame->ip);
	ask_reader(walker, frame, &registers);
	give_native_rule(walker, frame);
}
