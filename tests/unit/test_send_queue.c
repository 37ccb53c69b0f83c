// The queue's bound, against a port that nothing listens on.
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/memory.h"
#include "push/send_queue.h"
#include "support/unit.h"

enum { REQUEST_BYTES = 1000, REQUESTS_THAT_FIT = 5, REQUESTS = 100 };

static void a_full_queue_drops_its_oldest_and_counts_their_time(void **state)
{
	AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM, 0);
	struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	struct push_server server = {.format = &otlp_format};
	struct error err;

	(void)state;
	setenv("no_proxy", "*", true);
	assert_int_equal(bind(fd, (struct sockaddr *)&address, sizeof(address)), 0);
	assert_int_equal(getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof(address)}), 0);

	AUTO_FREE char *url = format_string("http://127.0.0.1:%d", ntohs(address.sin_port));
	assert_true(push_server_set_url(&server, url, &err));

	struct send_queue *queue = send_queue_start(&server, (size_t)REQUESTS_THAT_FIT * REQUEST_BYTES, &err);
	for (uint64_t number = 1; number <= REQUESTS; number++) {
		struct push_request request = {.weight_ns = number};

		vector_resize(&request.body, REQUEST_BYTES);
		send_queue_add(queue, request);
	}
	// One more may be out of the queue, on its way to the server.
	assert_in_range(send_queue_status(queue).fates[FATE_DROPPED].profiles,
			REQUESTS - REQUESTS_THAT_FIT - 1, REQUESTS - REQUESTS_THAT_FIT);
	send_queue_finish(queue);

	struct push_status status = send_queue_status(queue);
	assert_int_equal(status.fates[FATE_DROPPED].profiles, REQUESTS);
	assert_int_equal(status.fates[FATE_DROPPED].weight_ns, REQUESTS * (REQUESTS + 1) / 2);
	send_queue_free(queue);
	push_server_free(&server);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_full_queue_drops_its_oldest_and_counts_their_time)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
