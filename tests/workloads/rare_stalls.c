// A server on loopback with its own light load, and stalls of three kinds at the given times.
// Usage: rare_stalls SECONDS [lock|sleep|upstream|hang AT_SECONDS]...
// It prints "ready", and counts those times from when it has read a line. A stall takes STALL_US.
#include <netinet/in.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/socket.h>

#include "causes/service.h"

enum { STALL_US = 600000, REQUEST_GAP_US = 5000, WORK_US = 50 };

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static const char *_Atomic planted;
static int to_upstream;

static struct sockaddr_in address_of(int listener)
{
	struct sockaddr_in address;

	getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof(address)});
	return address;
}

static int listen_on_loopback(void)
{
	struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	if (bind(fd, (struct sockaddr *)&address, sizeof(address)) != 0 || listen(fd, 1) != 0)
		abort();
	return fd;
}

static int connect_to(int listener)
{
	struct sockaddr_in address = address_of(listener);
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	if (connect(fd, (struct sockaddr *)&address, sizeof(address)) != 0)
		abort();
	return fd;
}

NAMED static void look_up_row(void)
{
	pthread_mutex_lock(&table_lock);
	spin_us(WORK_US);
	pthread_mutex_unlock(&table_lock);
	STAY_ON_STACK();
}

NAMED static void back_off(void)
{
	sleep_us(STALL_US);
	STAY_ON_STACK();
}

NAMED static void audit_remote(void)
{
	char byte = 0;

	if (write(to_upstream, &byte, 1) != 1 || read(to_upstream, &byte, 1) != 1)
		abort();
	STAY_ON_STACK();
}

NAMED static void rebuild_table(long length_us)
{
	pthread_mutex_lock(&table_lock);
	sleep_us(length_us);
	pthread_mutex_unlock(&table_lock);
	STAY_ON_STACK();
}

NAMED static void handle_request(void)
{
	const char *stall = atomic_exchange(&planted, NULL);

	look_up_row();
	if (stall && strcmp(stall, "sleep") == 0)
		back_off();
	else if (stall)
		audit_remote();
	STAY_ON_STACK();
}

NAMED static void *serve(void *listener)
{
	int fd = accept(*(int *)listener, NULL, NULL);

	for (char byte; read(fd, &byte, 1) == 1;) {
		handle_request();
		if (write(fd, &byte, 1) != 1)
			break;
	}
	return NULL;
}

// The client and the upstream server are processes of their own, which end as their connections close.
static void start_peers(int listener)
{
	int upstream = listen_on_loopback();
	char byte = 0;

	if (fork() == 0) {
		for (int fd = accept(upstream, NULL, NULL); read(fd, &byte, 1) == 1;) {
			sleep_us(STALL_US);
			send(fd, &byte, 1, MSG_NOSIGNAL);
		}
		_exit(0);
	}
	if (fork() == 0) {
		int fd = connect_to(listener);

		close(listener);
		while (send(fd, &byte, 1, MSG_NOSIGNAL) == 1 && read(fd, &byte, 1) == 1)
			sleep_us(REQUEST_GAP_US);
		_exit(0);
	}
	to_upstream = connect_to(upstream);
}

// Not a plain sleep, which would count as a slow system call.
INLINED void pause_until(int64_t start_us, const char *seconds)
{
	int64_t left_us = start_us + (int64_t)(strtod(seconds, NULL) * 1e6) - now_us();
	sigset_t none;

	sigemptyset(&none);
	if (left_us > 0)
		sigtimedwait(&none, NULL, &(struct timespec){left_us / 1000000, left_us % 1000000 * 1000});
}

int main(int argc, char **argv)
{
	int listener = listen_on_loopback();
	pthread_t server;

	start_peers(listener);
	start_threads(2, spare_thread);
	start_threads(1, chore_thread);
	pthread_create(&server, NULL, serve, &listener);
	say_ready();
	getchar();

	int64_t start_us = now_us();
	for (int i = 2; i + 1 < argc; i += 2) {
		pause_until(start_us, argv[i + 1]);
		if (strcmp(argv[i], "lock") == 0)
			rebuild_table(STALL_US);
		else if (strcmp(argv[i], "hang") == 0)
			rebuild_table(1000L * STALL_US);
		else
			planted = argv[i];
	}
	pause_until(start_us, argv[1]);
	return 0;
}
