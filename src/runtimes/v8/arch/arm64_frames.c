// Steps over V8's arm64 frames. Code without a frame has its return address in the link register.
#include "base/number.h"
#include "runtimes/v8/arch/arm64_instructions.h"
#include "runtimes/v8/stepper.h"

enum { PROLOGUE_BYTES_MAX = 128 }; // Optimized code first checks that it is still valid.

static uint64_t link_register(const struct stepper *stepper)
{
	const struct registers *registers = stepper->frame->registers;

	return register_is_known(registers, REGISTER_LINK) ? registers->value[REGISTER_LINK] : 0;
}

// Only native code needs its exact SP. V8's own goes by FP.
static void return_without_frame(const struct stepper *stepper, uint64_t ip, struct v8_exit exit)
{
	bool is_sp_exact = exit.knows_sp && exit.rise >= 0 &&
			   (exit.kind == V8_EXIT_RETURNS || exit.kind == V8_EXIT_RESTORES_LINK);
	bool is_mapped = address_space_find(stepper->frame->space, ip);
	struct place caller = is_mapped ? locate(stepper, ip, true) : (struct place){0};
	// These set the link register and jump.
	bool is_resumer = caller.builtin && caller.builtin->role == V8_BUILTIN_RESUMER;

	if (!is_mapped || !(is_resumer || v8_arm64_follows_call(stepper->heap, ip)) ||
	    (!caller.builtin && !caller.site && !is_sp_exact)) {
		cut(stepper, caller.site && !caller.site->code.holder ? WALK_JIT_GONE : WALK_JIT_UNSETTLED);
		return;
	}
	int64_t rise = is_sp_exact ? exit.rise : 0;

	// DirectCEntry keeps the link register in a slot of its caller's.
	if (exit.kind == V8_EXIT_RESTORES_LINK)
		rise = MAX(rise, exit.link_slot + V8_WORD);
	go_to_caller(stepper, ip, stepper->sp + (uint64_t)rise, stepper->fp);
	register_set(&stepper->step->caller, V8_ARM64_CLOSURE_REGISTER, passed_closure(stepper));
}

// False where the code has a frame, or may have.
static bool step_outside_frame(const struct stepper *stepper, struct v8_exit exit)
{
	if (exit.kind == V8_EXIT_RESTORES_LINK)
		return_without_frame(
			stepper,
			exit.knows_sp ? stack_word(stepper, stepper->sp + (uint64_t)exit.link_slot) : 0,
			exit);
	else if (exit.kind < V8_EXIT_MAKES_FRAME)
		return false;
	else if (link_register(stepper))
		return_without_frame(stepper, link_register(stepper), exit);
	else
		cut(stepper, WALK_LOST_REGISTER);
	return true;
}

static struct v8_exit find_exit(const struct stepper *stepper)
{
	return v8_arm64_find_exit(stepper->heap, stepper->ip, stepper->frame->is_caller);
}

static void leave_native_frame(const struct stepper *stepper, uint64_t start)
{
	struct v8_native_frame frame;

	if ((stepper->frame->is_caller || !v8_arm64_is_return(stepper->heap, stepper->ip)) &&
	    v8_arm64_find_native_frame(stepper->heap, start, stepper->ip, &frame)) {
		stepper->step->is_linked = !frame.fp_slot;
		go_to_caller(stepper, stack_word(stepper, stepper->fp + (uint64_t)frame.link_slot),
			     stepper->fp + (uint64_t)frame.end,
			     stack_word(stepper, stepper->fp + (uint64_t)frame.fp_slot));
	} else {
		cut(stepper, WALK_JIT_UNSETTLED);
	}
}

static bool is_before_frame(const struct stepper *stepper, const struct v8_code *code)
{
	uint8_t bytes[PROLOGUE_BYTES_MAX];

	if (stepper->ip - code->start >= sizeof(bytes))
		return false;
	v8_read(stepper->heap, code->start, bytes, sizeof(bytes));
	size_t prologue = v8_arm64_find_prologue(bytes, sizeof(bytes));

	return prologue < sizeof(bytes) && stepper->ip - code->start <= prologue;
}

// A compiled function keeps its frame when it jumps to a builtin, so only its prologue and a return count.
static struct v8_exit find_compiled_exit(const struct stepper *stepper, const struct v8_code *code)
{
	if (stepper->frame->is_caller)
		return (struct v8_exit){.kind = V8_EXIT_CALLS};
	struct v8_exit exit = find_exit(stepper);

	if (code->kind == V8_CODE_OTHER || code->kind == V8_CODE_TRAMPOLINE || exit.kind == V8_EXIT_RETURNS)
		return exit;
	return (struct v8_exit){.kind = is_before_frame(stepper, code) ? V8_EXIT_MAKES_FRAME : V8_EXIT_CALLS};
}

static void step_jit_code(const struct stepper *stepper, struct v8_site *site)
{
	const struct v8_code *code = &site->code;

	if (code->kind == V8_CODE_REGEXP) {
		leave_native_frame(stepper, code->start);
		return;
	}
	bool has_frame = !step_outside_frame(stepper, find_compiled_exit(stepper, code));
	bool is_unoptimized = code->kind == V8_CODE_BASELINE || code->kind == V8_CODE_TRAMPOLINE;

	if (is_unoptimized && has_frame)
		leave_unoptimized(stepper, code);
	else if (has_frame)
		leave_frame(stepper);
	if (code->kind == V8_CODE_OPTIMIZED)
		name_optimized(stepper, site,
			       (has_frame ? read_slots(stepper).closure : 0) ?: passed_closure(stepper));
	else if (code->kind == V8_CODE_BASELINE && !stepper->step->id.code)
		name_entered(stepper, code);
}

// Whether the frame at FP is a JavaScript function's, and so no builtin's.
static bool is_others_frame(const struct stepper *stepper)
{
	return is_function_frame(stepper) && read_slots(stepper).closure &&
	       !v8_is_builtin(stepper->heap, frame_function(stepper));
}

static void step_builtin(const struct stepper *stepper, struct place place)
{
	enum v8_builtin_role role = place.builtin->role;
	bool is_caller = stepper->frame->is_caller;
	struct v8_exit exit = is_caller && role != V8_BUILTIN_PLAIN ? (struct v8_exit){.kind = V8_EXIT_CALLS}
								    : find_exit(stepper);

	if (role == V8_BUILTIN_RESUMER && exit.kind != V8_EXIT_RETURNS && is_function_frame(stepper))
		leave_resumed(stepper);
	else if (role == V8_BUILTIN_DEOPTIMIZER || exit.kind == V8_EXIT_UNCLEAR ||
		 (role == V8_BUILTIN_PLAIN && !is_caller && exit.kind == V8_EXIT_CALLS &&
		  is_others_frame(stepper)))
		cut(stepper, WALK_JIT_UNSETTLED);
	else if (step_outside_frame(stepper, exit))
		return;
	else if (role == V8_BUILTIN_ENTRY)
		leave_native_frame(stepper, stepper->ip - (place.offset - place.builtin->offset));
	else if (role == V8_BUILTIN_INTERPRETER && is_function_frame(stepper))
		leave_unoptimized(stepper, NULL);
	else
		leave_frame(stepper);
}

static bool is_still_code(const struct stepper *stepper)
{
	uint32_t instruction;

	return v8_read(stepper->heap, stepper->ip, &instruction, sizeof(instruction)) && instruction;
}

const struct v8_frame_steps v8_arm64_steps = {
	.is_still_code = is_still_code,
	.step_builtin = step_builtin,
	.step_jit_code = step_jit_code,
};
