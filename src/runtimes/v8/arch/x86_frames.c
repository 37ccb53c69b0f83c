// Tells whether V8's x86-64 code has a frame, and where its return address is if not.
#include "base/number.h"
#include "runtimes/v8/arch/x86_instructions.h"
#include "runtimes/v8/stepper.h"

enum {
	PROLOGUE_BYTES_MAX = 128, // Optimized code first checks that it is still valid, and still the best.
	PUSHED_WORDS_MAX = 32,    // Builtins without a frame push some registers, or a call's arguments.
};

static bool is_return_address(const struct stepper *stepper, uint64_t address, uint64_t *target)
{
	uint8_t before[V8_CALL_BYTES_MAX];

	return address_space_find(stepper->frame->space, address) &&
	       v8_read(stepper->heap, address - sizeof(before), before, sizeof(before)) &&
	       v8_ends_with_call(before, address, target);
}

// For code without a frame, whose return address is this many words above SP.
static void return_through(const struct stepper *stepper, uint64_t words)
{
	uint64_t slot = stepper->sp + words * V8_WORD;

	go_to_caller(stepper, stack_word(stepper, slot), slot + V8_WORD, stepper->fp);
	register_set(&stepper->step->caller, V8_CLOSURE_REGISTER, passed_closure(stepper));
}

// A caller's SP must be above its callee's. Here it is not, so it gets one byte: slots stay above it.
static void return_to(const struct stepper *stepper, uint64_t ip)
{
	go_to_caller(stepper, ip, stepper->sp + 1, stepper->fp);
}

static bool has_return_address_on_top(const struct stepper *stepper)
{
	uint64_t target;

	return is_return_address(stepper, stack_word(stepper, stepper->sp), &target);
}

// False unless the interrupted instruction is in a prologue or an epilogue.
static bool step_outside_frame(const struct stepper *stepper)
{
	const struct registers *registers = stepper->frame->registers;
	uint8_t code[V8_EPILOGUE_BYTES_MAX];
	struct v8_return_place place;

	if (stepper->frame->is_caller)
		return false;
	v8_read(stepper->heap, stepper->ip, code, sizeof(code));
	if (!v8_find_return_place(code, &place))
		return false;
	if (!place.is_in_register)
		return_through(stepper, place.number);
	else if (register_is_known(registers, place.number))
		return_to(stepper, registers->value[place.number]);
	else
		cut(stepper, WALK_LOST_REGISTER);
	return true;
}

// Unoptimized frames have no stale slots, so a return address on top means that the frame is not made yet.
static void step_unoptimized(const struct stepper *stepper, const struct v8_code *code)
{
	if (step_outside_frame(stepper))
		return;
	if (has_return_address_on_top(stepper)) {
		if (code)
			name_entered(stepper, code);
		return_through(stepper, 0);
		return;
	}
	leave_unoptimized(stepper, code);
}

static bool is_before_prologue(const struct stepper *stepper, const struct v8_code *code)
{
	uint8_t bytes[PROLOGUE_BYTES_MAX];

	if (stepper->frame->is_caller || stepper->ip - code->start >= sizeof(bytes))
		return false;
	v8_read(stepper->heap, code->start, bytes, sizeof(bytes));
	size_t prologue = v8_find_prologue(bytes, sizeof(bytes));

	return prologue < sizeof(bytes) && stepper->ip - code->start <= prologue;
}

static void step_jit_code(const struct stepper *stepper, struct v8_site *site)
{
	enum v8_code_kind kind = site->code.kind;

	if (kind == V8_CODE_BASELINE || kind == V8_CODE_TRAMPOLINE) {
		step_unoptimized(stepper, &site->code);
		return;
	}
	bool is_entering = kind != V8_CODE_OTHER && is_before_prologue(stepper, &site->code);

	if (kind == V8_CODE_OPTIMIZED)
		name_optimized(stepper, site,
			       (is_entering ? 0 : read_slots(stepper).closure) ?: passed_closure(stepper));
	if (is_entering)
		return_through(stepper, 0);
	else if (!step_outside_frame(stepper))
		leave_frame(stepper);
}

// Whether the address can be where the JavaScript function of the frame at FP goes on.
static bool returns_to_frame(const struct stepper *stepper, uint64_t address)
{
	uint64_t target;

	if (!is_return_address(stepper, address, &target))
		return false;
	struct place place = locate(stepper, address, true);
	v8_object shared = frame_function(stepper);

	if (place.site && place.site->code.kind == V8_CODE_OPTIMIZED)
		return place.site->code.shared == shared;
	if (place.site
		    ? place.site->code.kind != V8_CODE_BASELINE && place.site->code.kind != V8_CODE_TRAMPOLINE
		    : !place.builtin || place.builtin->role != V8_BUILTIN_INTERPRETER)
		return false;
	return shared && v8_bytecode_of_shared(stepper->heap, shared) == read_slots(stepper).bytecode;
}

// A builtin that runs in its caller's frame has taken its return address off the stack, or pushed more.
static void search_return_address(const struct stepper *stepper)
{
	const struct registers *registers = stepper->frame->registers;

	for (unsigned number = 0; number < REGISTER_IP; number++)
		if (register_is_known(registers, number) &&
		    returns_to_frame(stepper, registers->value[number])) {
			return_to(stepper, registers->value[number]);
			return;
		}
	for (uint64_t words = 1; words < PUSHED_WORDS_MAX && stepper->sp + words * V8_WORD < stepper->fp;
	     words++)
		if (returns_to_frame(stepper, stack_word(stepper, stepper->sp + words * V8_WORD))) {
			return_through(stepper, words);
			return;
		}
	cut(stepper, WALK_JIT_UNSETTLED);
}

static void step_interrupted_builtin(const struct stepper *stepper, struct place place)
{
	uint64_t start = stepper->ip - (place.offset - place.builtin->offset), target = 0;
	bool is_on_top = is_return_address(stepper, stack_word(stepper, stepper->sp), &target);
	bool is_before_frame = place.offset < place.builtin->frame_offset;

	// The frame at FP is half made, or a builtin's: this one's, or its caller's.
	if (!is_function_frame(stepper) || !read_slots(stepper).closure ||
	    (!is_before_frame && v8_is_builtin(stepper->heap, frame_function(stepper)))) {
		if (is_on_top && (is_before_frame || target == start))
			return_through(stepper, 0);
		else if (is_before_frame)
			cut(stepper, WALK_JIT_UNSETTLED);
		else
			leave_frame(stepper);
	} else if (is_on_top) {
		return_through(stepper, 0);
	} else {
		search_return_address(stepper);
	}
}

static void step_builtin(const struct stepper *stepper, struct place place)
{
	enum v8_builtin_role role = place.builtin->role;
	bool is_caller = stepper->frame->is_caller;

	if (role == V8_BUILTIN_DEOPTIMIZER) {
		cut(stepper, WALK_JIT_UNSETTLED);
	} else if (role == V8_BUILTIN_INTERPRETER && (is_function_frame(stepper) || !is_caller)) {
		step_unoptimized(stepper, NULL);
	} else if (step_outside_frame(stepper)) {
		return;
	} else if (role == V8_BUILTIN_RESUMER && is_function_frame(stepper)) {
		leave_resumed(stepper);
	} else if (role == V8_BUILTIN_FRAME_MAKER && !is_caller && has_return_address_on_top(stepper)) {
		return_through(stepper, 0);
	} else if (is_caller || role == V8_BUILTIN_FRAME_MAKER) {
		leave_frame(stepper);
	} else {
		step_interrupted_builtin(stepper, place);
	}
}

// From Node.js 24, V8 overwrites code that it has invalidated with traps.
static bool is_still_code(const struct stepper *stepper)
{
	uint8_t first;

	return v8_read(stepper->heap, stepper->ip, &first, 1) && first != V8_TRAP;
}

const struct v8_frame_steps v8_x86_steps = {
	.is_still_code = is_still_code,
	.step_builtin = step_builtin,
	.step_jit_code = step_jit_code,
};
