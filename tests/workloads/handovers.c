// Moments at which a descriptor, a stack or a thread's ID passes to another owner. Usage: handovers SCENE
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>

#include "workload.h"

static void *open_later(void *unused)
{
	sleep_us(200000);
	open("/dev/zero", O_RDONLY);
	return unused;
}

// Closes a socket whose peer does not read, which takes a second, while another thread gets its number.
static int linger(void)
{
	static char bytes[1 << 16];
	struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	socklen_t size = sizeof(address);
	int server = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
	pthread_t opener;

	if (bind(server, (void *)&address, size) || listen(server, 1) ||
	    getsockname(server, (void *)&address, &size) || connect(client, (void *)&address, size))
		return 1;
	while (send(client, bytes, sizeof(bytes), MSG_DONTWAIT) > 0)
		continue;
	setsockopt(client, SOL_SOCKET, SO_LINGER, &(struct linger){1, 1}, sizeof(struct linger));
	pthread_create(&opener, NULL, open_later, NULL);
	close(client);
	return pthread_join(opener, NULL);
}

static NAMED void *replace_program(void *unused)
{
	execl("/bin/true", "true", NULL);
	STAY_ON_STACK();
	return unused;
}

// On one CPU, the child waits for its first turn at the very end of the call.
static NAMED void spawn(void)
{
	if (fork() == 0)
		_exit(0);
	spin_us(2000);
	wait(NULL);
	STAY_ON_STACK();
}

int main(int count, char **words)
{
	pthread_t thread;

	if (count == 2 && strcmp(words[1], "close") == 0)
		return linger();
	if (count == 2 && strcmp(words[1], "exec") == 0)
		return pthread_create(&thread, NULL, replace_program, NULL) || pthread_join(thread, NULL);
	for (int round = 0; round < 100; round++)
		spawn();
	return 0;
}
