// A fixed amount of CPU time on two threads while the main one waits. Built with -DSLOWER, one function also
// sleeps.
#include <pthread.h>

#include "workload.h"

// A count of rounds would take a different time in each run.
static NAMED void compute(long until_ms)
{
	for (struct timespec ran = {0}; ran.tv_sec * 1000 + ran.tv_nsec / 1000000 < until_ms;
	     clock_gettime(CLOCK_THREAD_CPUTIME_ID, &ran))
		for (int i = 0; i < 1000000; i++)
			STAY_ON_STACK();
}

static NAMED void load_settings(void)
{
#ifdef SLOWER
	usleep(200000);
#endif
	STAY_ON_STACK();
}

static NAMED void *serve(void *is_first)
{
	if (is_first)
		load_settings();
	for (int i = 0; i < 5; i++) {
		compute(40 * (i + 1));
		sleep_us(40000);
	}
	return NULL;
}

int main(void)
{
	pthread_t threads[2];

	for (int i = 0; i < 2; i++)
		pthread_create(&threads[i], NULL, serve, i ? NULL : threads);
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
