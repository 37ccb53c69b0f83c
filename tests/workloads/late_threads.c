// Starts threads all the time until SIGUSR1. Then each touches fresh pages, one thread after another.
// Prints how many threads there were. Usage: late_threads PAGES
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "workload.h"

enum { THREADS_AT_FIRST = 100, THREADS_MAX = 600, PAGE_BYTES = 4096 };

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static pthread_t threads[THREADS_MAX];
static long pages, count;
static atomic_bool enough;

static NAMED void touch_pages(volatile char *memory, long left)
{
	while (left--)
		memory[left * PAGE_BYTES] = 1;
}

static NAMED void *take_turn(void *unused)
{
	char *memory = mmap(NULL, pages * PAGE_BYTES, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(memory, pages * PAGE_BYTES, MADV_NOHUGEPAGE);
	touch_pages(memory, 0); // Any fault on the code or the stack happens now.
	pthread_mutex_lock(&turn);
	touch_pages(memory, pages);
	pthread_mutex_unlock(&turn);
	return unused;
}

static NAMED void *spawn(void *unused)
{
	while (!enough && count < THREADS_MAX &&
	       pthread_create(&threads[count], NULL, take_turn, NULL) == 0) {
		if (++count == THREADS_AT_FIRST)
			say_ready();
		if (count >= THREADS_AT_FIRST)
			sleep_us(300);
	}
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t spawner;
	sigset_t go;

	pages = argc > 1 ? atol(argv[1]) : 1;
	sigemptyset(&go);
	sigaddset(&go, SIGUSR1);
	sigprocmask(SIG_BLOCK, &go, NULL);
	pthread_mutex_lock(&turn);
	pthread_create(&spawner, NULL, spawn, NULL);
	sigwaitinfo(&go, NULL);
	enough = 1;
	pthread_join(spawner, NULL);
	pthread_mutex_unlock(&turn);
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	printf("%ld\n", count);
}
