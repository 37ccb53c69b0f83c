// Calls exec on itself again and again while its other threads spin. It says "ready" at first, and exits once
// its standard input ends.
#include <poll.h>
#include <pthread.h>
#include <string.h>

#include "workload.h"

static NAMED void *spin(void *unused)
{
	spin_us(INT32_MAX);
	return unused;
}

int main(int argc, char **argv)
{
	// Long arguments make an exec slow, so that it is often caught halfway.
	static char padding[100000];
	pthread_t thread;

	if (argc == 1)
		say_ready();
	for (int i = 0; i < 4; i++)
		pthread_create(&thread, NULL, spin, NULL);
	spin_us(10000 + now_us() % 10000);
	if (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0))
		return 0;
	memset(padding, 'x', sizeof(padding) - 1);
	execl(argv[0], argv[0], padding, padding, padding, padding, NULL);
	return 1;
}
