// Fixed work on two threads while the main one waits. Built with -DSLOWER, one function also sleeps.
#include <pthread.h>

#include "workload.h"

static NAMED void compute(long rounds)
{
	for (volatile long i = 0; i < rounds; i++)
		STAY_ON_STACK();
}

static NAMED void load_settings(void)
{
	compute(2000000);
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
		compute(4000000);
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
