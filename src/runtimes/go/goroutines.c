// Goes through the runtime's list of goroutines, and walks the stacks of those that are parked.
#include "runtimes/go/goroutines.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/number.h"
#include "base/text.h"
#include "model/options.h"
#include "runtimes/runtime.h"

enum {
	WORD = 8,
	STATUS_WAITING = 4,
	STATUS_LEAKED = 10,       // From 1.26: waiting, and found to be so for ever.
	STATUS_SCANNING = 0x1000, // Added while the collector reads the stack.
	GOROUTINES_MAX = 1 << 26, // Their smallest stacks alone would fill 128 GiB.
	WINDOW_BYTES = 8192,      // A handler of net/http has used 2 to 4 KiB when it waits.
	STEPS_MAX = 1 << 16,      // Bounds the cache. Large programs wait at a few thousand addresses.
};

// A step is these bits, and in its upper half the depth of the frame.
enum { STEP_KNOWN = 1, STEP_ROOT = 2, STEP_WRAPPER = 4, STEP_RUNTIME = 8, STEP_INJECTED = 16 };

// It has no padding, so that two can be compared.
struct goroutine {
	uint64_t stack_low, stack_high, thread, sp, pc, self, id;
	uint32_t status;
	uint32_t run_count; // Its low byte. It grows whenever the goroutine stops running.
};

struct listing {
	struct go_program *program;
	uint64_t bias;
	const struct task_search *search;

	uint64_t window_address; // Part of the stack that is being walked.
	size_t window_size;
	uint8_t window[WINDOW_BYTES];
	uint64_t chain[USER_DEPTH_MAX];
};

static bool read_exactly(const struct listing *listing, uint64_t address, void *bytes, size_t size)
{
	struct remote_memory memory = listing->search->memory;

	return memory.read(memory.context, address, bytes, size) == size;
}

static uint64_t word_at(const uint8_t *bytes, size_t index)
{
	uint64_t word;

	memcpy(&word, bytes + index * WORD, WORD);
	return word;
}

// False unless it is parked. One that is marked as waiting while it helps the collector still has a thread.
static bool read_parked(const struct listing *listing, uint64_t address, struct goroutine *goroutine)
{
	const uint32_t *at = listing->program->layout.at;
	uint8_t bytes[GOROUTINE_BYTES_MAX];
	uint32_t status;

	if (!read_exactly(listing, address, bytes, listing->program->layout.bytes))
		return false;
	memcpy(&status, bytes + at[G_STATUS], sizeof(status));
	*goroutine = (struct goroutine){.stack_low = word_at(bytes + at[G_STACK], 0),
					.stack_high = word_at(bytes + at[G_STACK], 1),
					.thread = word_at(bytes + at[G_THREAD], 0),
					.sp = word_at(bytes + at[G_CONTEXT], 0),
					.pc = word_at(bytes + at[G_CONTEXT], 1),
					.self = word_at(bytes + at[G_CONTEXT], 2),
					.id = word_at(bytes + at[G_ID], 0),
					.status = status & ~(uint32_t)STATUS_SCANNING,
					.run_count = bytes[at[G_RUN_COUNT]]};
	return (goroutine->status == STATUS_WAITING || goroutine->status == STATUS_LEAKED) &&
	       !goroutine->thread && goroutine->self == address && goroutine->stack_low <= goroutine->sp &&
	       goroutine->sp < goroutine->stack_high;
}

// 0 outside Go's code.
static uint64_t find_step(struct go_program *program, uint64_t address)
{
	uint64_t step = id_map_get(&program->steps, address);
	struct locations names;
	struct go_frame frame;

	if (step || !go_table_frame(&program->table, address, &frame))
		return step;
	step = (uint64_t)frame.depth_bytes << 32 | STEP_KNOWN;
	if (strcmp(frame.function, "runtime.goexit") == 0)
		step |= STEP_ROOT;
	if (starts_with(frame.function, "runtime."))
		step |= STEP_RUNTIME;
	if (has_link_register(program->architecture) && go_frame_is_injected(&frame))
		step |= STEP_INJECTED;
	// A wrapper is needed where the function that it wraps was inlined into it.
	if (frame.function_id == program->wrapper_id && go_table_find(&program->table, address, &names) &&
	    names.count == 1)
		step |= STEP_WRAPPER;
	if (program->steps.count == STEPS_MAX)
		id_map_free(&program->steps);
	id_map_set(&program->steps, address, step);
	return step;
}

static bool read_stack(struct listing *listing, const struct goroutine *goroutine, uint64_t address,
		       uint64_t *word)
{
	if (address < goroutine->sp || address > goroutine->stack_high ||
	    goroutine->stack_high - address < WORD)
		return false;
	if (listing->window_size < WORD || address - listing->window_address > listing->window_size - WORD) {
		listing->window_address = address;
		listing->window_size = MIN(goroutine->stack_high - address, WINDOW_BYTES);
		if (!read_exactly(listing, address, listing->window, listing->window_size))
			return false;
	}
	*word = word_at(listing->window + (address - listing->window_address), 0);
	return true;
}

// Where the frame at `sp` has its return address, or 0. Moves `sp` to the caller's.
static uint64_t leave_frame(const struct go_program *program, uint64_t step, bool was_interrupted,
			    uint64_t *sp)
{
	uint64_t depth = step >> 32, slot = *sp;

	if (!has_link_register(program->architecture)) {
		*sp += depth + WORD;
		return slot + depth;
	}
	*sp += depth + (step & STEP_INJECTED ? ARM64_INJECTED_BYTES : 0);
	if (depth)
		return slot;
	return was_interrupted ? slot - ARM64_INJECTED_BYTES : 0;
}

// As Go's own tracebacks do, it leaves out wrappers, and is false for the goroutines that only the runtime
// uses.
static bool walk(struct listing *listing, const struct goroutine *goroutine, struct suspended_task *task)
{
	uint64_t sp = goroutine->sp, pc = goroutine->pc;
	bool is_runtimes_own = true, was_interrupted = false;

	listing->window_size = 0;
	task->chain_end = WALK_DEPTH_LIMIT;
	for (uint32_t depth = 0; depth < USER_DEPTH_MAX; depth++) {
		uint64_t step = find_step(listing->program, pc - !was_interrupted - listing->bias);

		// The leaf's address is a return address too, but a chain begins inside an instruction.
		if (!depth || !(step & STEP_WRAPPER))
			listing->chain[task->chain_length++] = pc - !depth;
		is_runtimes_own &= (step & STEP_RUNTIME) != 0;
		if (step & STEP_ROOT) {
			task->chain_end = WALK_ROOT;
			return !is_runtimes_own;
		}
		uint64_t slot = leave_frame(listing->program, step, was_interrupted, &sp);

		was_interrupted = step & STEP_INJECTED;
		if (!step || !read_stack(listing, goroutine, slot, &pc)) {
			task->chain_end = step ? WALK_UNREADABLE : WALK_NO_TABLE;
			break;
		}
	}
	return true;
}

static void read_goroutine(struct listing *listing, uint64_t address)
{
	const struct task_search *search = listing->search;
	char name[sizeof("18446744073709551615")] = "";
	struct suspended_task task = {.name = name, .chain = listing->chain};
	struct goroutine before, after;

	// If it has run meanwhile, or its stack has moved, the frames may not belong together.
	if (!read_parked(listing, address, &before) || !walk(listing, &before, &task) ||
	    !read_parked(listing, address, &after) || memcmp(&before, &after, sizeof(before)) != 0)
		return;
	if (search->wants_names)
		snprintf(name, sizeof(name), "%" PRIu64, before.id);
	search->take(search->context, &task);
}

uint64_t goroutines_list(struct go_program *program, uint64_t bias, const struct task_search *search)
{
	struct listing listing = {.program = program, .bias = bias, .search = search};
	struct {
		uint64_t items, count;
	} all;

	if (!read_exactly(&listing, bias + program->all_goroutines, &all, sizeof(all)) ||
	    all.count > GOROUTINES_MAX)
		return 0;
	for (uint64_t i = search->phase % search->stride; i < MIN(all.count, search->most);
	     i += search->stride) {
		uint64_t address;

		if (read_exactly(&listing, all.items + i * WORD, &address, sizeof(address)))
			read_goroutine(&listing, address);
	}
	return all.count;
}
