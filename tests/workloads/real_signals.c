// Waits in epoll_pwait() over and over while another thread signals it now and then, and prints how many
// signals were handled, how many of those ended a wait, and how many waits failed without one.
// With an argument, the handler runs on an alternate stack.
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>

#include "workload.h"

enum { RUN_US = 3000000 };

static atomic_int handled;

static void handler(int number)
{
	(void)number;
	spin_us(20);
	handled++;
}

static void *send_signals(void *receiver)
{
	for (;; sleep_us(3000))
		pthread_kill(*(pthread_t *)receiver, SIGUSR1);
	return NULL;
}

int main(int argc, char **argv)
{
	static char stack[1 << 16];
	static pthread_t self, sender;
	int poller = epoll_create1(0), noticed = 0, spurious = 0;
	sigset_t only, none;

	(void)argv;
	sigemptyset(&none);
	sigemptyset(&only);
	sigaddset(&only, SIGUSR1);
	sigprocmask(SIG_BLOCK, &only, NULL);
	sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof(stack)}, NULL);
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = argc > 1 ? SA_ONSTACK : 0},
		  NULL);
	self = pthread_self();
	pthread_create(&sender, NULL, send_signals, &self);
	for (int64_t end_us = now_us() + RUN_US; now_us() < end_us;) {
		struct epoll_event event;
		int before = handled;

		spin_us(500);
		int result = epoll_pwait(poller, &event, 1, 1, &none);

		noticed += result < 0 && errno == EINTR && handled == before + 1;
		spurious += result != 0 && handled == before;
	}
	printf("%d %d %d\n", handled, noticed, spurious);
	return 0;
}
