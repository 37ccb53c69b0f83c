// What stepping over one of V8's frames takes on any architecture.
#pragma once

#include "runtimes/v8/arch/machine_code.h"
#include "runtimes/v8/reader.h"

// Below FP, as V8's frame-constants.h has them.
enum {
	SLOT_CONTEXT_OR_TYPE =
		8, // A JavaScript function's frame has a pointer here, and any other a small number.
	SLOT_CLOSURE = 16,
	SLOT_BYTECODE = 32,
	SLOT_FEEDBACK = 48,
	SLOT_FEEDBACK_BEFORE_12 = 40, // Only in baseline frames.
};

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

// The part of a step that depends on the architecture.
struct v8_frame_steps {
	// False where the interrupted instruction has been erased.
	bool (*is_still_code)(const struct stepper *stepper);
	// These find the caller, and name the frame if it is a JavaScript function's.
	void (*step_builtin)(const struct stepper *stepper, struct place place);
	void (*step_jit_code)(const struct stepper *stepper, struct v8_site *site);
};

extern const struct v8_frame_steps v8_x86_steps, v8_arm64_steps;

static inline uint64_t stack_word(const struct stepper *stepper, uint64_t address)
{
	uint64_t word;

	return address >= stepper->sp && stack_copy_read(stepper->frame->copy, address, sizeof(word), &word)
		       ? word
		       : 0;
}

static inline struct v8_frame_slots read_slots(const struct stepper *stepper)
{
	uint64_t feedback = stepper->heap->layout.major < 12 ? SLOT_FEEDBACK_BEFORE_12 : SLOT_FEEDBACK;

	return (struct v8_frame_slots){stack_word(stepper, stepper->fp - SLOT_CLOSURE),
				       stack_word(stepper, stepper->fp - SLOT_BYTECODE),
				       stack_word(stepper, stepper->fp - feedback)};
}

// Where a function has its closure until its frame is made.
static inline v8_object passed_closure(const struct stepper *stepper)
{
	const struct registers *registers = stepper->frame->registers;
	unsigned number = v8_machine_code(stepper->heap->layout.architecture)->closure_register;

	return register_is_known(registers, number) ? registers->value[number] : 0;
}

static inline bool is_function_frame(const struct stepper *stepper)
{
	return v8_is_object(stack_word(stepper, stepper->fp - SLOT_CONTEXT_OR_TYPE));
}

static inline v8_object frame_function(const struct stepper *stepper)
{
	return v8_shared_of_closure(stepper->heap, read_slots(stepper).closure);
}

// The deoptimizer makes frames that return to the first byte of a builtin. So that is looked up as it is.
static inline struct place locate(const struct stepper *stepper, uint64_t ip, bool is_caller)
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

static inline void set_name(const struct stepper *stepper, const struct v8_name *name)
{
	stepper->step->id.code = name ? name->id : 0;
	// Labels have no line.
	stepper->reader->identities.has_named_callee |= name && name->location.line;
}

static inline void set_label(const struct stepper *stepper, const char *label)
{
	set_name(stepper, v8_intern_name(&stepper->reader->identities.functions,
					 (struct location){.function = label}, NULL));
}

static inline void cut(const struct stepper *stepper, enum walk_end end)
{
	stepper->step->kind = JIT_STEP_CUT;
	stepper->step->end = end;
}

static inline void go_to_caller(const struct stepper *stepper, uint64_t ip, uint64_t sp, uint64_t fp)
{
	stepper->step->kind = JIT_STEP_CALLER;
	register_set(&stepper->step->caller, REGISTER_IP, ip);
	register_set(&stepper->step->caller, REGISTER_SP, sp);
	register_set(&stepper->step->caller, REGISTER_FP, fp);
}

static inline void leave_frame(const struct stepper *stepper)
{
	uint64_t ip = stack_word(stepper, stepper->fp + V8_WORD);

	stepper->step->is_linked = true;
	if (ip)
		go_to_caller(stepper, ip, stepper->fp + UINT64_C(2) * V8_WORD,
			     stack_word(stepper, stepper->fp));
}

static inline const struct v8_name *identify_unoptimized(const struct stepper *stepper)
{
	return v8_identify_unoptimized(&stepper->reader->identities, stepper->heap, read_slots(stepper));
}

static inline void name_optimized(const struct stepper *stepper, struct v8_site *site, v8_object closure)
{
	set_name(stepper, v8_identify_optimized(&stepper->reader->identities, stepper->heap, site, closure,
						stepper->ip, stepper->frame->is_caller));
}

// For a frame of the interpreter's or of baseline code. `code` is NULL for the interpreter's own entry, where
// a frame without a name would pass for a builtin.
static inline void leave_unoptimized(const struct stepper *stepper, const struct v8_code *code)
{
	set_name(stepper, identify_unoptimized(stepper));
	if (stepper->step->id.code || code || !read_slots(stepper).bytecode)
		leave_frame(stepper);
	else
		cut(stepper, WALK_JIT_GONE);
}

// For such code before it has filled in its frame.
static inline void name_entered(const struct stepper *stepper, const struct v8_code *code)
{
	set_name(stepper,
		 v8_identify_unoptimized(&stepper->reader->identities, stepper->heap,
					 (struct v8_frame_slots){passed_closure(stepper), code->data, 0}));
}

// For a builtin that has taken such a frame over.
static inline void leave_resumed(const struct stepper *stepper)
{
	set_name(stepper, identify_unoptimized(stepper));
	if (stepper->step->id.code)
		leave_frame(stepper);
	else
		cut(stepper, WALK_JIT_GONE);
}
