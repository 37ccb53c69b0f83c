// Joins a thread that never ends.
#include <pthread.h>
#include <sys/prctl.h>

#include "workload.h"

static void *linger(void *unused)
{
	prctl(PR_SET_NAME, "lingering");
	say_ready();
	pause();
	return unused;
}

int main(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, linger, NULL);
	return pthread_join(thread, NULL);
}
