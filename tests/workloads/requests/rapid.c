// Makes requests that take almost no time. Usage: rapid socket|function COUNT, a multiple of 50.
// It prints the CPU nanoseconds that each took to serve, and then to make. One thread does both, in
// batches, so that nothing waits.
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>

#include "../workload.h"

enum { BATCH = 50 };

static int clients[BATCH], servers[BATCH];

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

static void connect_to_self(void)
{
	struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	socklen_t size = sizeof(address);
	int listener = socket(AF_INET, SOCK_STREAM, 0);

	if (bind(listener, (void *)&address, size) || listen(listener, 1) ||
	    getsockname(listener, (void *)&address, &size))
		exit(1);
	for (int i = 0; i < BATCH; i++) {
		clients[i] = socket(AF_INET, SOCK_STREAM, 0);
		if (connect(clients[i], (void *)&address, size))
			exit(1);
		servers[i] = accept(listener, NULL, NULL);
	}
}

static void exchange(const int *sockets, int reads, int writes)
{
	char byte = 0;

	for (int i = 0; i < BATCH; i++)
		if ((reads && read(sockets[i], &byte, 1) != 1) ||
		    (writes && write(sockets[i], &byte, 1) != 1))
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
	int by_socket = count && strcmp(argv[1], "socket") == 0;

	if (by_socket)
		connect_to_self();

	double start_ns = cpu_ns(), serving_ns = 0;
	while (done < count) {
		exchange(clients, by_socket && done, by_socket);
		serving_ns -= cpu_ns();
		exchange(servers, by_socket, by_socket);
		for (int i = 0; i < BATCH; i++)
			done = handle(done);
		serving_ns += cpu_ns();
	}
	printf("%.0f %.0f\n", serving_ns / (double)done, (cpu_ns() - start_ns - serving_ns) / (double)done);
	return 0;
}
