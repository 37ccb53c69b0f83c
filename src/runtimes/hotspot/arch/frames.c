// Compiled frames have a fixed size, and interpreted ones hang from FP. Code that was interrupted may have
// only part of its frame. A caller is taken only if its return address is one that such a callee can have.
#include "runtimes/hotspot/arch/frames.h"

#include "base/number.h"

// Slots of an interpreted frame, in bytes below FP, as in HotSpot's frame_x86.hpp.
enum {
	SENDER_SP_SLOT = 1 * JVM_WORD,
	METHOD_SLOT = 3 * JVM_WORD,
	POOL_CACHE_SLOT = 6 * JVM_WORD,
	BYTECODE_SLOT = 8 * JVM_WORD,
};

enum {
	LINK_BYTES = 2 * JVM_WORD,
	// What a wrapper or stub may have pushed beyond its fixed frame: every register, with AVX-512.
	EXTRA_FRAME_BYTES_MAX = 4096,
};

// On entry to the interpreter, BX has the method and R13 the caller's SP. In a method, R13 is at the
// bytecode.
#define REGISTER_METHOD REGISTER_BX
#define REGISTER_SENDER_SP REGISTER_R13
#define REGISTER_BYTECODE REGISTER_R13

struct stepper {
	struct jvm_code *code;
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
		return kind == BLOB_STUB && !at->frame->is_caller && at->site->path.end == PATH_LEAVES &&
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

// Until the interpreter has a frame, the return address is on top of the stack or in AX. An interpreted
// caller needs only its FP, which is untouched.
static bool step_between_frames(const struct stepper *at, uint64_t top, uint64_t sender_sp)
{
	uint64_t ip = may_return_to(at, stack_word(at, top)) ? stack_word(at, top)
							     : register_value(at, REGISTER_AX);
	const struct code_site *caller = return_site(at, ip);
	bool needs_sp = caller && caller->blob->frame_bytes;

	return try_caller(at, ip, needs_sp ? sender_sp : at->sp + JVM_WORD, at->fp);
}

static bool step_adapter(const struct stepper *at)
{
	uint64_t sender_sp = register_value(at, REGISTER_SENDER_SP);

	// Its one call is to patch the caller, with the SP that it began with in that register.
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
	const struct method *method = find_method(at, register_value(at, REGISTER_METHOD));
	uint64_t sender_sp = register_value(at, REGISTER_SENDER_SP), top = at->sp;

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
	if (at->site->phase != PHASE_IN_FRAME || fp - at->sp < BYTECODE_SLOT)
		return !at->frame->is_caller && step_entering_interpreter(at);

	const struct method *method = find_method(at, stack_word(at, fp - METHOD_SLOT));
	uint64_t bytecode = at->frame->is_caller ? 0 : register_value(at, REGISTER_BYTECODE);

	if (!method || method->pool_cache != stack_word(at, fp - POOL_CACHE_SLOT)) {
		at->step->end = at->frame->copy->has_failed ? WALK_NO_RULE : WALK_JIT_GONE;
		return false;
	}
	if (bytecode - method->bytecodes >= method->bytecode_count)
		bytecode = stack_word(at, fp - BYTECODE_SLOT);
	name_interpreted(at, method, bytecode);
	at->step->is_linked = at->code->jvm.flags[JVM_KEEPS_FRAME_POINTER];
	return try_caller(at, stack_word(at, fp + JVM_WORD), stack_word(at, fp - SENDER_SP_SLOT),
			  stack_word(at, fp));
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
	struct stepper at = {.code = code, .frame = frame, .step = step};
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
