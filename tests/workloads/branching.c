// Spins under ever new call paths, so that nearly every sample has a stack of its own. Usage: branching
// SECONDS
#include "workload.h"

static void descend(uint64_t path, int depth);

#define BRANCH(name)                                                                                         \
	static NAMED void name(uint64_t path, int depth)                                                     \
	{                                                                                                    \
		descend(path, depth);                                                                        \
		STAY_ON_STACK();                                                                             \
	}
BRANCH(left)
BRANCH(right)

static void descend(uint64_t path, int depth)
{
	if (depth)
		(path & 1 ? left : right)(path >> 1, depth - 1);
	else
		spin_us(50);
}

int main(int argc, char **argv)
{
	int64_t end_us = now_us() + (argc > 1 ? atol(argv[1]) : 1) * 1000000;

	for (uint64_t path = 0; now_us() < end_us; path += 0x9e3779b97f4a7c15)
		descend(path >> 20, 40);
	return 0;
}
