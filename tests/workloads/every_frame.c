// A short run through many shapes of frame, for a test that stops at each of its instructions.
#include <alloca.h>
#include <signal.h>
#include <string.h>

#include "workload.h"

static volatile int sink;

NAMED static int compare(const void *a, const void *b)
{
	return strcmp(a, b);
}

NAMED static void sort_and_print(void)
{
	char words[][8] = {"pear", "fig", "apple", "lime"};
	char *text = malloc(64);

	qsort(words, 4, sizeof(words[0]), compare);
	snprintf(text, 64, "%s %d %f", words[0], sink, 1.5);
	sink = (int)strtol(text + 6, NULL, 10);
	free(text);
}

NAMED static void realigned(int size)
{
	_Alignas(64) volatile char block[64];
	volatile char *more = alloca(size);

	block[0] = more[0] = 1;
	sort_and_print();
	sink += block[0];
}

NAMED static void recurse(int depth)
{
	volatile char *bytes = alloca(depth * 48 + 16);

	bytes[0] = 1;
	if (depth)
		recurse(depth - 1);
	else
		sleep_us(1);
	sink += bytes[0];
}

NAMED static void on_signal(int number)
{
	recurse(number % 2);
	STAY_ON_STACK();
}

int main(void)
{
	signal(SIGUSR2, SIG_IGN);
	raise(SIGUSR2);
	realigned(100 + sink);
	recurse(3);
	recurse(1);
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
	raise(SIGUSR1);
	// Last, as the vDSO tries again for ever where each of its steps outlasts a tick of the clock.
	sink = (int)now_us();
	return 0;
}
