// Spins in two levels of inlined calls, in a function that stripping leaves without a name.
// Compiled once more with SECOND_UNIT, it gives debug data a second unit with much in common.
#include "workload.h"

static volatile long counter;

INLINED void innermost(long rounds)
{
	for (long i = 0; i < rounds; i++)
		counter += i; // The hot line.
}

INLINED void middle(long rounds)
{
	innermost(rounds);
	if (__builtin_expect(counter == 1, 0))
		abort();
	innermost(rounds / 2);
}

static NAMED void outer(int64_t duration_us)
{
	for (int64_t end_us = now_us() + duration_us; now_us() < end_us;)
		middle(100000);
}

#ifdef SECOND_UNIT
void second_unit(int64_t duration_us)
{
	outer(duration_us);
	middle(duration_us);
}
#else
int main(int count, char **arguments)
{
	outer(count > 1 ? atoi(arguments[1]) * 1000 : 300000);
	STAY_ON_STACK();
	return 0;
}
#endif
