// A child that calls exec with a path on a page that it has not touched.
#include <sys/wait.h>
#include <unistd.h>

int main(void)
{
	if (fork() == 0)
		_exit(execl("/bin/true", "true", NULL));
	return wait(NULL) < 0;
}
