// Two threads that spin, touch new memory and sleep. Prints the microseconds that they slept.
#include <pthread.h>
#include <string.h>

#include "workload.h"

NAMED static void spin(int depth)
{
	if (depth)
		spin(depth - 1);
	else
		spin_us(10000);
	STAY_ON_STACK();
}

NAMED static void touch(void)
{
	char *volatile memory = malloc(1 << 19);

	memset(memory, 1, 1 << 19);
}

NAMED static int64_t nap(void)
{
	int64_t start_us = now_us();

	sleep_us(20000);
	return now_us() - start_us;
}

NAMED static void *work(void *slept_us)
{
	for (int depth = 0; depth < 5; depth++) {
		spin(depth);
		touch();
		*(int64_t *)slept_us += nap();
	}
	return NULL;
}

int main(void)
{
	int64_t slept_us[2] = {0};
	pthread_t other;

	pthread_create(&other, NULL, work, &slept_us[1]);
	work(&slept_us[0]);
	pthread_join(other, NULL);
	fprintf(stderr, "slept %ld\n", slept_us[0] + slept_us[1]);
	return 0;
}
