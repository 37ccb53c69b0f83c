// V8 links all its frames through FP. What takes care is to tell whether the innermost code has a frame.
#include "runtimes/v8/frames.h"

#include "runtimes/v8/stepper.h"

#define UNKNOWN_LABEL "[unknown JavaScript]"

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
	const struct v8_frame_steps *steps =
		reader->heap.layout.architecture == ARCHITECTURE_ARM64 ? &v8_arm64_steps : &v8_x86_steps;
	struct place place = locate(&stepper, stepper.ip, frame->is_caller);

	if (!register_is_known(frame->registers, REGISTER_FP)) {
		if (place.site && place.site->code.kind == V8_CODE_OPTIMIZED)
			name_optimized(&stepper, place.site, 0);
		cut(&stepper, WALK_LOST_REGISTER);
	} else if (!frame->is_caller && !steps->is_still_code(&stepper)) {
		// Only its instructions tell whether interrupted code has a frame.
		cut(&stepper, WALK_JIT_GONE);
		if (place.site)
			set_label(&stepper, UNKNOWN_LABEL);
	} else if (place.builtin) {
		steps->step_builtin(&stepper, place);
	} else if (place.site) {
		steps->step_jit_code(&stepper, place.site);
		if (place.site->code.kind == V8_CODE_REGEXP)
			set_label(&stepper, "[regular expression]");
		// Other code, as WebAssembly's, is left to a perf map.
		if (!step->id.code && (place.site->code.kind != V8_CODE_OTHER || is_function_frame(&stepper)))
			set_label(&stepper, UNKNOWN_LABEL);
	}
	if (place.builtin)
		name_builtin(&stepper, place);
}
