// Reads kernel stacks by their functions' names.
#include "session/kernel_stack.h"

#include "analysis/frame_families.h"
#include "base/number.h"

enum { TRACING_FRAMES_MAX = 8 };

static bool ends_in_kernel(const struct catalog *catalog, stack_id stack)
{
	return catalog->frames.items[catalog->stacks.items[stack].frame].key.kind == FRAME_KERNEL;
}

// The name of the stack's innermost frame, or NULL unless that is the kernel's.
static const char *kernel_function(const struct catalog *catalog, struct symbolizer *symbolizer,
				   stack_id stack)
{
	frame_id frame = catalog->stacks.items[stack].frame;

	if (!ends_in_kernel(catalog, stack))
		return NULL;
	symbolizer_name_frame(symbolizer, frame);
	return catalog_function(catalog, frame);
}

stack_id kernel_stack_trim(struct catalog *catalog, struct symbolizer *symbolizer, stack_id stack)
{
	stack_id node = stack;
	const char *function;

	for (int depth = 0;
	     depth < TRACING_FRAMES_MAX && (function = kernel_function(catalog, symbolizer, node)); depth++) {
		node = catalog->stacks.items[node].caller;
		if (node && families_of_kernel_function(function, IN_FAMILY(TRACING)))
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

static enum waker_kind device_of(const char *function)
{
	family_set found = families_of_kernel_function(function, IN_FAMILY(DISK_COMPLETION) |
									 IN_FAMILY(NETWORK_COMPLETION) |
									 IN_FAMILY(TIMER_EXPIRY));

	if (found & IN_FAMILY(DISK_COMPLETION))
		return WAKER_DISK;
	if (found & IN_FAMILY(NETWORK_COMPLETION))
		return WAKER_NETWORK;
	return found ? WAKER_TIMER : WAKER_INTERRUPT;
}

enum waker_kind kernel_stack_waker(struct catalog *catalog, struct symbolizer *symbolizer, stack_id *stack)
{
	frame_id frames[KERNEL_DEPTH_MAX];
	size_t count = 0;
	enum waker_kind device = WAKER_INTERRUPT;
	bool named = false;
	const char *function;

	for (stack_id node = *stack;
	     count < COUNT_OF(frames) && (function = kernel_function(catalog, symbolizer, node));
	     node = catalog->stacks.items[node].caller) {
		frames[count++] = catalog->stacks.items[node].frame;
		named |= *function != '\0';
		if (families_of_kernel_function(function, IN_FAMILY(INTERRUPT_EXIT)))
			break;
		if (device == WAKER_INTERRUPT)
			device = device_of(function);
		if (!families_of_kernel_function(function, IN_FAMILY(INTERRUPT_ENTRY)))
			continue;
		*stack = with_frames(catalog, 0, frames, count);
		return device;
	}
	// Without names, an interrupt cannot be told from the thread under it.
	return named ? WAKER_THREAD : WAKER_UNKNOWN;
}
