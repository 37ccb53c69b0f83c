// A master with two workers, one of which has a helper. Prints the PIDs of those three, and all wait.
#include <signal.h>
#include <sys/prctl.h>

#include "workload.h"

NAMED static void serve(void)
{
	for (;;)
		sleep_us(20000);
}

static void start_worker(int helpers)
{
	if (fork())
		return;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_NAME, "worker");
	if (helpers)
		start_worker(helpers - 1);
	dprintf(STDOUT_FILENO, "%d\n", getpid());
	serve();
}

int main(void)
{
	start_worker(0);
	start_worker(1);
	pause();
}
