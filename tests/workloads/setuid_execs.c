// Usage: setuid_execs COUNT COPY. Forks that many children in turn, which spin briefly and exec the copy.
// That prints its effective user, and the microseconds that its process has run.
#include <string.h>
#include <sys/wait.h>

#include "workload.h"

int main(int argc, char **argv)
{
	// Long arguments make an exec slow, so that it is often caught halfway.
	static char padding[100000];

	if (argc != 3) {
		printf("%d %ld\n", (int)geteuid(), (long)clock());
		return 0;
	}
	memset(padding, 'x', sizeof(padding) - 1);
	for (long left = atol(argv[1]); left > 0; left--) {
		if (!fork()) {
			spin_us(1000 + left % 10 * 200);
			execl(argv[2], argv[2], padding, padding, padding, padding, padding, padding, NULL);
			_exit(1);
		}
		wait(NULL);
	}
	return 0;
}
