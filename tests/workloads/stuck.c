// Threads that sleep in awkward frames, each named after its function. Says "ready", and when its input ends,
// prints how many calls were disturbed. Usage: stuck [busy], where two more threads call without a pause.
#include <alloca.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/prctl.h>

#include "workload.h"

enum { LARGE_BYTES = 16 << 20 };

static atomic_int interrupted, cut_short, large_calls;
static atomic_bool ending;
static int silent[2];

INLINED void wait_for_nothing(int poller, int timeout_ms)
{
	struct epoll_event event;

	interrupted += epoll_wait(poller, &event, 1, timeout_ms) < 0 && errno == EINTR;
}

INLINED void wait_for_ever(void)
{
	for (int poller = epoll_create1(0); !ending;)
		wait_for_nothing(poller, -1);
}

static NAMED void *in_epoll(void *unused)
{
	wait_for_ever();
	return unused;
}

static NAMED void *in_read(void *unused)
{
	char byte;

	while (read(silent[0], &byte, 1) < 0)
		interrupted++;
	return unused;
}

static NAMED void *under_alloca(void *unused)
{
	char *volatile bytes = alloca(getpid() % 16 + 3000);

	bytes[0] = 0;
	wait_for_ever();
	return unused;
}

static NAMED void *under_array(void *unused)
{
	volatile char bytes[128 << 10];

	bytes[0] = 0;
	wait_for_ever();
	return bytes[0] ? NULL : unused;
}

static NAMED void descend(int depth)
{
	if (depth)
		descend(depth - 1);
	else
		wait_for_ever();
	STAY_ON_STACK();
}

static NAMED void *far_down(void *unused)
{
	descend(1000);
	return unused;
}

static NAMED void handler(int signal)
{
	(void)signal;
	wait_for_ever();
}

static NAMED void *on_other_stack(void *unused)
{
	static char bytes[1 << 16];

	sigaltstack(&(stack_t){.ss_sp = bytes, .ss_size = sizeof(bytes)}, NULL);
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
	raise(SIGUSR1);
	return unused;
}

// Either call comes back short if a signal is pending.
static NAMED void *move_much(void *unused)
{
	static char bytes[LARGE_BYTES];

	for (int zero = open("/dev/zero", O_RDONLY), random = open("/dev/urandom", O_WRONLY); !ending;
	     large_calls++) {
		cut_short += read(zero, bytes, sizeof(bytes)) != sizeof(bytes);
		cut_short += write(random, bytes, sizeof(bytes) / 16) != sizeof(bytes) / 16;
	}
	return unused;
}

static NAMED void *poll_often(void *unused)
{
	for (int poller = epoll_create1(0); !ending;) {
		spin_us(50);
		wait_for_nothing(poller, 1);
	}
	return unused;
}

#define START(function) start(#function, function)

static void start(const char *name, void *(*function)(void *))
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, function, NULL) || pthread_setname_np(thread, name))
		exit(1);
}

int main(int argc, char **argv)
{
	(void)argv;
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	if (pipe(silent))
		return 1;
	START(in_epoll);
	START(in_read);
	START(under_alloca);
	START(under_array);
	START(far_down);
	START(on_other_stack);
	if (argc > 1) {
		START(move_much);
		START(poll_often);
	}
	say_ready();
	getchar();
	ending = true;
	printf("{\"interrupted\": %d, \"cut_short\": %d, \"large_calls\": %d}\n", interrupted, cut_short,
	       large_calls);
	return 0;
}
