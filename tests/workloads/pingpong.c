// Two threads on one CPU pass a byte back and forth through pipes. Prints the microseconds that it took.
// Usage: pingpong ROUNDS [SLEEPS SLEEP_US], where the first thread sleeps that often on the way.
#include <pthread.h>
#include <sched.h>

#include "workload.h"

static int there[2], back[2];

static NAMED void *pong(void *unused)
{
	char byte;

	while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
		;
	return unused;
}

static NAMED void ping(long rounds)
{
	char byte = 0;

	while (rounds-- && write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1)
		;
}

static NAMED int64_t rare_sleep(int64_t duration_us)
{
	int64_t start_us = now_us();

	sleep_us(duration_us);
	return now_us() - start_us;
}

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? atol(argv[1]) : 100000, sleeps = argc > 3 ? atol(argv[2]) : 0;
	int64_t slept_us = 0;
	pthread_t partner;
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus) || pipe(there) || pipe(back) ||
	    pthread_create(&partner, NULL, pong, NULL))
		return 1;
	int64_t start_us = now_us();
	for (long i = 0; i <= sleeps; i++) {
		ping(rounds / (sleeps + 1));
		if (i < sleeps)
			slept_us += rare_sleep(atol(argv[3]));
	}
	printf("{\"total\": %ld, \"rare_sleep\": %ld}\n", (long)(now_us() - start_us), (long)slept_us);
	close(there[1]);
	return pthread_join(partner, NULL);
}
