// Reads a blocked thread's wait and stack from outside, without disturbing it.
#include "sources/procfs_sampler.h"

#include <errno.h>

#include "base/id_map.h"
#include "base/number.h"
#include "os/procfs.h"
#include "sources/arch/signal_frame.h"
#include "sources/arch/syscall_registers.h"
#include "sources/interpreter_reader.h"

#define LAYOUT_LIFETIME_NS NS_PER_S
#define ENDLESS_COPY_INTERVAL_NS NS_PER_S

enum {
	PAGE_BYTES = 4096, // The smallest. A larger page that cannot be read is passed in several steps.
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

struct procfs_sampler {
	struct stack_options options;
	struct id_map layouts; // By PID.
	struct id_map threads; // By TID.
	struct procfs_targets *targets;
	struct interpreter_reader *interpreters;

	struct raw_stack stack;
	struct stack_piece pieces[PIECES_MAX];
	const char *kernel_names[KERNEL_DEPTH_MAX];
	char kernel_text[KERNEL_TEXT_BYTES];
	bool kernel_stacks_refused, refusal_is_noted;
	uint8_t *bytes; // STACK_COPY_MAX of them.
	size_t bytes_used;
};

struct procfs_sampler *procfs_sampler_new(const struct stack_options *options)
{
	struct procfs_sampler *sampler = NEW(struct procfs_sampler);

	sampler->options = *options;
	sampler->targets = procfs_targets_new();
	sampler->interpreters = interpreter_reader_new(options);
	sampler->bytes = allocate(STACK_COPY_MAX, 1);
	return sampler;
}

static void layout_free(struct layout *layout)
{
	if (layout)
		vector_free(&layout->regions);
	free(layout);
}

void procfs_sampler_free(struct procfs_sampler *sampler)
{
	if (!sampler)
		return;
	id_map_for_each (entry, &sampler->layouts)
		layout_free(entry->pointer);
	id_map_for_each (entry, &sampler->threads)
		free(entry->pointer);
	id_map_free(&sampler->layouts);
	id_map_free(&sampler->threads);
	procfs_targets_free(sampler->targets);
	interpreter_reader_free(sampler->interpreters);
	free(sampler->bytes);
	free(sampler);
}

struct interpreter_reader *procfs_sampler_interpreters(struct procfs_sampler *sampler)
{
	return sampler->interpreters;
}

void procfs_sampler_forget(struct procfs_sampler *sampler, int32_t tid)
{
	interpreter_reader_forget(sampler->interpreters, tid);
	layout_free(id_map_find(&sampler->layouts, tid));
	free(id_map_find(&sampler->threads, tid));
	id_map_remove(&sampler->layouts, tid);
	id_map_remove(&sampler->threads, tid);
}

static struct known_thread *know_thread(struct procfs_sampler *sampler, int32_t tid)
{
	struct known_thread *thread = id_map_find(&sampler->threads, tid);

	if (!thread)
		id_map_put(&sampler->threads, tid, thread = NEW(struct known_thread));
	return thread;
}

void procfs_sampler_learn_stack_top(struct procfs_sampler *sampler, int32_t tid, uint64_t sp, uint64_t top)
{
	know_thread(sampler, tid)->walked = (struct region){sp, top};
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
static const struct layout *layout_around(struct procfs_sampler *sampler, int32_t pid, uint64_t sp)
{
	struct layout *layout = id_map_find(&sampler->layouts, pid);

	if (!layout)
		id_map_put(&sampler->layouts, pid, layout = NEW(struct layout));
	if (!find_region(layout, sp) || monotonic_ns() - layout->read_ns > LAYOUT_LIFETIME_NS)
		read_layout(layout, pid);
	return layout;
}

// The addresses that a walk from `sp` may need.
static struct region stack_extent(struct procfs_sampler *sampler, int32_t pid, int32_t tid, uint64_t sp)
{
	// arm64 ignores an address's top byte, and some allocators keep a tag there.
	uint64_t tag = ARCHITECTURE_NATIVE == ARCHITECTURE_ARM64 ? sp & UINT64_C(0xff) << 56 : 0;
	const struct region *mapping = find_region(layout_around(sampler, pid, sp - tag), sp - tag);
	const struct region *walked = &know_thread(sampler, tid)->walked;
	struct region extent = {0};

	if (!mapping)
		return extent;
	extent.start = MAX(saturating_sub(sp, RED_ZONE_BYTES), tag + mapping->start);
	extent.end = tag + mapping->end;
	if (sp < walked->end && walked->start >= tag + mapping->start)
		extent.end = MIN(extent.end, walked->end);
	return extent;
}

// A range with no end in reach is mostly a small stack inside a heap, as a goroutine's is. An occasional
// full copy lets a walk find the top of one that is really deep.
static size_t copy_limit(struct procfs_sampler *sampler, int32_t tid, struct region range)
{
	struct known_thread *thread = know_thread(sampler, tid);
	size_t room = STACK_COPY_MAX - sampler->bytes_used;
	uint64_t now_ns = monotonic_ns();

	if (range.end - range.start <= room)
		return room;
	if (thread->endless_copy_ns && now_ns - thread->endless_copy_ns < ENDLESS_COPY_INTERVAL_NS)
		return MIN(room, MODEST_COPY_BYTES);
	thread->endless_copy_ns = now_ns;
	return room;
}

// Appends the readable parts of a range as pieces.
static void copy_range(struct procfs_sampler *sampler, int32_t tid, struct region range,
		       struct raw_stack *stack)
{
	size_t limit = copy_limit(sampler, tid, range);
	uint64_t end = MIN(range.end, range.start + limit);

	stack->copy_is_cut = end < range.end;
	for (uint64_t address = range.start; address < end && stack->piece_count < PIECES_MAX;) {
		uint8_t *bytes = sampler->bytes + sampler->bytes_used;
		size_t size = procfs_read_memory(tid, address, bytes, end - address);

		if (!size && errno != EFAULT && errno != EIO)
			return;
		if (size)
			sampler->pieces[stack->piece_count++] = (struct stack_piece){address, bytes, size};
		sampler->bytes_used += size;
		address = ((address + size) | (PAGE_BYTES - 1)) + 1;
	}
}

bool procfs_sampler_copy_stack(struct procfs_sampler *sampler, int32_t pid, int32_t tid,
			       struct raw_stack *stack)
{
	uint64_t sp = stack->registers.value[REGISTER_SP];
	struct stack_piece *first = sampler->pieces;
	struct signal_frame frame;

	sampler->bytes_used = 0;
	stack->interpreted = interpreter_reader_read(sampler->interpreters, pid, tid, THREAD_IS_STILL);
	stack->pieces = sampler->pieces;
	stack->piece_count = 0;
	if (layout_around(sampler, pid, sp)->is_32_bit)
		stack->registers.architecture = ARCHITECTURE_NATIVE_32_BIT;
	copy_range(sampler, tid, stack_extent(sampler, pid, tid, sp), stack);
	if (!stack->piece_count || !signal_frame_find(first, sp, &frame))
		return stack->piece_count;

	sampler->bytes_used = first->size = MIN(first->size, frame.stack_top - first->address);
	stack->piece_count = 1;
	copy_range(sampler, tid, stack_extent(sampler, pid, tid, frame.interrupted_sp), stack);
	return true;
}

static void read_kernel_side(struct procfs_sampler *sampler, int32_t pid, int32_t tid)
{
	char *text = sampler->kernel_text;

	if (sampler->kernel_stacks_refused || !procfs_read(pid, tid, "stack", text, KERNEL_TEXT_BYTES)) {
		sampler->kernel_stacks_refused |= errno == EACCES;
		procfs_read(pid, tid, "wchan", text, KERNEL_TEXT_BYTES);
	}
	sampler->stack.kernel_names = sampler->kernel_names;
	sampler->stack.kernel_count = procfs_parse_kernel_stack(
		text, sampler->kernel_names, MIN(sampler->options.kernel_depth, KERNEL_DEPTH_MAX));
}

static void read_user_side(struct procfs_sampler *sampler, int32_t pid, int32_t tid,
			   const struct procfs_syscall *syscall)
{
	struct raw_stack *stack = &sampler->stack;

	stack->registers.architecture =
		native_architecture(layout_around(sampler, pid, syscall->sp)->is_32_bit);
	if (!sampler->options.user_depth)
		return;
	register_set(&stack->registers, REGISTER_SP, syscall->sp);
	register_set(&stack->registers, REGISTER_IP, syscall->ip);
	if (syscall->number >= 0)
		syscall_set_registers(&stack->registers, syscall->arguments);
	procfs_sampler_copy_stack(sampler, pid, tid, stack);
}

static bool has_exited(int32_t pid, int32_t tid)
{
	struct procfs_stat stat;

	return !procfs_read_stat(pid, tid, &stat) || procfs_has_exited(&stat);
}

struct procfs_targets *procfs_sampler_targets(struct procfs_sampler *sampler)
{
	return sampler->targets;
}

// This can take longer than the rest. If the wait ends meanwhile, it is only the target that is lost.
static void read_target(struct procfs_sampler *sampler, struct procfs_sample *procfs_sample)
{
	static const struct raw_target unknown;
	const struct syscall_invocation *call = &procfs_sample->call;
	const struct raw_target *target = procfs_targets_find(sampler->targets, call);
	struct procfs_schedstat after;

	procfs_sample->event.target = target->kind && procfs_read_schedstat(call->pid, call->tid, &after) &&
						      after.arrivals == procfs_sample->schedstat.arrivals
					      ? target
					      : &unknown;
}

enum procfs_sample_result procfs_sampler_read(struct procfs_sampler *sampler, int32_t pid, int32_t tid,
					      struct procfs_sample *procfs_sample)
{
	uint64_t began_ns = monotonic_ns();
	struct procfs_schedstat before;
	struct procfs_syscall syscall;

	if (!procfs_read_schedstat(pid, tid, &before) || !procfs_read_syscall(pid, tid, &syscall))
		return procfs_is_exiting(pid, tid) ? PROCFS_SAMPLE_GONE : PROCFS_SAMPLE_REFUSED;
	if (syscall.running)
		return PROCFS_SAMPLE_AWAKE;
	if (!syscall.ip && has_exited(pid, tid))
		return PROCFS_SAMPLE_GONE;

	sampler->stack =
		(struct raw_stack){.registers.architecture = ARCHITECTURE_NATIVE, .kernel_only = !syscall.ip};
	if (sampler->options.kernel_depth)
		read_kernel_side(sampler, pid, tid);
	if (syscall.ip)
		read_user_side(sampler, pid, tid, &syscall);

	procfs_sample->call =
		(struct syscall_invocation){.pid = pid,
					    .tid = tid,
					    .number = syscall.ip ? syscall.number : -1,
					    .architecture = sampler->stack.registers.architecture,
					    .in_progress = true};
	memcpy(procfs_sample->call.arguments, syscall.arguments, sizeof(syscall.arguments));
	procfs_sample->event =
		(struct event){.type = EVENT_WAIT_STACK,
			       .pid = pid,
			       .tid = tid,
			       .cpu = -1,
			       .stack = &sampler->stack,
			       .wait_stack = {began_ns, syscall_wait_cause(&procfs_sample->call)}};
	procfs_sample->event.time_ns = monotonic_ns();

	// It was off the CPU when `syscall` was read, so it can have run since only by arriving on one.
	if (!procfs_read_schedstat(pid, tid, &procfs_sample->schedstat))
		return procfs_is_exiting(pid, tid) ? PROCFS_SAMPLE_GONE : PROCFS_SAMPLE_REFUSED;
	if (procfs_sample->schedstat.arrivals != before.arrivals)
		return PROCFS_SAMPLE_AWAKE;
	read_target(sampler, procfs_sample);
	return PROCFS_SAMPLE_TAKEN;
}

void procfs_sampler_note_refusal(struct procfs_sampler *sampler, int32_t pid, struct event_sink sink,
				 uint64_t time_ns)
{
	struct error refusal;

	if (sampler->refusal_is_noted || procfs_check_access(pid, &refusal))
		return;
	sampler->refusal_is_noted = true;
	error_prefix(&refusal, "some waits have no stack");
	event_emit_note(sink, time_ns, refusal.message);
}
