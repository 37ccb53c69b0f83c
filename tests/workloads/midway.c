// Threads to attach to. A line on standard input wakes one, and makes another block.
// With an argument, the main thread exits first. Prints each EINTR that epoll_wait gives.
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/epoll.h>

#include "workload.h"

static atomic_bool midway;

static NAMED void *always_blocked(void *unused)
{
	struct epoll_event event;
	int fd = epoll_create1(0);

	pthread_setname_np(pthread_self(), "always");
	while (epoll_wait(fd, &event, 1, -1) < 0 && errno == EINTR) {
		puts("EINTR");
		fflush(stdout);
	}
	return unused;
}

static NAMED void before_waking(void)
{
	char byte;

	if (read(STDIN_FILENO, &byte, 1) != 1)
		exit(0);
}

static NAMED void *wakes_midway(void *unused)
{
	pthread_setname_np(pthread_self(), "wakes");
	before_waking();
	midway = 1;
	while (midway)
		spin_us(1000);
	return unused;
}

static NAMED void after_blocking(void)
{
	sleep_us(1000000000);
}

static NAMED void *blocks_midway(void *unused)
{
	pthread_setname_np(pthread_self(), "blocks");
	while (!midway)
		spin_us(1000);
	after_blocking();
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	(void)argv;
	pthread_create(&thread, NULL, always_blocked, NULL);
	pthread_create(&thread, NULL, wakes_midway, NULL);
	pthread_create(&thread, NULL, blocks_midway, NULL);
	sleep_us(100000);
	say_ready();
	if (argc > 1)
		pthread_exit(NULL);
	return pause();
}
