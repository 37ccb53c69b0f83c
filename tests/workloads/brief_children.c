// Starts children, one after another, that each nap three times and end. Each prints how long it napped.
#include <sys/wait.h>

#include "workload.h"

static NAMED void nap(void)
{
	sleep_us(2000);
}

int main(void)
{
	for (int child = 0; child < 20; child++) {
		if (fork() == 0) {
			int64_t start_us = now_us();

			for (int i = 0; i < 3; i++)
				nap();
			printf("%ld\n", now_us() - start_us);
			return 0;
		}
		if (wait(NULL) < 0)
			return 1;
	}
	return 0;
}
