// Counts work, and every so often looks at the heap, which covers whatever a file makes grow.
#include "session/input_limits.h"

#include <malloc.h>

#include "base/number.h"

enum {
	BASE_BYTES = 256 << 20,
	BYTES_PER_INPUT_BYTE = 256,
	BASE_WORK = 1 << 26,
	WORK_PER_INPUT_BYTE = 512,
	WORK_BETWEEN_HEAP_LOOKS = 1 << 18,
};

static size_t heap_bytes(void)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

struct input_limits input_limits_start(void)
{
	return (struct input_limits){.first_heap_bytes = heap_bytes()};
}

bool input_limits_spend(struct input_limits *limits, uint64_t work, uint64_t input_bytes)
{
	limits->work += work;
	if (limits->exceeded || limits->work < limits->next_heap_look_work)
		return !limits->exceeded;
	limits->next_heap_look_work = limits->work + WORK_BETWEEN_HEAP_LOOKS;
	if (saturating_sub(heap_bytes(), limits->first_heap_bytes) >
	    BASE_BYTES + input_bytes * BYTES_PER_INPUT_BYTE)
		limits->exceeded = "memory";
	else if (limits->work > BASE_WORK + input_bytes * WORK_PER_INPUT_BYTE)
		limits->exceeded = "work";
	return !limits->exceeded;
}

bool input_limits_check(const struct input_limits *limits, struct error *err)
{
	return !limits->exceeded || fail(err,
					 "it takes far more %s than dwell's limit for a file of its size; "
					 "record it again, without -z",
					 limits->exceeded);
}
