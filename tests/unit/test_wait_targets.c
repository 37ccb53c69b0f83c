// The rules that name sockets, rank an event loop's descriptors and find a lock's holder.
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "sources/targets/descriptor_search.h"
#include "sources/targets/polled_descriptors.h"
#include "sources/targets/socket_target.h"

#include "support/unit.h"

static void sockets_are_named_as_people_write_them(void **state)
{
	struct socket_state mapped = {.side = SIDE_ACCEPTED,
				      .family = AF_INET6,
				      .port = 80,
				      .address = {[10] = 255, 255, 10, 0, 0, 7}};
	struct socket_state local = {.side = SIDE_CONNECTED, .family = AF_UNIX};
	char name[TARGET_NAME_BYTES];

	(void)state;
	assert_string_equal(socket_target(&mapped, NULL, 0, name).name, "10.0.0.7:80");
	assert_string_equal(socket_target(&local, "\0bus and more", 4, name).name, "@bus");
	assert_int_equal(socket_target(&local, "", 0, name).kind, FOR_UNKNOWN);
}

static void only_an_unanswered_request_outranks_a_listener(void **state)
{
	struct socket_state listener = {.side = SIDE_LISTENER, .has_input = true};
	struct socket_state upstream = {
		.side = SIDE_CONNECTED, .last_speaker = SPOKE_THIS_SIDE, .has_sent = true};

	(void)state;
	assert_true(socket_rank(&upstream) > socket_rank(&listener));
	listener.has_input = false;
	upstream.is_sink = segments_show_a_sink(100, 0);
	assert_true(socket_rank(&upstream) < socket_rank(&listener));
	upstream =
		(struct socket_state){.side = SIDE_CONNECTED, .last_speaker = SPOKE_PEER, .has_sent = true};
	assert_true(socket_rank(&upstream) < socket_rank(&listener));
	upstream.last_speaker = SPOKE_UNKNOWN;
	assert_int_equal(socket_rank(&upstream), RANK_UNCERTAIN);
}

static void a_holder_has_a_lock_that_conflicts(void **state)
{
	static const char text[] = "pos:\t0\nlock:\t1: POSIX  ADVISORY  WRITE 812 fe:00:1234 0 9\n"
				   "lock:\t2: OFDLCK ADVISORY  READ -1 fe:00:1234 100 EOF\nlock:\t3: cut";
	struct wanted_descriptor wanted = {.lock = RANGE_LOCK, .first_byte = 9, .last_byte = 50};

	(void)state;
	assert_true(fdinfo_has_conflicting_lock(text, &wanted));
	wanted.first_byte = 10;
	assert_false(fdinfo_has_conflicting_lock(text, &wanted));
	wanted.last_byte = UINT64_MAX;
	assert_true(fdinfo_has_conflicting_lock(text, &wanted));
	wanted.is_shared = true;
	assert_false(fdinfo_has_conflicting_lock(text, &wanted));
	assert_false(fdinfo_has_conflicting_lock(
		text, &(struct wanted_descriptor){.lock = FLOCK_LOCK, .last_byte = UINT64_MAX}));
}

static void an_epoll_set_that_may_be_large_is_left_unread(void **state)
{
	enum { HIGH_DESCRIPTOR = 1024 };
	AUTO_CLOSE int epoll = epoll_create1(EPOLL_CLOEXEC);
	AUTO_CLOSE int watched = eventfd(0, EFD_CLOEXEC);
	struct syscall_invocation call = {.pid = getpid(),
					  .tid = getpid(),
					  .architecture = ARCHITECTURE_NATIVE,
					  .number = SYS_epoll_pwait,
					  .arguments = {epoll}};
	struct pollfd set[POLLED_DESCRIPTORS_MAX];
	struct rlimit limit;

	(void)state;
	getrlimit(RLIMIT_NOFILE, &limit);
	if (limit.rlim_max <= HIGH_DESCRIPTOR) {
		print_message("the limit on open files is too low\n");
		skip();
	}
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
	assert_int_equal(epoll_ctl(epoll, EPOLL_CTL_ADD, watched, &(struct epoll_event){.events = EPOLLIN}),
			 0);
	assert_int_equal(polled_descriptors_read(&call, set), 1);
	assert_int_equal(set[0].fd, watched);

	AUTO_CLOSE int high = fcntl(watched, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR);

	assert_true(high >= HIGH_DESCRIPTOR);
	assert_int_equal(polled_descriptors_read(&call, set), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sockets_are_named_as_people_write_them),
		cmocka_unit_test(only_an_unanswered_request_outranks_a_listener),
		cmocka_unit_test(a_holder_has_a_lock_that_conflicts),
		cmocka_unit_test(an_epoll_set_that_may_be_large_is_left_unread),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
