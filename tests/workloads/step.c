// A step of a script or build: `step NAME MS` takes that name, spins and sleeps for half the time each, and
// prints its name, start and end in microseconds.
#include <inttypes.h>
#include <sys/prctl.h>

#include "workload.h"

int main(int argc, char **argv)
{
	int64_t start_us = now_us(), half_us = argc == 3 ? strtol(argv[2], NULL, 10) * 500 : 0;

	if (!half_us)
		return 2;
	prctl(PR_SET_NAME, argv[1]);
	spin_us(half_us);
	sleep_us(half_us);
	printf("%s %" PRId64 " %" PRId64 "\n", argv[1], start_us, now_us());
	return 0;
}
