// Many threads that wake every so often. Usage: crowd THREADS SLEEP_US [LATE_THREADS [LIBRARY...]]
// Late threads start one a millisecond after "ready", and then it prints "grown".
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>

#include "workload.h"

static int64_t interval_us;

// Built with -DBLINKS, each long sleep is followed by one as short as can be, and SIGTERM prints their sum.
#ifdef BLINKS
static _Atomic int64_t blinked_us;

static NAMED void blink(void)
{
	int64_t start_us = now_us();

	sleep_us(1);
	blinked_us += now_us() - start_us;
}

static void *report_blinks(void *signals)
{
	sigwaitinfo(signals, NULL);
	printf("%ld\n", (long)blinked_us);
	fflush(stdout);
	_exit(0);
}
#endif

static NAMED void *member(void *unused)
{
	for (;;) {
		sleep_us(interval_us);
#ifdef BLINKS
		blink();
#endif
	}
	return unused;
}

static void start(void *(*function)(void *), void *argument)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 65536);
	if (!function || pthread_create(&thread, &attributes, function, argument) != 0)
		exit(1);
}

// Built with -DPLUGIN, this is a library for a thread to wait in.
#ifdef PLUGIN
void *in_library(void *unused)
{
	pause();
	STAY_ON_STACK();
	return unused;
}
#endif

int main(int argc, char **argv)
{
	if (argc < 3)
		return 1;
	interval_us = atol(argv[2]);
#ifdef BLINKS
	static sigset_t term;

	sigaddset(&term, SIGTERM);
	sigprocmask(SIG_BLOCK, &term, NULL);
	start(report_blinks, &term);
#endif
	for (int i = 4; i < argc; i++)
		start((void *(*)(void *))dlsym(dlopen(argv[i], RTLD_NOW), "in_library"), NULL);
	for (long i = atol(argv[1]); i > 0; i--)
		start(member, NULL);
	say_ready();
	for (long i = argc > 3 ? atol(argv[3]) : 0; i > 0; i--) {
		start(member, NULL);
		sleep_us(1000);
	}
	puts("grown");
	fflush(stdout);
	return pause();
}
