// Reads kernel stacks by their functions' names.
#include "session/kernel_stack.h"

#include "analysis/frame_families.h"
#include "base/number.h"

enum { TRACING_FRAMES_MAX = 8 };

// What a kernel frame's name says of it. Each frame has one of the first two.
enum role {
	NAMED = 1 << 0,
	UNNAMED = 1 << 1,
	TRACES = 1 << 2,
	ENTERS_INTERRUPT = 1 << 3,
	LEAVES_INTERRUPT = 1 << 4,
	SERVES_DISK = 1 << 5,
	SERVES_NETWORK = 1 << 6,
	SERVES_TIMER = 1 << 7,
};

static bool ends_in_kernel(const struct catalog *catalog, stack_id stack)
{
	return catalog->frames.items[catalog->stacks.items[stack].frame].key.kind == FRAME_KERNEL;
}

#define ROLE_FAMILIES                                                                                        \
	(IN_FAMILY(TRACING) | IN_FAMILY(INTERRUPT_ENTRY) | IN_FAMILY(INTERRUPT_EXIT) |                       \
	 IN_FAMILY(DISK_COMPLETION) | IN_FAMILY(NETWORK_COMPLETION) | IN_FAMILY(TIMER_EXPIRY))

// Matching a name takes longer than walking a stack, so it is done once for each frame.
static unsigned roles_of(struct catalog *catalog, struct symbolizer *symbolizer, stack_id stack)
{
	frame_id frame = catalog->stacks.items[stack].frame;

	if (catalog->frames.items[frame].kernel_roles)
		return catalog->frames.items[frame].kernel_roles;
	symbolizer_name_frame(symbolizer, frame);
	const char *name = catalog_function(catalog, frame);
	family_set found = families_of_kernel_function(name, ROLE_FAMILIES);

	return catalog->frames.items[frame].kernel_roles =
		       (*name ? NAMED : UNNAMED) | (found & IN_FAMILY(TRACING) ? TRACES : 0) |
		       (found & IN_FAMILY(INTERRUPT_ENTRY) ? ENTERS_INTERRUPT : 0) |
		       (found & IN_FAMILY(INTERRUPT_EXIT) ? LEAVES_INTERRUPT : 0) |
		       (found & IN_FAMILY(DISK_COMPLETION) ? SERVES_DISK : 0) |
		       (found & IN_FAMILY(NETWORK_COMPLETION) ? SERVES_NETWORK : 0) |
		       (found & IN_FAMILY(TIMER_EXPIRY) ? SERVES_TIMER : 0);
}

stack_id kernel_stack_trim(struct catalog *catalog, struct symbolizer *symbolizer, stack_id stack)
{
	stack_id node = stack;

	for (int depth = 0; depth < TRACING_FRAMES_MAX && ends_in_kernel(catalog, node); depth++) {
		unsigned roles = roles_of(catalog, symbolizer, node);

		node = catalog->stacks.items[node].caller;
		if (node && roles & TRACES)
			stack = node;
	}
	return stack;
}

static stack_id with_frames(struct catalog *catalog, stack_id stack, const frame_id *innermost_first,
			    size_t count)
{
	while (count)
		stack = catalog_stack(catalog, stack, innermost_first[--count]);
	return stack;
}

stack_id kernel_stack_limit(struct catalog *catalog, stack_id stack, uint32_t depth)
{
	frame_id frames[KERNEL_DEPTH_MAX];
	size_t count = 0;

	if (depth >= KERNEL_DEPTH_MAX)
		return stack;
	for (; ends_in_kernel(catalog, stack); stack = catalog->stacks.items[stack].caller)
		if (count < depth)
			frames[count++] = catalog->stacks.items[stack].frame;
	return with_frames(catalog, stack, frames, count);
}

static enum waker_kind device_of(unsigned roles)
{
	if (roles & SERVES_DISK)
		return WAKER_DISK;
	if (roles & SERVES_NETWORK)
		return WAKER_NETWORK;
	return roles & SERVES_TIMER ? WAKER_TIMER : WAKER_INTERRUPT;
}

enum waker_kind kernel_stack_waker(struct catalog *catalog, struct symbolizer *symbolizer, stack_id *stack)
{
	frame_id frames[KERNEL_DEPTH_MAX];
	size_t count = 0;
	enum waker_kind device = WAKER_INTERRUPT;
	bool named = false;

	for (stack_id node = *stack; count < COUNT_OF(frames) && ends_in_kernel(catalog, node);
	     node = catalog->stacks.items[node].caller) {
		unsigned roles = roles_of(catalog, symbolizer, node);

		frames[count++] = catalog->stacks.items[node].frame;
		named |= roles & NAMED;
		if (roles & LEAVES_INTERRUPT)
			break;
		if (device == WAKER_INTERRUPT)
			device = device_of(roles);
		if (!(roles & ENTERS_INTERRUPT))
			continue;
		*stack = with_frames(catalog, 0, frames, count);
		return device;
	}
	// Without names, an interrupt cannot be told from the thread under it.
	return named ? WAKER_THREAD : WAKER_UNKNOWN;
}
