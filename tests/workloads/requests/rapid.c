// Makes requests that take almost no time, and prints the CPU nanoseconds of each round trip.
// Usage: rapid socket|function COUNT. The socket's client is the same thread, so that nothing waits.
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>

#include "../workload.h"

NAMED static void work(void)
{
	STAY_ON_STACK();
}

NAMED static long handle(long number)
{
	work();
	STAY_ON_STACK();
	return number + 1;
}

static int connect_to_self(int *client)
{
	struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	socklen_t size = sizeof(address);
	int listener = socket(AF_INET, SOCK_STREAM, 0);

	*client = socket(AF_INET, SOCK_STREAM, 0);
	if (bind(listener, (void *)&address, size) || listen(listener, 1) ||
	    getsockname(listener, (void *)&address, &size) || connect(*client, (void *)&address, size))
		exit(1);
	return accept(listener, NULL, NULL);
}

static void pass_byte(int from, int to)
{
	char byte = 0;

	if (write(from, &byte, 1) != 1 || read(to, &byte, 1) != 1)
		exit(1);
}

static double cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(int argc, char **argv)
{
	long count = argc == 3 ? strtol(argv[2], NULL, 10) : 0, done = 0;
	int client = -1, server = count && strcmp(argv[1], "socket") == 0 ? connect_to_self(&client) : -1;
	double start_ns = cpu_ns();

	while (done < count) {
		if (server >= 0) {
			pass_byte(client, server);
			pass_byte(server, client);
		}
		done = handle(done);
	}
	printf("%.0f\n", (cpu_ns() - start_ns) / (double)done);
	return 0;
}
