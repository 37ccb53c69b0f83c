// Twenty long reads into fresh pages, from two callers at one depth; the left reads three times as much.
// A second thread moves the reader between CPUs meanwhile. With an argument, it first waits for a line.
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>

#include "workload.h"

enum { READ_BYTES = 48 << 20 };

static pthread_t reader;
static int zero;

static NAMED void read_fresh(size_t size)
{
	char *buffer = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(buffer, size, MADV_NOHUGEPAGE);
	if (read(zero, buffer, size) != (ssize_t)size)
		exit(1);
	munmap(buffer, size);
}

static NAMED void left_caller(void)
{
	read_fresh(READ_BYTES);
	STAY_ON_STACK();
}

static NAMED void right_caller(void)
{
	read_fresh(READ_BYTES / 3);
	STAY_ON_STACK();
}

static void *mover(void *unused)
{
	cpu_set_t allowed, one;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (int cpu = 0;; cpu = (cpu + 1) % CPU_SETSIZE) {
		if (!CPU_ISSET(cpu, &allowed))
			continue;
		CPU_ZERO(&one);
		CPU_SET(cpu, &one);
		pthread_setaffinity_np(reader, sizeof(one), &one);
		sleep_us(25000);
	}
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	(void)argv;
	zero = open("/dev/zero", O_RDONLY);
	reader = pthread_self();
	pthread_create(&thread, NULL, mover, NULL);
	if (argc > 1) {
		say_ready();
		getchar();
	}
	for (int i = 0; i < 10; i++) {
		left_caller();
		right_caller();
	}
	return 0;
}
