// Three threads spin on one CPU. Each prints its ID and the nanoseconds that schedstat says it was runnable.
#include <pthread.h>
#include <sched.h>
#include <string.h>

#include "workload.h"

static NAMED void *spinner(void *unused)
{
	char line[128];

	spin_us(1500000);
	FILE *schedstat = fopen("/proc/thread-self/schedstat", "r");
	char *runnable = schedstat && fgets(line, sizeof(line), schedstat) ? line + strcspn(line, " ") : "0";
	printf("%d %lld\n", gettid(), atoll(runnable));
	if (schedstat)
		fclose(schedstat);
	return unused;
}

int main(void)
{
	pthread_t threads[3];
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
	for (int i = 0; i < 3; i++)
		pthread_create(&threads[i], NULL, spinner, NULL);
	for (int i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
