// Spins and sleeps, printing a line every 20 ms or so, until its standard input ends. A second thread
// sleeps throughout. With an argument, it execs itself after each line.
#include <poll.h>
#include <pthread.h>

#include "workload.h"

static NAMED void *idler(void *unused)
{
	pause();
	exit(2);
	return unused;
}

static NAMED int beat(void)
{
	spin_us(10000);
	int ended = poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 10);
	STAY_ON_STACK();
	return ended;
}

int main(int argc, char **argv)
{
	pthread_t thread;
	int ended;

	pthread_create(&thread, NULL, idler, NULL);
	while (!(ended = beat())) {
		printf("%ld\n", (long)now_us());
		fflush(stdout);
		if (argc > 1)
			execv(argv[0], argv);
	}
	return ended < 0;
}
