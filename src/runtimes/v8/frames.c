// V8 links all its frames through FP. What takes care is to tell whether the innermost code has a frame.
#include "runtimes/v8/frames.h"

#include "base/number.h"
#include "runtimes/v8/arch/instructions.h"

// Below FP, as V8's frame-constants.h has them.
enum {
	SLOT_CONTEXT_OR_TYPE =
		8, // A JavaScript function's frame has a pointer here, and any other a small number.
	SLOT_CLOSURE = 16,
	SLOT_BYTECODE = 32,
	SLOT_FEEDBACK = 48,
	SLOT_FEEDBACK_BEFORE_12 = 40, // Only in baseline frames.
};

enum {
	PROLOGUE_BYTES_MAX = 128, // Optimized code first checks that it is still valid, and still the best.
	PUSHED_WORDS_MAX = 32,    // Builtins without a frame push some registers, or a call's arguments.
};

#define UNKNOWN_LABEL "[unknown JavaScript]"

// One call of v8_step().
struct stepper {
	struct v8_reader *reader;
	struct v8_heap *heap;
	const struct jit_frame *frame;
	struct jit_step *step;
	uint64_t ip, sp, fp;
};

// What lies at an address.
struct place {
	const struct v8_builtin *builtin;
	uint32_t offset;      // In the builtins' block.
	struct v8_site *site; // For other code outside files.
	bool is_in_file;
};

static uint64_t stack_word(const struct stepper *stepper, uint64_t address)
{
	uint64_t word;

	return address >= stepper->sp && stack_copy_read(stepper->frame->copy, address, sizeof(word), &word)
		       ? word
		       : 0;
}

static struct v8_frame_slots read_slots(const struct stepper *stepper)
{
	uint64_t feedback = stepper->heap->layout.major < 12 ? SLOT_FEEDBACK_BEFORE_12 : SLOT_FEEDBACK;

	return (struct v8_frame_slots){stack_word(stepper, stepper->fp - SLOT_CLOSURE),
				       stack_word(stepper, stepper->fp - SLOT_BYTECODE),
				       stack_word(stepper, stepper->fp - feedback)};
}

// Where a function has its closure until its frame is made.
static v8_object passed_closure(const struct stepper *stepper)
{
	const struct registers *registers = stepper->frame->registers;

	return register_is_known(registers, V8_CLOSURE_REGISTER) ? registers->value[V8_CLOSURE_REGISTER] : 0;
}

static bool is_function_frame(const struct stepper *stepper)
{
	return v8_is_object(stack_word(stepper, stepper->fp - SLOT_CONTEXT_OR_TYPE));
}

static v8_object frame_function(const struct stepper *stepper)
{
	return v8_shared_of_closure(stepper->heap, read_slots(stepper).closure);
}

// The deoptimizer makes frames that return to the first byte of a builtin. So that is looked up as it is.
static struct place locate(const struct stepper *stepper, uint64_t ip, bool is_caller)
{
	struct v8_reader *reader = stepper->reader;
	const struct mapping *mapping = address_space_find(stepper->frame->space, ip);
	struct place place = {.is_in_file = mapping && mapping->binary};

	if (v8_builtins_hold(&reader->builtins, stepper->heap, ip, &place.offset))
		place.builtin = v8_builtin_at(&reader->builtins, place.offset);
	else if (!place.is_in_file)
		place.site = v8_site_at(&reader->identities, stepper->heap, ip - is_caller);
	return place;
}

static bool is_return_address(const struct stepper *stepper, uint64_t address, uint64_t *target)
{
	uint8_t before[V8_CALL_BYTES_MAX];

	return address_space_find(stepper->frame->space, address) &&
	       v8_read(stepper->heap, address - sizeof(before), before, sizeof(before)) &&
	       v8_ends_with_call(before, address, target);
}

static void set_name(const struct stepper *stepper, const struct v8_name *name)
{
	stepper->step->id.code = name ? name->id : 0;
	// Labels have no line.
	stepper->reader->identities.has_named_callee |= name && name->location.line;
}

static void set_label(const struct stepper *stepper, const char *label)
{
	set_name(stepper, v8_intern_name(&stepper->reader->identities.functions,
					 (struct location){.function = label}, NULL));
}

static void cut(const struct stepper *stepper, enum walk_end end)
{
	stepper->step->kind = JIT_STEP_CUT;
	stepper->step->end = end;
}

static void go_to_caller(const struct stepper *stepper, uint64_t ip, uint64_t sp, uint64_t fp)
{
	stepper->step->kind = JIT_STEP_CALLER;
	register_set(&stepper->step->caller, REGISTER_IP, ip);
	register_set(&stepper->step->caller, REGISTER_SP, sp);
	register_set(&stepper->step->caller, REGISTER_FP, fp);
}

static void leave_frame(const struct stepper *stepper)
{
	uint64_t ip = stack_word(stepper, stepper->fp + V8_WORD);

	stepper->step->is_linked = true;
	if (ip)
		go_to_caller(stepper, ip, stepper->fp + UINT64_C(2) * V8_WORD,
			     stack_word(stepper, stepper->fp));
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

static const struct v8_name *identify_unoptimized(const struct stepper *stepper)
{
	return v8_identify_unoptimized(&stepper->reader->identities, stepper->heap, read_slots(stepper));
}

// Unoptimized frames have no stale slots, so a return address on top means that the frame is not made yet.
// `code` is NULL for the interpreter's own entry, where a frame without a name would pass for a builtin.
static void step_unoptimized(const struct stepper *stepper, const struct v8_code *code)
{
	if (step_outside_frame(stepper))
		return;
	if (has_return_address_on_top(stepper)) {
		if (code)
			set_name(stepper,
				 v8_identify_unoptimized(
					 &stepper->reader->identities, stepper->heap,
					 (struct v8_frame_slots){passed_closure(stepper), code->data, 0}));
		return_through(stepper, 0);
		return;
	}
	set_name(stepper, identify_unoptimized(stepper));
	if (stepper->step->id.code || code || !read_slots(stepper).bytecode)
		leave_frame(stepper);
	else
		cut(stepper, WALK_JIT_GONE);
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

static void name_optimized(const struct stepper *stepper, struct v8_site *site, v8_object closure)
{
	set_name(stepper, v8_identify_optimized(&stepper->reader->identities, stepper->heap, site, closure,
						stepper->ip, stepper->frame->is_caller));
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
	else if (kind == V8_CODE_REGEXP)
		set_label(stepper, "[regular expression]");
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

static void name_builtin(const struct stepper *stepper, struct place place)
{
	char label[INTERPRETER_TEXT_BYTES];

	if (stepper->step->id.code || (stepper->reader->builtins.have_symbols && place.is_in_file &&
				       !(stepper->frame->is_caller && place.offset == place.builtin->offset)))
		return;
	snprintf(label, sizeof(label), "Builtins_%s", place.builtin->name);
	set_label(stepper, label);
	stepper->step->id.position =
		JIT_POSITION_IN_BINARY | (stepper->reader->builtins.file_offset + place.offset);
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
		set_name(stepper, identify_unoptimized(stepper));
		if (stepper->step->id.code)
			leave_frame(stepper);
		else
			cut(stepper, WALK_JIT_GONE);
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

void v8_step(struct v8_reader *reader, const struct jit_frame *frame, struct jit_step *step)
{
	const uint64_t *values = frame->registers->value;
	struct stepper stepper = {reader,
				  &reader->heap,
				  frame,
				  step,
				  values[REGISTER_IP],
				  values[REGISTER_SP],
				  values[REGISTER_FP]};
	struct place place = locate(&stepper, stepper.ip, frame->is_caller);

	if (!register_is_known(frame->registers, REGISTER_FP)) {
		if (place.site && place.site->code.kind == V8_CODE_OPTIMIZED)
			name_optimized(&stepper, place.site, 0);
		cut(&stepper, WALK_LOST_REGISTER);
	} else if (!frame->is_caller && !is_still_code(&stepper)) {
		// Only its instructions tell whether interrupted code has a frame.
		cut(&stepper, WALK_JIT_GONE);
		if (place.site)
			set_label(&stepper, UNKNOWN_LABEL);
	} else if (place.builtin) {
		step_builtin(&stepper, place);
	} else if (place.site) {
		step_jit_code(&stepper, place.site);
		// Other code, as WebAssembly's, is left to a perf map.
		if (!step->id.code && (place.site->code.kind != V8_CODE_OTHER || is_function_frame(&stepper)))
			set_label(&stepper, UNKNOWN_LABEL);
	}
	if (place.builtin)
		name_builtin(&stepper, place);
}
