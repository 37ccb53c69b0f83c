// Compiled frames have a fixed size, and interpreted ones hang from FP. Code that was interrupted may have
// only part of its frame. A caller is taken only if its return address is one that such a callee can have.
#include "runtimes/hotspot/arch/frames.h"

#include "base/number.h"

// Slots of an interpreted frame, in bytes below FP, that are the same on every architecture.
enum {
	SENDER_SP_SLOT = 1 * JVM_WORD,
	METHOD_SLOT = 3 * JVM_WORD,
};

enum {
	LINK_BYTES = 2 * JVM_WORD,
	// What a wrapper or stub may have pushed beyond its fixed frame: every register, with AVX-512.
	EXTRA_FRAME_BYTES_MAX = 4096,
};

struct stepper {
	struct jvm_code *code;
	const struct jvm_machine_code *machine;
	const struct jit_frame *frame;
	const struct code_site *site;
	struct jit_step *step;
	uint64_t sp, fp;
};

// These give 0 for what is unknown.
static uint64_t register_value(const struct stepper *at, unsigned number)
{
	return register_is_known(at->frame->registers, number) ? at->frame->registers->value[number] : 0;
}

static uint64_t stack_word(const struct stepper *at, uint64_t address)
{
	uint64_t value;

	return stack_copy_read(at->frame->copy, address, JVM_WORD, &value) ? value : 0;
}

static const struct code_site *return_site(const struct stepper *at, uint64_t address)
{
	return sites_find(at->code, address, true, at->frame->time_ns);
}

static bool may_return_to(const struct stepper *at, uint64_t address)
{
	const struct code_site *caller = return_site(at, address);
	enum blob_kind kind = at->site->blob->kind;

	// The JVM calls a few stubs itself, and the walker checks a return into its code.
	if (!caller)
		return kind == BLOB_STUB && !at->frame->is_caller &&
		       (at->site->path.end == PATH_LEAVES || at->site->path.end == PATH_IN_LINK_REGISTER) &&
		       address && !code_cache_holds(&at->code->cache, &at->code->jvm, address);
	// The interpreted frames that it makes are not filled in yet.
	if (kind == BLOB_DEOPTIMIZER && caller->blob->kind != BLOB_METHOD)
		return false;
	return caller->calls_java || caller->is_deoptimized || (kind == BLOB_STUB && caller->follows_call);
}

// `fp` may be any number, as compiled code uses FP as an ordinary register.
static void set_caller(const struct stepper *at, uint64_t ip, uint64_t sp, uint64_t fp)
{
	at->step->kind = JIT_STEP_CALLER;
	register_set(&at->step->caller, REGISTER_IP, ip);
	register_set(&at->step->caller, REGISTER_SP, sp);
	if (fp)
		register_set(&at->step->caller, REGISTER_FP, fp);
}

static bool try_caller(const struct stepper *at, uint64_t ip, uint64_t sp, uint64_t fp)
{
	if (sp <= at->sp || !may_return_to(at, ip))
		return false;
	set_caller(at, ip, sp, fp);
	return true;
}

// For interrupted code that has not saved its return address, and may have taken no stack.
static bool try_link_register(const struct stepper *at, uint64_t sp)
{
	uint64_t ip = register_value(at, REGISTER_LINK);

	if (sp < at->sp || !may_return_to(at, ip))
		return false;
	set_caller(at, ip, sp, at->fp);
	return true;
}

// For a frame that ends at `end` with its return address.
static bool try_frame_end(const struct stepper *at, uint64_t end, bool has_saved_fp)
{
	return end > at->sp &&
	       try_caller(at, stack_word(at, end - JVM_WORD), end,
			  has_saved_fp && end - at->sp >= LINK_BYTES ? stack_word(at, end - LINK_BYTES)
								     : at->fp);
}

static bool try_link(const struct stepper *at)
{
	return at->fp - at->sp < at->site->blob->frame_bytes + EXTRA_FRAME_BYTES_MAX &&
	       try_frame_end(at, at->fp + LINK_BYTES, true);
}

static bool is_past_prologue(const struct stepper *at)
{
	return register_value(at, REGISTER_IP) >= at->site->blob->frame_complete;
}

// For code that is not at a safepoint, by what it would have done next.
static bool try_path(const struct stepper *at)
{
	const struct code_path *path = &at->site->path;
	uint64_t sp = at->sp + (uint64_t)path->popped_bytes, size = at->site->blob->frame_bytes;
	bool is_building =
		path->saves_fp && path->popped_bytes <= 0 && (path->popped_bytes || !is_past_prologue(at));

	switch (path->end) {
	case PATH_LEAVES:
		return try_frame_end(at, sp + JVM_WORD, path->pops_fp && !path->saves_fp);
	case PATH_FULL_FRAME:
		return size && try_frame_end(at, sp + size, !is_building);
	case PATH_IN_LINK_REGISTER:
		return try_link_register(at, sp);
	case PATH_LINKED:
		return !path->saves_fp && try_link(at);
	default:
		return false;
	}
}

static bool try_fixed_size(const struct stepper *at)
{
	const struct blob *blob = at->site->blob;

	return blob->frame_bytes && (at->frame->is_caller || is_past_prologue(at)) &&
	       try_frame_end(at, at->sp + blob->frame_bytes, true);
}

static bool step_method(struct stepper *at)
{
	if (at->site->is_deoptimized) {
		const struct code_site *original =
			return_site(at, stack_word(at, at->sp + at->site->blob->original_pc_slot));

		// Without it, the methods that are inlined there would be missing.
		at->step->id.code = original && original->blob == at->site->blob && original->calls_java
					    ? original->id
					    : 0;
		if (!at->step->id.code) {
			at->step->end = WALK_JIT_UNSETTLED;
			return false;
		}
	}
	at->step->is_linked = at->code->jvm.flags[JVM_KEEPS_FRAME_POINTER] && at->frame->is_caller;
	// A wrapper links its frame, and moves SP around its slow calls.
	if (at->site->blob->kind == BLOB_NATIVE_METHOD &&
	    (at->frame->is_caller || (at->site->path.end == PATH_FULL_FRAME && is_past_prologue(at))))
		return try_link(at) || try_fixed_size(at);
	return (!at->site->is_deoptimized && try_path(at)) || try_fixed_size(at);
}

static bool returns_from(const struct stepper *at, uint64_t slot, struct elf_range callee)
{
	const struct code_site *caller = return_site(at, stack_word(at, slot));

	return caller && elf_range_holds(callee, caller->call_target);
}

// A stub that uses FP as an ordinary register has still saved it first. Its frame is found by the call to it.
static bool search_for_call(const struct stepper *at)
{
	for (uint64_t size = LINK_BYTES; size < EXTRA_FRAME_BYTES_MAX && !at->frame->copy->has_failed;
	     size += JVM_WORD)
		if (returns_from(at, at->sp + size - JVM_WORD, at->site->stub))
			return try_frame_end(at, at->sp + size, true);
	return false;
}

static bool step_stub(const struct stepper *at)
{
	// Native code calls Java through these, and they link their frames.
	if (at->frame->is_caller && at->site->calls_java) {
		if (at->fp > at->sp)
			set_caller(at, stack_word(at, at->fp + JVM_WORD), at->fp + LINK_BYTES,
				   stack_word(at, at->fp));
		at->step->is_linked = true;
		return at->fp > at->sp;
	}
	if ((!at->frame->is_caller && try_path(at)) || try_fixed_size(at))
		return true;
	// Where the stub has not set FP, following that would skip frames. Those of one blob jump into one
	// another.
	if (at->fp - at->sp < EXTRA_FRAME_BYTES_MAX &&
	    returns_from(at, at->fp + JVM_WORD, blob_code(at->site->blob)))
		return try_link(at);
	return at->site->blob->kind == BLOB_STUB && search_for_call(at);
}

// A caller that is not compiled needs only its FP. On arm64 the interpreter starts a frame at the end of its
// caller's operands, which is above the SP that the caller had. So such a caller gets `lowest_sp` there.
static uint64_t choose_sp(const struct stepper *at, uint64_t ip, uint64_t sender_sp, uint64_t lowest_sp)
{
	const struct code_site *caller = return_site(at, ip);

	return caller && caller->blob->frame_bytes ? sender_sp : lowest_sp;
}

// Until the interpreter has a frame, the return address is in the link register, or on x86-64 on top of the
// stack or in AX. FP is untouched.
static bool step_between_frames(const struct stepper *at, uint64_t top, uint64_t sender_sp)
{
	if (has_link_register(at->code->jvm.architecture))
		return try_link_register(at,
					 choose_sp(at, register_value(at, REGISTER_LINK), sender_sp, at->sp));
	uint64_t ip = may_return_to(at, stack_word(at, top)) ? stack_word(at, top)
							     : register_value(at, REGISTER_AX);

	return try_caller(at, ip, choose_sp(at, ip, sender_sp, at->sp + JVM_WORD), at->fp);
}

static bool step_adapter(const struct stepper *at)
{
	uint64_t sender_sp = register_value(at, at->machine->sender_sp_register);

	// On arm64 it links a frame for its one call, which is to patch the caller.
	if (has_link_register(at->code->jvm.architecture)) {
		if (at->frame->is_caller)
			return try_link(at);
		return at->site->path.passes_sender_sp ? step_between_frames(at, at->sp, sender_sp)
						       : try_path(at);
	}
	// On x86-64 it makes that call with the SP that it began with in that register.
	if (at->frame->is_caller)
		return sender_sp && try_frame_end(at, sender_sp + JVM_WORD, false);
	if (!at->site->path.passes_sender_sp)
		sender_sp = may_return_to(at, stack_word(at, at->sp)) ? at->sp + JVM_WORD : 0;
	return step_between_frames(at, at->sp, sender_sp);
}

static const struct method *find_method(const struct stepper *at, uint64_t address)
{
	return methods_find(&at->code->methods, &at->code->jvm, address, at->frame->time_ns);
}

static void name_interpreted(const struct stepper *at, const struct method *method, uint64_t bytecode)
{
	struct java_location location = method_location(method, &at->code->jvm, bytecode - method->bytecodes);

	at->step->id.code = methods_frame_id(&at->code->methods, &location, 1);
}

static bool step_entering_interpreter(const struct stepper *at)
{
	const struct method *method = find_method(at, register_value(at, at->machine->method_register));
	uint64_t sender_sp = register_value(at, at->machine->sender_sp_register), top = at->sp;

	if (method)
		name_interpreted(at, method, method->bytecodes);
	if (at->site->phase != PHASE_IN_FRAME)
		return step_between_frames(at, at->site->phase == PHASE_FP_PUSHED ? top + JVM_WORD : top,
					   sender_sp);
	return try_caller(at, stack_word(at, at->fp + JVM_WORD),
			  at->fp == at->sp ? sender_sp : stack_word(at, at->fp - SENDER_SP_SLOT),
			  stack_word(at, at->fp));
}

static bool step_interpreter(const struct stepper *at)
{
	uint64_t fp = at->fp;

	if (at->site->phase == PHASE_LEAVING || (at->site->phase == PHASE_IN_FRAME && fp < at->sp)) {
		at->step->end =
			fp || at->site->phase == PHASE_LEAVING ? WALK_JIT_UNSETTLED : WALK_LOST_REGISTER;
		return false;
	}
	if (at->site->phase != PHASE_IN_FRAME || fp - at->sp < at->machine->bytecode_slot)
		return !at->frame->is_caller && step_entering_interpreter(at);

	const struct method *method = find_method(at, stack_word(at, fp - METHOD_SLOT));
	uint64_t bytecode = at->frame->is_caller ? 0 : register_value(at, at->machine->bytecode_register);

	if (!method || method->pool_cache != stack_word(at, fp - at->machine->pool_cache_slot)) {
		at->step->end = at->frame->copy->has_failed ? WALK_NO_RULE : WALK_JIT_GONE;
		return false;
	}
	if (bytecode - method->bytecodes >= method->bytecode_count)
		bytecode = stack_word(at, fp - at->machine->bytecode_slot);
	name_interpreted(at, method, bytecode);
	at->step->is_linked = at->code->jvm.flags[JVM_KEEPS_FRAME_POINTER];
	uint64_t ip = stack_word(at, fp + JVM_WORD), sp = stack_word(at, fp - SENDER_SP_SLOT);

	if (has_link_register(at->code->jvm.architecture))
		sp = choose_sp(at, ip, sp, fp + LINK_BYTES);
	return try_caller(at, ip, sp, stack_word(at, fp));
}

static bool step_by_kind(struct stepper *at)
{
	switch (at->site->blob->kind) {
	case BLOB_METHOD:
	case BLOB_NATIVE_METHOD:
		return step_method(at);
	case BLOB_INTERPRETER:
		return step_interpreter(at);
	case BLOB_ADAPTER:
		return step_adapter(at);
	default:
		return step_stub(at);
	}
}

void frames_step(struct jvm_code *code, const struct jit_frame *frame, struct jit_step *step)
{
	struct stepper at = {
		.code = code, .machine = jvm_machine_code(&code->jvm), .frame = frame, .step = step};
	uint64_t ip = register_value(&at, REGISTER_IP);

	at.site = sites_find(code, ip, frame->is_caller, frame->time_ns);
	at.sp = register_value(&at, REGISTER_SP);
	at.fp = register_value(&at, REGISTER_FP);
	if (!at.site || (!at.site->id && at.site->blob->kind != BLOB_INTERPRETER)) {
		step->end = WALK_JIT_GONE;
		step->id.code = methods_unread_id(&code->methods);
		return;
	}
	step->id.code = at.site->id;
	bool has_caller = at.sp && step_by_kind(&at);

	step->id.code = step->id.code ?: methods_unread_id(&code->methods);
	if (has_caller) {
		// A virtual thread's frames come back from the heap a few at a time, and this fetches the
		// next.
		if (step->caller.value[REGISTER_IP] == code->return_barrier && code->return_barrier)
			*step = (struct jit_step){
				.kind = JIT_STEP_CUT, .id = step->id, .end = WALK_FRAMES_ON_HEAP};
		return;
	}
	if (!at.sp || step->end != WALK_NO_RULE || frame->copy->has_failed)
		return;
	if (jvm_has_ended(&code->jvm))
		step->end = WALK_JIT_GONE;
	else if (!frame->is_caller || at.site->blob->kind == BLOB_DEOPTIMIZER)
		step->end = WALK_JIT_UNSETTLED;
	// A frame at a safepoint always has a caller, unless that was freed or the walk has followed old
	// frames.
	step->was_misled = frame->is_caller && at.site->calls_java && step->end == WALK_NO_RULE;
}
