// short_holds THREADS: each sleeps for 100 us under one mutex, again and again. Prints the percentage of the
// run for which it was held so.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "workload.h"

enum { THREADS_MAX = 64, HOLDS = 4000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int holds;
static double held_us;

NAMED static void sleep_under_lock(void)
{
	double start_us = (double)now_us();

	sleep_us(100);
	held_us += (double)now_us() - start_us;
}

NAMED static void *take_turns(void *unused)
{
	pthread_setname_np(pthread_self(), "worker");
	for (int done = 0; !done; sleep_us(50)) {
		pthread_mutex_lock(&lock);
		sleep_under_lock();
		done = ++holds >= HOLDS;
		pthread_mutex_unlock(&lock);
	}
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t threads[THREADS_MAX];
	long count = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
	double start_us = (double)now_us();

	if (count < 1 || count > THREADS_MAX)
		return 2;
	for (int i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, take_turns, NULL);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	printf("%.0f\n", 100 * held_us / ((double)now_us() - start_us));
	return 0;
}
