// An entry is a frame that native code called. Its host is the native frame of the interpreter's loop that
// runs it, along with the frames that it calls in turn.
#include "session/stack_merge.h"

#include "base/number.h"
#include "model/stack_copy.h"

enum {
	WORD = sizeof(uint64_t),
	// The loop publishes its place in the thread's state before it has filled that in. It has done both
	// by here in every build that was looked at.
	PROLOGUE_BYTES = 256,
	// How far the loop's instruction pointer runs ahead of the frame's: an instruction and its caches.
	POSITION_REACH_BYTES = 24,
	SAVED_REGISTERS = 6,           // That a function may push just below its return address.
	OWN_STACK_BYTES_MAX = 8 << 20, // The usual size of a whole native stack.
};

struct merge {
	struct merged_stack
		*out; // Its `hosts` has one for each entry. `walk.count` stands for one beyond it.
	struct loaded_interpreter loaded;
	const struct raw_stack *raw;
	const struct interpreted_stack *stack;
	struct walk walk;
};

void merged_stack_free(struct merged_stack *merged)
{
	vector_free(&merged->frames);
	vector_free(&merged->hosts);
}

static bool is_in_interpreter(const struct merge *merge, uint32_t index)
{
	const struct mapping *mapping = merge->walk.frames[index].mapping;

	return mapping && mapping->binary == merge->loaded.binary;
}

static bool is_in(const struct merge *merge, uint32_t index, struct elf_range function)
{
	return is_in_interpreter(merge, index) &&
	       elf_range_holds(function, walk_frame_address(&merge->walk.frames[index]) - merge->loaded.bias);
}

static bool is_loop(const struct merge *merge, uint32_t index)
{
	return is_in(merge, index, merge->loaded.interpreter->loop);
}

static uint32_t count_loops(const struct merge *merge, uint32_t end)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < end; i++)
		count += is_loop(merge, i);
	return count;
}

// 0 where unknown.
static uint64_t frame_bytes(const struct merge *merge, uint32_t index)
{
	const struct walk_frame *frames = merge->walk.frames;

	return index + 1 < merge->walk.count && frames[index].sp && frames[index + 1].sp > frames[index].sp
		       ? frames[index + 1].sp - frames[index].sp
		       : 0;
}

// The outermost frame of a stack that was too deep counts as an entry too.
static bool is_entry(const struct interpreted_stack *stack, uint32_t index)
{
	return stack->frames[index].is_entry || index + 1 == stack->count;
}

static bool holds_address(const struct merge *merge, uint32_t index, uint64_t address)
{
	uint64_t sp = merge->walk.frames[index].sp;

	if (index + 1 == merge->walk.count)
		return sp && address >= sp && is_loop(merge, index);
	return address - sp < frame_bytes(merge, index) && is_in_interpreter(merge, index);
}

static bool place_by_address(const struct merge *merge)
{
	const struct interpreted_stack *stack = merge->stack;
	uint32_t next = 0, count = merge->walk.count;
	bool may_be_beyond = merge->walk.end != WALK_ROOT && count && merge->walk.frames[count - 1].sp;

	merge->out->hosts.count = 0;
	for (uint32_t i = 0; i < stack->count; i++) {
		uint64_t address = stack->frames[i].entry_address;
		uint32_t host = next;

		if (!is_entry(stack, i))
			continue;
		if (!address && stack->frames[i].is_entry)
			return false;
		while (host < count &&
		       !(address ? holds_address(merge, host, address) : is_loop(merge, host)))
			host++;
		if (host == count && !may_be_beyond)
			return false;
		vector_push(&merge->out->hosts, host);
		next = host + (host < count);
	}
	return true;
}

// A compiler moves the loop's rare paths out of its symbol's range. Their frames still have its size.
static uint64_t loop_frame_bytes(const struct merge *merge)
{
	uint64_t bytes = 0;

	for (uint32_t i = 1; i < merge->walk.count && !bytes; i++)
		bytes = is_loop(merge, i) ? frame_bytes(merge, i) : 0;
	return bytes;
}

// The index of the innermost loop, if all inside it is the interpreter's own code. Only then can the thread
// be on its way into or out of a loop, when there is an entry or a loop too many.
static uint32_t loop_of_own_leaf(const struct merge *merge)
{
	for (uint32_t i = 0; i < merge->walk.count && is_in_interpreter(merge, i); i++)
		if (is_loop(merge, i))
			return i;
	return merge->walk.count;
}

static bool place_by_count(const struct merge *merge)
{
	uint32_t count = merge->walk.count, entries = 0, loops = count_loops(merge, count);
	struct merged_stack *out = merge->out;

	for (uint32_t i = 0; i < merge->stack->count; i++)
		entries += is_entry(merge->stack, i);

	uint64_t loop_bytes = loops < entries ? loop_frame_bytes(merge) : 0;
	uint32_t innermost = merge->stack->end == WALK_ROOT ? loop_of_own_leaf(merge) : count;
	bool is_whole = merge->walk.end == WALK_ROOT;
	bool has_spare_loop =
		innermost < count && (innermost ? is_whole && loops == entries + 1 : loops > entries);

	out->hosts.count = 0;
	for (uint32_t i = has_spare_loop ? innermost + 1 : 0; i < count && out->hosts.count < entries; i++)
		if (is_loop(merge, i) ||
		    (loop_bytes && is_in_interpreter(merge, i) && frame_bytes(merge, i) == loop_bytes))
			vector_push(&out->hosts, i);
	// An entry whose loop is yet to be called, or has returned, goes inside the leaf.
	if (is_whole && innermost < count && out->hosts.count + 1 == entries && out->hosts.items[0]) {
		vector_push(&out->hosts, 0);
		memmove(out->hosts.items + 1, out->hosts.items, (entries - 1) * sizeof(*out->hosts.items));
		out->hosts.items[0] = 0;
	}
	if (!out->hosts.count && (merge->walk.end == WALK_ROOT || !count))
		return false;

	uint32_t rest = merge->walk.end == WALK_ROOT ? out->hosts.items[out->hosts.count - 1] : count;

	while (out->hosts.count < entries)
		vector_push(&out->hosts, rest);
	return true;
}

static bool is_position(const struct merge *merge, uint64_t value)
{
	return merge->stack->position && value - merge->stack->position <= POSITION_REACH_BYTES;
}

static bool range_has_position(const struct merge *merge, uint64_t start, uint64_t end)
{
	struct stack_copy copy = {.pieces = merge->raw->pieces, .piece_count = merge->raw->piece_count};
	uint64_t value;

	for (uint64_t address = start; address < end && stack_copy_read(&copy, address, WORD, &value);
	     address += WORD)
		if (is_position(merge, value))
			return true;
	return false;
}

// For frames that were read at another moment than the native stack: whether the innermost loop was at the
// same instruction both times. The loop keeps that in a register, which its callees save. The rest of their
// frames is not searched, and nor is the loop's own: earlier instructions have left their values there.
static bool was_at_same_instruction(const struct merge *merge, uint32_t host)
{
	const struct walk_frame *frames = merge->walk.frames;

	if (count_loops(merge, host))
		return false;
	for (uint32_t i = 0; i < REGISTER_COUNT; i++)
		if (register_is_known(&merge->raw->registers, i) &&
		    is_position(merge, merge->raw->registers.value[i]))
			return true;
	for (uint32_t i = 1; i <= host; i++)
		if (range_has_position(merge,
				       MAX(frames[i - 1].sp, frames[i].sp - (SAVED_REGISTERS + 1) * WORD),
				       frames[i].sp))
			return true;
	return false;
}

static bool is_collecting_garbage(const struct merge *merge, uint32_t start, uint32_t end)
{
	for (uint32_t i = start; i < end; i++)
		if (is_in(merge, i, merge->loaded.interpreter->collector))
			return true;
	return merge->stack->is_collecting_garbage;
}

static void add_native(const struct merge *merge, uint32_t start, uint32_t end)
{
	for (uint32_t i = start; i < end; i++)
		vector_push(&merge->out->frames, (struct merged_frame){.native = &merge->walk.frames[i]});
}

// `native` is the first native frame to keep. With `skips_leaf`, the innermost host's frames are left out.
static void interleave(const struct merge *merge, uint32_t native, bool skips_leaf)
{
	const struct interpreted_stack *stack = merge->stack;
	const uint32_t *host = merge->out->hosts.items;

	for (uint32_t i = 0; i < stack->count; i++) {
		add_native(merge, native, *host);
		// The loop itself is no part of a collection.
		if (!i && is_collecting_garbage(merge, native, *host) && (*host || merge->out->lacks_leaf))
			vector_push(&merge->out->frames, (struct merged_frame){0});
		native = MAX(native, *host);
		if (!skips_leaf)
			vector_push(&merge->out->frames,
				    (struct merged_frame){.interpreted = &stack->frames[i]});
		skips_leaf &= !is_entry(stack, i);
		host += is_entry(stack, i);
	}
	add_native(merge, native, merge->walk.count);
}

static void keep_interpreted_alone(struct merge *merge)
{
	merge->walk.count = 0;
	merge->out->hosts.count = 0;
	vector_resize(&merge->out->hosts, merge->stack->count);
	merge->out->end = merge->stack->end;
	merge->out->lacks_leaf = true;
	interleave(merge, 0, false);
}

static void keep_native_alone(const struct merge *merge)
{
	const struct interpreted_stack *stack = merge->stack;
	// A loop that is being entered or left has no frame.
	uint32_t spare_loops = stack && stack->end == WALK_ROOT;
	enum walk_end reason = !merge->loaded.interpreter->is_readable ? WALK_INTERPRETER_UNKNOWN
			       : stack && stack->end != WALK_ROOT      ? WALK_INTERPRETER_TORN
								       : WALK_INTERPRETER_UNREAD;

	if (merge->walk.end == WALK_ROOT ? count_loops(merge, merge->walk.count) > spare_loops
					 : !merge->walk.count && reason == WALK_INTERPRETER_TORN)
		merge->out->end = reason;
	add_native(merge, 0, merge->walk.count);
}

// Up to 3.2, Ruby keeps a thread's frames in a megabyte of the native frame that starts the thread. No copy
// gets past that, but nothing lies beyond it except the C library's start of every thread.
static void end_at_own_stack(const struct merge *merge)
{
	uint32_t last = merge->walk.count - 1,
		 outermost_host = merge->out->hosts.items[merge->out->hosts.count - 1];

	if (merge->walk.end != WALK_ROOT && outermost_host < last && is_in_interpreter(merge, last) &&
	    merge->stack->root_frame - merge->walk.frames[last].sp < OWN_STACK_BYTES_MAX)
		merge->out->end = merge->stack->end;
}

static void merge_apart(struct merge *merge)
{
	bool by_address = place_by_address(merge);
	uint32_t host = by_address || place_by_count(merge) ? merge->out->hosts.items[0] : merge->walk.count;
	bool is_same = host < merge->walk.count && was_at_same_instruction(merge, host);

	if (host == merge->walk.count || (!by_address && !is_same)) {
		keep_interpreted_alone(merge);
		return;
	}
	end_at_own_stack(merge);
	merge->out->lacks_leaf = !is_same;
	interleave(merge, is_same ? 0 : host, false);
}

static void merge_together(struct merge *merge)
{
	bool by_address = place_by_address(merge);

	if (!by_address && !place_by_count(merge)) {
		keep_interpreted_alone(merge);
		return;
	}
	uint32_t host = merge->out->hosts.items[0];
	uint64_t loop_start = merge->loaded.bias + merge->loaded.interpreter->loop.start;

	if (merge->walk.count)
		end_at_own_stack(merge);
	// The thread has gone on into another state, as into a sub-interpreter.
	if (count_loops(merge, host) > 1 && merge->out->end == WALK_ROOT)
		merge->out->end = WALK_INTERPRETER_UNREAD;
	interleave(merge, 0, by_address && !host && merge->walk.frames[0].ip - loop_start < PROLOGUE_BYTES);
}

// A JIT's code has no unwind tables, so a walk ends in it, or soon after. The interpreter's frames say what
// it was running, and all that called it. Returns whether it cut the walk there.
static bool cut_at_jit_code(struct merge *merge)
{
	for (uint32_t i = 0; i < merge->walk.count && merge->walk.end != WALK_ROOT; i++) {
		if (merge->walk.frames[i].mapping && !merge->walk.frames[i].mapping->binary) {
			merge->walk.count = i;
			return true;
		}
	}
	return false;
}

void stack_merge(struct merged_stack *merged, struct loaded_interpreter loaded, const struct raw_stack *raw,
		 struct walk walk)
{
	const struct interpreted_stack *stack = raw->interpreted;
	struct merge merge = {merged, loaded, raw, stack, walk};

	merged->frames.count = 0;
	merged->lacks_leaf = false;
	merged->end = walk.end == WALK_ROOT && stack && stack->count ? stack->end : walk.end;
	if (stack && stack->count && loaded.interpreter->has_jit && cut_at_jit_code(&merge))
		merged->end = stack->end;
	if (!stack || !stack->count)
		keep_native_alone(&merge);
	else if (stack->was_read_apart)
		merge_apart(&merge);
	else
		merge_together(&merge);
}
