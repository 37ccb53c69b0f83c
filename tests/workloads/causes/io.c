// Services that files or sockets hold up. Usage: io SCENARIO, in a folder that it may write to.
#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <signal.h>

#include "service.h"

enum { CLIENTS = 8 };

static int listen_on_loopback(struct sockaddr_in *address)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(*address);

	*address = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	if (bind(fd, (void *)address, size) || listen(fd, 64) || getsockname(fd, (void *)address, &size))
		abort();
	return fd;
}

static int connect_to(int port)
{
	struct sockaddr_in address = {
		.sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	if (connect(fd, (void *)&address, sizeof(address)) != 0)
		abort();
	return fd;
}

// A server with a thread for each connection. One request in 100 asks the upstream at $UPSTREAM_PORT.
static int listener, requests;

NAMED static bool hear_client(int fd)
{
	char byte;

	return read(fd, &byte, 1) == 1;
}

NAMED static void check_stock(void)
{
	int fd = connect_to(atoi(getenv("UPSTREAM_PORT") ?: "0"));
	char byte = '\n';

	if (write(fd, &byte, 1) != 1 || read(fd, &byte, 1) != 1)
		abort();
	close(fd);
	STAY_ON_STACK();
}

NAMED static bool answer_client(int fd)
{
	spin_us(50);
	if (__atomic_add_fetch(&requests, 1, __ATOMIC_RELAXED) % 100 == 0)
		check_stock();
	return write(fd, "\n", 1) == 1;
}

NAMED static void *connection_thread(void *unused)
{
	for (int fd; (fd = accept(listener, NULL, NULL)) >= 0; close(fd))
		while (hear_client(fd) && answer_client(fd))
			continue;
	return unused;
}

// Prints its port, and serves until it is killed.
static void start_server(void)
{
	struct sockaddr_in address;

	listener = listen_on_loopback(&address);
	start_threads(CLIENTS + 2, connection_thread);
	printf("%d\n", ntohs(address.sin_port));
	fflush(stdout);
	for (;;)
		pause();
}

// Two files are synced from one call site. One of them takes far longer.
NAMED static void save(int fd, size_t size)
{
	static char bytes[2 << 20];

	if (pwrite(fd, bytes, size, 0) < 0 || fsync(fd) != 0)
		abort();
	STAY_ON_STACK();
}

NAMED static void *saving_thread(void *unused)
{
	int journal = creat("journal.db", 0600), marker = creat("marker.db", 0600);

	for (int i = 0;; i++)
		save(i % 10 ? journal : marker, i % 10 ? 64 << 10 : 1);
	return unused;
}

static void start_files(void)
{
	start_threads(1, saving_thread);
}

// Another process keeps a file locked.
NAMED static void with_ledger(int64_t duration_us)
{
	int fd = open("ledger.lock", O_RDWR | O_CREAT, 0600);

	flock(fd, LOCK_EX);
	sleep_us(duration_us);
	close(fd);
	STAY_ON_STACK();
}

NAMED static void *ledger_thread(void *unused)
{
	for (;; spin_us(300))
		with_ledger(0);
	return unused;
}

static void start_file_lock(void)
{
	if (fork() == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		prctl(PR_SET_NAME, "backup");
		for (;; sleep_us(3000))
			with_ledger(50000);
	}
	start_threads(3, ledger_thread);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"server", start_server}, {"files", start_files}, {"file-lock", start_file_lock}};

	return run_scenario(scenarios, argv[argc - 1]);
}
