// Waits for a mutex that lies inside a static variable, and that it holds itself.
#include <pthread.h>

#include "workload.h"

static struct {
	long padding[2];
	pthread_mutex_t mutex;
} accounts = {.mutex = PTHREAD_MUTEX_INITIALIZER};

int main(void)
{
	struct timespec deadline;

	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec++;
	pthread_mutex_lock(&accounts.mutex);
	return pthread_mutex_timedlock(&accounts.mutex, &deadline) == 0;
}
