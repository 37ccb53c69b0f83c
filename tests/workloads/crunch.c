// A fixed amount of arithmetic, a few frames deep. Prints the microseconds that it took. Usage: crunch ROUNDS
#include "workload.h"

static NAMED uint64_t mix(uint64_t value, int depth)
{
	for (int i = 0; i < 200; i++)
		value = (value ^ value >> 29) * 0x9e3779b97f4a7c15;
	return depth ? mix(value, depth - 1) ^ value : value;
}

int main(int argc, char **argv)
{
	int64_t start_us = now_us();
	uint64_t value = 1;

	for (long rounds = argc > 1 ? atol(argv[1]) : 0; rounds; rounds--)
		value = mix(value, 8) | 1;
	printf("{\"total\": %ld}\n", (long)(now_us() - start_us));
	return !value;
}
