// Changes its name, forks without exec, and then has a second thread exec a copy of this program.
// Usage: identities /PATH/TO/COPY
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "workload.h"

#define PHASE(name)                                                                                          \
	static NAMED void name(void)                                                                         \
	{                                                                                                    \
		spin_us(150000);                                                                             \
		sleep_us(200000);                                                                            \
	}
PHASE(as_first)
PHASE(as_renamed)
PHASE(as_child)
PHASE(after_exec)

static void *exec_again(void *program)
{
	execl(program, program, "again", NULL);
	exit(1);
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc != 2)
		return 1;
	if (argv[1][0] == 'a') {
		after_exec();
		return 0;
	}
	as_first();
	prctl(PR_SET_NAME, "renamed");
	as_renamed();
	if (fork() == 0) {
		prctl(PR_SET_NAME, "child");
		as_child();
		_exit(0);
	}
	wait(NULL);
	pthread_create(&thread, NULL, exec_again, argv[1]);
	return pause();
}
