// Adopts an orphan while it sleeps, and does not run until that has ended. The orphan prints the microseconds
// that it waited.
#include <sys/prctl.h>
#include <sys/wait.h>

#include "workload.h"

static NAMED void wait_as_orphan(void)
{
	int64_t start_us = now_us();

	sleep_us(1000000);
	printf("%lld\n", (long long)(now_us() - start_us));
}

int main(void)
{
	int ends[2];
	char byte;

	if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0 || pipe(ends) != 0)
		return 1;
	if (!fork()) {
		sleep_us(100000);
		if (fork())
			_exit(0);
		wait_as_orphan();
		return 0;
	}
	close(ends[1]);
	if (read(ends[0], &byte, 1) != 0)
		return 1;
	while (wait(NULL) > 0)
		continue;
	return 0;
}
