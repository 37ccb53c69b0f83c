// Makes threads that end at once, for a second. Prints the microseconds of CPU time that it has used.
#include <pthread.h>

#include "workload.h"

static void *end_at_once(void *unused)
{
	return unused;
}

int main(void)
{
	pthread_t threads[8];

	for (int64_t end_us = now_us() + 1000000; now_us() < end_us;) {
		for (int i = 0; i < 8; i++)
			pthread_create(&threads[i], NULL, end_at_once, NULL);
		for (int i = 0; i < 8; i++)
			pthread_join(threads[i], NULL);
	}
	printf("%ld\n", clock());
}
