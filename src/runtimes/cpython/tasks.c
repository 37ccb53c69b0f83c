// Lists asyncio's suspended tasks, which each thread keeps in a list from 3.14.
#include "base/id_map.h"
#include "runtimes/cpython/objects.h"

enum {
	WORD = 8,
	AWAITS_MAX = 128,
	THREADS_MAX = 8192,
	// What a coroutine awaits is on top of its stack, or from 3.15 just below.
	AWAITED_SLOTS = 2,
	TYPE_NAME_BYTES = 16,
};

// The section `.AsyncioDebug`, which is the same in 3.14 and 3.15.
struct asyncio_offsets {
	uint64_t task_size, task_name, task_awaited_by, task_is_task, task_awaited_by_is_set, task_coroutine;
	uint64_t task_link;
	uint64_t interpreter_size, interpreter_tasks;
	uint64_t thread_size, thread_loop, thread_task, thread_tasks;
};

struct listing {
	struct python_heap heap;
	struct asyncio_offsets asyncio;
	const struct task_search *search;
	struct id_map is_coroutine_type; // 1 for no, 2 for yes.
	uint64_t passed;
};

// The frames of a chain of awaits, from the task's own coroutine inwards.
struct awaits {
	uint64_t frames[AWAITS_MAX], instructions[AWAITS_MAX];
	uint32_t count;
};

static bool read_section(struct binary *binary, struct asyncio_offsets *offsets)
{
	struct section section =
		binary_load(binary) ? binary_section(binary, ".AsyncioDebug") : (struct section){0};

	return section.bytes && section.size == sizeof(*offsets) &&
	       memcpy(offsets, section.bytes, section.size);
}

// The module is a library of its own, or is built into the interpreter.
static bool find_offsets(const struct task_search *search, struct asyncio_offsets *offsets)
{
	for (size_t i = 0; i < search->space.count; i++) {
		struct binary *binary = search->space.mappings[i].binary;

		if (binary && strstr(binary_path(binary), "/_asyncio.") && read_section(binary, offsets))
			return true;
	}
	return read_section(search->loaded.binary, offsets);
}

static bool is_coroutine(struct listing *listing, uint64_t object)
{
	const struct python_heap *heap = &listing->heap;
	uint64_t type = python_type(heap, object);
	char name[TYPE_NAME_BYTES] = "";

	if (type && !id_map_get(&listing->is_coroutine_type, type)) {
		heap->memory.read(heap->memory.context, python_word(heap, type + heap->at[PY_TYPE_NAME]),
				  name, sizeof(name) - 1);
		id_map_set(&listing->is_coroutine_type, type,
			   1 + (strcmp(name, "coroutine") == 0 || strcmp(name, "generator") == 0));
	}
	return id_map_get(&listing->is_coroutine_type, type) == 2;
}

static uint64_t awaited_coroutine(struct listing *listing, uint64_t frame)
{
	const struct python_heap *heap = &listing->heap;
	uint64_t slot = python_word(heap, frame + heap->at[PY_FRAME_STACK_TOP]);

	for (int i = 0; i < AWAITED_SLOTS; i++) {
		uint64_t reference = python_word(heap, slot -= WORD);
		uint64_t object = reference & ~heap->interpreter->layout.frame.code_tag_mask;

		// The slot above it holds a null or a tagged number.
		if (python_type(heap, object))
			return is_coroutine(listing, object) ? object : 0;
	}
	return 0;
}

// False unless the task is suspended.
static bool follow_awaits(struct listing *listing, uint64_t task, struct awaits *awaits)
{
	const struct python_heap *heap = &listing->heap;
	uint64_t coroutine = python_word(heap, task + listing->asyncio.task_coroutine);

	*awaits = (struct awaits){0};
	if (!is_coroutine(listing, coroutine))
		return false;
	while (coroutine && awaits->count < AWAITS_MAX) {
		uint8_t state = python_byte(heap, coroutine + heap->at[PY_GENERATOR_STATE]);
		uint64_t frame = coroutine + heap->at[PY_GENERATOR_FRAME];
		bool is_awaiting = state == heap->at[PY_STATE_AWAITING];

		if (!is_awaiting && state != heap->at[PY_STATE_YIELDED])
			return false;
		awaits->instructions[awaits->count] =
			python_word(heap, frame + heap->at[PY_FRAME_INSTRUCTION]);
		awaits->frames[awaits->count++] = frame;
		coroutine = is_awaiting ? awaited_coroutine(listing, frame) : 0;
	}
	return true;
}

static void read_task(struct listing *listing, uint64_t thread_state, uint64_t task)
{
	const struct task_search *search = listing->search;
	const struct python_heap *heap = &listing->heap;
	struct awaits before, after;
	char name[INTERPRETER_TEXT_BYTES] = "";

	if (!follow_awaits(listing, task, &before))
		return;
	const struct interpreted_stack *stack =
		search->name_frames(search->context, before.frames, before.count);

	if (search->wants_names) {
		uint64_t object = python_word(heap, task + listing->asyncio.task_name);

		// A task that was given no name has only its number.
		if (!python_string(heap, object, name))
			snprintf(name, sizeof(name), "Task-%u", python_small_int(heap, object));
	}
	// If it has run meanwhile, the frames may not belong together.
	if (stack && stack->count && follow_awaits(listing, task, &after) && after.count == before.count &&
	    memcmp(after.frames, before.frames, sizeof(after.frames)) == 0 &&
	    memcmp(after.instructions, before.instructions, sizeof(after.instructions)) == 0)
		search->take(
			search->context,
			&(struct suspended_task){.thread_state = thread_state, .name = name, .stack = stack});
}

// The list is circular, and each link begins with the pointer to the next.
static void read_thread(struct listing *listing, uint64_t thread_state)
{
	const struct task_search *search = listing->search;
	uint64_t head = thread_state + listing->asyncio.thread_tasks;

	for (uint64_t link = python_word(&listing->heap, head);
	     link && link != head && listing->passed < TASKS_MAX; link = python_word(&listing->heap, link))
		if (listing->passed++ % search->stride == search->phase % search->stride &&
		    listing->passed <= search->most)
			read_task(listing, thread_state, link - listing->asyncio.task_link);
}

uint64_t cpython_list_tasks(const struct task_search *search)
{
	const struct interpreter *interpreter = search->loaded.interpreter;
	const uint32_t *at = interpreter->offsets;
	struct listing listing = {.heap = {interpreter, at, search->memory}, .search = search};
	uint32_t steps = 0;

	if (!find_offsets(search, &listing.asyncio))
		return 0;
	for (uint64_t group = python_word(&listing.heap, search->loaded.bias + interpreter->layout.root +
								 at[PY_RUNTIME_INTERPRETERS]);
	     group && steps++ < THREADS_MAX;
	     group = python_word(&listing.heap, group + at[PY_INTERPRETER_NEXT]))
		for (uint64_t thread = python_word(&listing.heap, group + at[PY_INTERPRETER_THREADS]);
		     thread && steps++ < THREADS_MAX;
		     thread = python_word(&listing.heap, thread + at[PY_THREAD_NEXT]))
			read_thread(&listing, thread);
	id_map_free(&listing.is_coroutine_type);
	return listing.passed;
}
