// Counts steps, and every so many of them looks at the heap, which covers whatever a file makes grow.
#include "session/allowance.h"

#include <malloc.h>

#include "base/number.h"

enum {
	BASE_BYTES = 256 << 20,
	BYTES_PER_INPUT_BYTE = 256,
	BASE_STEPS = 1 << 26,
	STEPS_PER_INPUT_BYTE = 512,
	STEPS_BETWEEN_HEAP_LOOKS = 1 << 18,
};

static size_t heap_bytes(void)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

struct allowance allowance_start(void)
{
	return (struct allowance){.first_heap_bytes = heap_bytes()};
}

bool allowance_spend(struct allowance *allowance, uint64_t steps, uint64_t input_bytes)
{
	allowance->steps += steps;
	if (allowance->exceeded || allowance->steps < allowance->next_heap_look_steps)
		return !allowance->exceeded;
	allowance->next_heap_look_steps = allowance->steps + STEPS_BETWEEN_HEAP_LOOKS;
	if (excess(heap_bytes(), allowance->first_heap_bytes) >
	    BASE_BYTES + input_bytes * BYTES_PER_INPUT_BYTE)
		allowance->exceeded = "memory";
	else if (allowance->steps > BASE_STEPS + input_bytes * STEPS_PER_INPUT_BYTE)
		allowance->exceeded = "work";
	return !allowance->exceeded;
}

bool allowance_check(const struct allowance *allowance, struct error *err)
{
	return !allowance->exceeded || fail(err,
					    "it takes far more %s than dwell's limit for a file of its size; "
					    "record it again, without -z",
					    allowance->exceeded);
}
