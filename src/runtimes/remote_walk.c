// Runs the shared walk on another process's memory, a page at a time.
#include "runtimes/remote_walk.h"

#include "base/number.h"
#include "runtimes/code_table.h"
#include "runtimes/interpreter_walk.h"

enum {
	PAGE_BYTES = 4096,
	CACHED_PAGES = 128,
	// Passing a thread takes two or three reads of a microsecond or so, which makes searches 5% at most.
	SEARCH_PAUSE_NS = 60000,
	RUNNING_ATTEMPTS = 4,
	CODE_ADDRESSES_MAX = 1 << 16, // More than the code table holds.
	// Where the structure that a pthread_t points to holds the thread's ID, as each library's
	// pthread_getcpuclockid() shows.
	GLIBC_TID_OFFSET = ARCHITECTURE_NATIVE == ARCHITECTURE_ARM64 ? 208 : 720,
	MUSL_TID_OFFSET = ARCHITECTURE_NATIVE == ARCHITECTURE_ARM64 ? 32 : 48,
};

struct page {
	uint64_t address, epoch;
	bool is_readable;
	uint8_t bytes[PAGE_BYTES];
};

struct remote_walker {
	const struct remote_request *request;
	struct code_table *codes;
	uint64_t epoch; // Pages of another one are out of date.
	struct page pages[CACHED_PAGES];

	struct walk_scratch scratch, spare_scratch;
	struct walked_stack stack, earlier;
	struct walked_code code;
	uint64_t code_addresses[WALKED_FRAMES_MAX]; // Of the frames in `stack`, once those have keys.
	struct id_map key_by_address;               // The code that was last found there.
};

struct remote_walker *remote_walker_new(void)
{
	struct remote_walker *walker = NEW(struct remote_walker);

	walker->codes = code_table_new();
	return walker;
}

void remote_walker_free(struct remote_walker *walker)
{
	if (!walker)
		return;
	code_table_free(walker->codes);
	id_map_free(&walker->key_by_address);
	free(walker);
}

static const struct page *page_at(struct remote_walker *walker, uint64_t address)
{
	struct page *page = &walker->pages[hash_slot(address, CACHED_PAGES)];
	struct remote_memory memory = walker->request->memory;

	if (page->address != address || page->epoch != walker->epoch) {
		page->address = address;
		page->epoch = walker->epoch;
		page->is_readable = address && memory.read(memory.context, address, page->bytes,
							   PAGE_BYTES) == PAGE_BYTES;
	}
	return page->is_readable ? page : NULL;
}

WALK_INLINE bool walk_read(struct walk_context *walk, void *out, uint32_t size, uint64_t address)
{
	for (uint32_t done = 0; done < size;) {
		uint32_t offset = (address + done) % PAGE_BYTES, step = MIN(size - done, PAGE_BYTES - offset);
		const struct page *page = page_at(walk->host, address + done - offset);

		if (!page)
			return false;
		memcpy((char *)out + done, page->bytes + offset, step);
		done += step;
	}
	return true;
}

// Nothing tells another process a thread's pthread_t, but the C library keeps the thread's ID there.
WALK_INLINE bool walk_is_own_thread(struct walk_context *walk, uint64_t state, uint64_t handle)
{
	static const uint32_t tid_offsets[] = {GLIBC_TID_OFFSET, MUSL_TID_OFFSET};
	const struct remote_request *request = ((struct remote_walker *)walk->host)->request;
	struct remote_thread *thread = request->thread;

	if (!handle)
		return thread->is_main;
	for (size_t i = 0; i < COUNT_OF(tid_offsets) && !thread->handle; i++) {
		uint32_t tid = (uint32_t)walk_word(walk, handle + tid_offsets[i]);

		if (tid == (uint32_t)thread->inner_tid)
			thread->handle = handle;
		else
			id_map_set(request->passed_states, tid, state);
	}
	return handle == thread->handle;
}

WALK_INLINE bool walk_knows_code(struct walk_context *walk, uint64_t key)
{
	return code_table_has(((struct remote_walker *)walk->host)->codes, key);
}

// Code that no frame holds any more may have been freed while it was copied.
static bool code_is_still_held(struct remote_walker *walker, const struct walk_context *walk)
{
	struct walk_context again = {walk->layout, &walker->spare_scratch, &walker->earlier, NULL, walker};

	walker->epoch++;
	again.stack->thread_state = walk->stack->thread_state;
	walk_frames(&again);
	for (uint32_t i = 0; i < again.stack->count; i++)
		if (again.stack->frames[i].code == walk->scratch->code_address)
			return true;
	return false;
}

WALK_INLINE void walk_learn_code(struct walk_context *walk)
{
	struct remote_walker *walker = walk->host;

	if (walker->request->is_running && !code_is_still_held(walker, walk))
		return;
	code_table_add(walker->codes, walker->request->interpreter, walk->code);
}

WALK_INLINE void walk_repeat(struct walk_context *walk, uint32_t limit,
			     long (*step)(uint32_t index, struct walk_context *walk))
{
	for (uint32_t i = 0; i < limit && step(i, walk) == WALK_NEXT; i++)
		continue;
}

static void keep_outer_frames(struct walked_stack *stack, uint32_t count)
{
	if (count == stack->count)
		return;
	if (!count)
		stack->end = WALKED_TORN;
	memmove(stack->frames, stack->frames + stack->count - count, count * sizeof(*stack->frames));
	stack->count = count;
	stack->position = 0;
}

// Keeps the outer frames that two readings share. A frame that has moved on to another instruction is the
// last of them: whatever it had called has returned.
static void keep_shared_frames(struct walked_stack *stack, const struct walked_stack *earlier)
{
	uint32_t shared = 0;

	for (bool has_moved = false; !has_moved && shared < MIN(stack->count, earlier->count); shared++) {
		const struct walked_frame *now = &stack->frames[stack->count - 1 - shared],
					  *before = &earlier->frames[earlier->count - 1 - shared];

		if (now->code != before->code || now->entry != before->entry)
			break;
		has_moved = now->instruction != before->instruction;
	}
	if (stack->position != earlier->position)
		stack->position = 0;
	keep_outer_frames(stack, shared);
}

// A call takes tens of nanoseconds, and a read a microsecond. So one reading can pair a frame that has
// returned with the one that took its caller's place.
static void walk_changing_frames(struct remote_walker *walker, struct walk_context *walk)
{
	struct walked_stack *stack = &walker->stack;

	walker->epoch++;
	walk_frames(walk);
	if (stack->end == WALKED_TORN)
		return;
	memcpy(&walker->earlier, stack, (char *)&stack->frames[stack->count] - (char *)stack);
	walker->epoch++;
	walk_frames(walk);
	if (stack->end != WALKED_TORN)
		keep_shared_frames(stack, &walker->earlier);
}

// Code is read after its frame, and by then other code may have taken its place. So a frame is believed only
// if the same code was at that address before, too. Returns whether all were, and keeps those outside the
// first that was not.
static bool walk_changing_codes(struct remote_walker *walker, struct walk_context *walk)
{
	struct walked_stack *stack = &walker->stack;
	uint64_t *addresses = walker->code_addresses;
	uint32_t doubted = 0;

	for (uint32_t i = 0; i < stack->count; i++)
		addresses[i] = stack->frames[i].code;
	walk_codes(walk);
	for (uint32_t i = 0; i < stack->count; i++)
		if (id_map_get(&walker->key_by_address, addresses[i]) != stack->frames[i].code)
			doubted = i + 1;
	if (doubted && walker->key_by_address.count > CODE_ADDRESSES_MAX)
		id_map_free(&walker->key_by_address);
	for (uint32_t i = 0; i < doubted; i++)
		id_map_set(&walker->key_by_address, addresses[i], stack->frames[i].code);
	keep_outer_frames(stack, stack->count - doubted);
	return !doubted;
}

const struct interpreted_stack *remote_walk(struct remote_walker *walker,
					    const struct remote_request *request)
{
	struct walk_context walk = {&request->interpreter->layout, &walker->scratch, &walker->stack,
				    &walker->code, walker};
	struct remote_thread *thread = request->thread;
	struct walk_hint hint = {thread->thread_state
					 ?: id_map_get(request->passed_states, thread->inner_tid),
				 thread->search_after_ns};

	if (request->passed_states->count > 2 * WALK_THREADS_MAX)
		id_map_free(request->passed_states);
	walker->request = request;
	walker->epoch++;

	bool has_frames = walk_find_thread(&walk, request->bias, &hint, request->now_ns, SEARCH_PAUSE_NS);
	struct interpreted_stack *stack =
		has_frames ? NULL : code_table_name_stack(walker->codes, &walker->stack);

	for (int left = request->is_running ? RUNNING_ATTEMPTS : 1; has_frames && left; left--) {
		bool is_settled = true;

		if (request->is_running) {
			walk_changing_frames(walker, &walk);
			is_settled = walk_changing_codes(walker, &walk);
		} else {
			walk_frames(&walk);
			walk_codes(&walk);
		}
		walk_lock(&walk);
		stack = code_table_name_stack(walker->codes, &walker->stack);
		if (is_settled && stack->end != WALK_INTERPRETER_TORN)
			break;
	}
	thread->thread_state = walker->stack.end == WALKED_TORN ? 0 : hint.thread_state;
	thread->search_after_ns = hint.search_after_ns;
	if (stack)
		stack->was_read_apart = request->is_running;
	return stack;
}

const struct interpreted_stack *remote_walk_listed(struct remote_walker *walker,
						   const struct remote_request *request,
						   const uint64_t *frames, uint32_t count)
{
	struct walk_context walk = {&request->interpreter->layout, &walker->scratch, &walker->stack,
				    &walker->code, walker};

	walker->request = request;
	walker->epoch++;
	memset(&walker->stack, 0, offsetof(struct walked_stack, frames));
	for (uint32_t i = count; i-- && walker->stack.end != WALKED_TORN;) {
		walker->scratch.frame = frames[i];
		walk_frame_step(0, &walk);
	}
	walk_codes(&walk);
	return code_table_name_stack(walker->codes, &walker->stack);
}
