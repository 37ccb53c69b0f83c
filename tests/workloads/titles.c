// Forks children that write titles over their arguments, as servers do. Its argument is the brief one's life.
#include <string.h>
#include <sys/wait.h>

#include "workload.h"

// Each title is longer than the arguments, and runs on into the environment.
static void start_child(char *arguments, const char *title, int64_t before_us, int64_t after_us)
{
	if (fork())
		return;
	sleep_us(before_us);
	memcpy(arguments, title, strlen(title) + 1);
	sleep_us(after_us);
	_exit(0);
}

int main(int count, char **arguments)
{
	(void)count;
	start_child(arguments[0], "titles: brief child", 0, atoi(arguments[1]));
	start_child(arguments[0], "titles: at once", 0, 1500000);
	start_child(arguments[0], "titles: much later", 200000, 1300000);
	while (wait(NULL) > 0)
		continue;
}
