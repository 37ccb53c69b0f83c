// Reads a blocked thread's wait and stack from outside, without disturbing it.
#include "sources/sleeper.h"

#include <errno.h>

#include "base/id_map.h"
#include "base/number.h"
#include "os/procfs.h"
#include "sources/arch/signal_frame.h"
#include "sources/arch/syscall_registers.h"

#define LAYOUT_LIFETIME_NS NS_PER_S
#define ENDLESS_COPY_INTERVAL_NS NS_PER_S

enum {
	PAGE_BYTES = 4096,
	PIECES_MAX = 16,
	MODEST_COPY_BYTES = 64 << 10,
	KERNEL_TEXT_BYTES = 8192,
};

struct region {
	uint64_t start, end;
};

// A process's writable mappings, which bound its stacks.
struct layout {
	VECTOR(struct region) regions;
	uint64_t read_ns;
	bool is_32_bit;
};

struct known_thread {
	struct region walked; // The part of its stack that a complete walk has covered.
	uint64_t endless_copy_ns;
};

struct sleeper {
	struct stack_options options;
	struct id_map layouts; // By PID.
	struct id_map threads; // By TID.

	struct raw_stack stack;
	struct stack_piece pieces[PIECES_MAX];
	const char *kernel_names[KERNEL_DEPTH_MAX];
	char kernel_text[KERNEL_TEXT_BYTES];
	bool kernel_stacks_refused, refusal_is_noted;
	uint8_t *bytes; // STACK_COPY_MAX of them.
	size_t bytes_used;
};

struct sleeper *sleeper_new(const struct stack_options *options)
{
	struct sleeper *sleeper = NEW(struct sleeper);

	sleeper->options = *options;
	sleeper->bytes = allocate(STACK_COPY_MAX, 1);
	return sleeper;
}

static void layout_free(struct layout *layout)
{
	if (layout)
		vector_free(&layout->regions);
	free(layout);
}

void sleeper_free(struct sleeper *sleeper)
{
	if (!sleeper)
		return;
	id_map_for_each (entry, &sleeper->layouts)
		layout_free(entry->pointer);
	id_map_for_each (entry, &sleeper->threads)
		free(entry->pointer);
	id_map_free(&sleeper->layouts);
	id_map_free(&sleeper->threads);
	free(sleeper->bytes);
	free(sleeper);
}

void sleeper_forget(struct sleeper *sleeper, int32_t tid)
{
	layout_free(id_map_find(&sleeper->layouts, tid));
	free(id_map_find(&sleeper->threads, tid));
	id_map_remove(&sleeper->layouts, tid);
	id_map_remove(&sleeper->threads, tid);
}

static struct known_thread *know_thread(struct sleeper *sleeper, int32_t tid)
{
	struct known_thread *thread = id_map_find(&sleeper->threads, tid);

	if (!thread)
		id_map_put(&sleeper->threads, tid, thread = NEW(struct known_thread));
	return thread;
}

void sleeper_learn_stack_top(struct sleeper *sleeper, int32_t tid, uint64_t sp, uint64_t top)
{
	know_thread(sleeper, tid)->walked = (struct region){sp, top};
}

static void read_layout(struct layout *layout, int32_t pid)
{
	AUTO_FREE char *text = procfs_read_maps(pid);
	struct procfs_map map;

	layout->regions.count = 0;
	for (char *rest = text; text && procfs_next_map(&rest, &map);) {
		if (!map.writable)
			continue;
		// Neighbours are joined, as mlock() or madvise() on a part of a stack splits its mapping.
		if (layout->regions.count &&
		    layout->regions.items[layout->regions.count - 1].end == map.start)
			layout->regions.items[layout->regions.count - 1].end = map.end;
		else
			vector_push(&layout->regions, (struct region){map.start, map.end});
		layout->is_32_bit = map.end <= UINT32_MAX;
	}
	layout->read_ns = monotonic_ns();
}

static int compare_address_to_region(const void *key, const void *item)
{
	uint64_t address = *(const uint64_t *)key;
	const struct region *region = item;

	return (address >= region->end) - (address < region->start);
}

static const struct region *find_region(const struct layout *layout, uint64_t address)
{
	if (!layout->regions.count)
		return NULL;
	return bsearch(&address, layout->regions.items, layout->regions.count, sizeof(struct region),
		       compare_address_to_region);
}

// The process's layout, read afresh if it is old or lacks `sp`.
static const struct layout *layout_around(struct sleeper *sleeper, int32_t pid, uint64_t sp)
{
	struct layout *layout = id_map_find(&sleeper->layouts, pid);

	if (!layout)
		id_map_put(&sleeper->layouts, pid, layout = NEW(struct layout));
	if (!find_region(layout, sp) || monotonic_ns() - layout->read_ns > LAYOUT_LIFETIME_NS)
		read_layout(layout, pid);
	return layout;
}

// The addresses that a walk from `sp` may need.
static struct region stack_extent(struct sleeper *sleeper, int32_t pid, int32_t tid, uint64_t sp)
{
	const struct region *mapping = find_region(layout_around(sleeper, pid, sp), sp);
	const struct region *walked = &know_thread(sleeper, tid)->walked;
	struct region extent = {0};

	if (!mapping)
		return extent;
	extent.start = MAX(excess(sp, RED_ZONE_BYTES), mapping->start);
	extent.end = mapping->end;
	if (sp < walked->end && walked->start >= mapping->start)
		extent.end = MIN(extent.end, walked->end);
	return extent;
}

// A range with no end in reach is mostly a small stack inside a heap, as a goroutine's is. An occasional
// full copy lets a walk find the top of one that is really deep.
static size_t copy_limit(struct sleeper *sleeper, int32_t tid, struct region range)
{
	struct known_thread *thread = know_thread(sleeper, tid);
	size_t room = STACK_COPY_MAX - sleeper->bytes_used;
	uint64_t now_ns = monotonic_ns();

	if (range.end - range.start <= room)
		return room;
	if (thread->endless_copy_ns && now_ns - thread->endless_copy_ns < ENDLESS_COPY_INTERVAL_NS)
		return MIN(room, MODEST_COPY_BYTES);
	thread->endless_copy_ns = now_ns;
	return room;
}

// Appends the readable parts of a range as pieces.
static void copy_range(struct sleeper *sleeper, int32_t tid, struct region range, struct raw_stack *stack)
{
	size_t limit = copy_limit(sleeper, tid, range);
	uint64_t end = MIN(range.end, range.start + limit);

	stack->copy_is_cut = end < range.end;
	for (uint64_t address = range.start; address < end && stack->piece_count < PIECES_MAX;) {
		uint8_t *bytes = sleeper->bytes + sleeper->bytes_used;
		size_t size = procfs_read_memory(tid, address, bytes, end - address);

		if (!size && errno != EFAULT && errno != EIO)
			return;
		if (size)
			sleeper->pieces[stack->piece_count++] = (struct stack_piece){address, bytes, size};
		sleeper->bytes_used += size;
		address = ((address + size) | (PAGE_BYTES - 1)) + 1;
	}
}

bool sleeper_copy_stack(struct sleeper *sleeper, int32_t pid, int32_t tid, struct raw_stack *stack)
{
	uint64_t sp = stack->registers.value[REGISTER_SP];
	struct stack_piece *first = sleeper->pieces;
	struct signal_frame frame;

	sleeper->bytes_used = 0;
	stack->pieces = sleeper->pieces;
	stack->piece_count = 0;
	stack->registers.is_32_bit |= layout_around(sleeper, pid, sp)->is_32_bit;
	copy_range(sleeper, tid, stack_extent(sleeper, pid, tid, sp), stack);
	if (!stack->piece_count || !signal_frame_find(first, sp, &frame))
		return stack->piece_count;

	sleeper->bytes_used = first->size = MIN(first->size, frame.stack_top - first->address);
	stack->piece_count = 1;
	copy_range(sleeper, tid, stack_extent(sleeper, pid, tid, frame.interrupted_sp), stack);
	return true;
}

static void read_kernel_side(struct sleeper *sleeper, int32_t pid, int32_t tid)
{
	char *text = sleeper->kernel_text;

	if (sleeper->kernel_stacks_refused || !procfs_read(pid, tid, "stack", text, KERNEL_TEXT_BYTES)) {
		sleeper->kernel_stacks_refused |= errno == EACCES;
		procfs_read(pid, tid, "wchan", text, KERNEL_TEXT_BYTES);
	}
	sleeper->stack.kernel_names = sleeper->kernel_names;
	sleeper->stack.kernel_count = procfs_parse_kernel_stack(
		text, sleeper->kernel_names, MIN(sleeper->options.kernel_depth, KERNEL_DEPTH_MAX));
}

static void read_user_side(struct sleeper *sleeper, int32_t pid, int32_t tid,
			   const struct procfs_syscall *syscall)
{
	struct raw_stack *stack = &sleeper->stack;

	stack->registers.is_32_bit = layout_around(sleeper, pid, syscall->sp)->is_32_bit;
	if (!sleeper->options.user_depth)
		return;
	register_set(&stack->registers, REGISTER_SP, syscall->sp);
	register_set(&stack->registers, REGISTER_IP, syscall->ip);
	if (syscall->number >= 0)
		syscall_set_registers(&stack->registers, syscall->arguments);
	sleeper_copy_stack(sleeper, pid, tid, stack);
}

static bool has_exited(int32_t pid, int32_t tid)
{
	struct procfs_stat stat;

	return !procfs_read_stat(pid, tid, &stat) || procfs_has_exited(&stat);
}

enum sleeper_result sleeper_read(struct sleeper *sleeper, int32_t pid, int32_t tid,
				 struct sleeper_reading *reading)
{
	uint64_t began_ns = monotonic_ns();
	struct procfs_schedstat before;
	struct procfs_syscall syscall;

	if (!procfs_read_schedstat(pid, tid, &before) || !procfs_read_syscall(pid, tid, &syscall))
		return procfs_is_exiting(pid, tid) ? SLEEPER_GONE : SLEEPER_REFUSED;
	if (syscall.running)
		return SLEEPER_AWAKE;
	if (!syscall.ip && has_exited(pid, tid))
		return SLEEPER_GONE;

	sleeper->stack = (struct raw_stack){.kernel_only = !syscall.ip};
	if (sleeper->options.kernel_depth)
		read_kernel_side(sleeper, pid, tid);
	if (syscall.ip)
		read_user_side(sleeper, pid, tid, &syscall);

	reading->call = (struct syscall_call){.pid = pid,
					      .tid = tid,
					      .number = syscall.ip ? syscall.number : -1,
					      .is_32_bit = sleeper->stack.registers.is_32_bit,
					      .in_progress = true};
	memcpy(reading->call.arguments, syscall.arguments, sizeof(syscall.arguments));
	reading->event = (struct event){.type = EVENT_WAIT_STACK,
					.pid = pid,
					.tid = tid,
					.cpu = -1,
					.stack = &sleeper->stack,
					.wait_stack = {began_ns, syscall_wait_cause(&reading->call)}};
	reading->event.time_ns = monotonic_ns();

	// It was off the CPU when `syscall` was read, so it can have run since only by arriving on one.
	if (!procfs_read_schedstat(pid, tid, &reading->schedstat))
		return procfs_is_exiting(pid, tid) ? SLEEPER_GONE : SLEEPER_REFUSED;
	return reading->schedstat.arrivals == before.arrivals ? SLEEPER_READ : SLEEPER_AWAKE;
}

void sleeper_note_refusal(struct sleeper *sleeper, int32_t pid, struct event_sink sink, uint64_t time_ns)
{
	struct error refusal;

	if (sleeper->refusal_is_noted || procfs_check_access(pid, &refusal))
		return;
	sleeper->refusal_is_noted = true;
	error_prefix(&refusal, "some waits have no stack");
	event_emit_note(sink, time_ns, refusal.message);
}
