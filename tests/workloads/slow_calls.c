// Makes system calls for `dwell trace` to find. Usage:
//   slow_calls needles      40 slow calls among 120,000; prints the start and end of each that took over 4 ms
//   slow_calls arguments    slow calls on files in the current folder
//   slow_calls getppid N    prints the microseconds that N calls took
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "workload.h"

enum { SLOW_MS = 40 };

static struct {
	int64_t start_us, end_us;
} slow[10000];
static size_t slow_count;

INLINED void timed_poll(int timeout_ms)
{
	int64_t start_us = now_us();

	// The kernel ignores the last argument, which shows the timeout even where the rest cannot be read.
	syscall(SYS_ppoll, NULL, 0L, &(struct timespec){.tv_nsec = timeout_ms * 1000000L}, NULL,
		(long)timeout_ms);
	slow[slow_count].start_us = start_us;
	slow[slow_count].end_us = now_us();
	slow_count += slow[slow_count].end_us - start_us > 4000 && slow_count < 9999;
}

static NAMED void fast_caller(void)
{
	for (int i = 0; i < 3000; i++)
		timed_poll(0);
}

static NAMED void slow_caller(void)
{
	timed_poll(SLOW_MS);
}

static NAMED void needles(void)
{
	for (int i = 0; i < 40; i++) {
		fast_caller();
		slow_caller();
	}
	for (size_t i = 0; i < slow_count; i++)
		printf("%lld %lld\n", (long long)slow[i].start_us, (long long)slow[i].end_us);
}

static void ignore(int signal)
{
	(void)signal;
}

static NAMED void answer_slowly(void)
{
	sleep_us(100000);
	int fifo = open("a \"fifo\"\033", O_WRONLY);
	sleep_us(100000);
	close(fifo);
	sleep_us(300000);
	kill(getppid(), SIGUSR1);
	_exit(0);
}

static NAMED void arguments(void)
{
	char byte;

	mkfifo("a \"fifo\"\033", 0600);
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore}, NULL);
	if (!fork())
		answer_slowly();
	int fifo = open("a \"fifo\"\033", O_RDONLY | O_CLOEXEC);
	if (read(fifo, &byte, 1) != 0)
		exit(1);
	// The number now means another file, which must not be shown for the read.
	close(fifo);
	open("innocent", O_CREAT | O_RDWR, 0600);

	sigset_t none;
	sigemptyset(&none);
	sigtimedwait(&none, NULL, &(struct timespec){.tv_nsec = 100000000});
	pause();
	wait(NULL);
}

int main(int argc, char **argv)
{
	if (argc > 2) {
		int64_t start_us = now_us();

		for (long left = atol(argv[2]); left--;)
			syscall(SYS_getppid);
		printf("%lld\n", (long long)(now_us() - start_us));
	} else if (argc > 1 && !strcmp(argv[1], "needles")) {
		needles();
	} else {
		arguments();
	}
	return 0;
}
