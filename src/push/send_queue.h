// Sends requests in order from a thread of its own, and tries again while the server is away.
// Adding never waits: a full queue drops its oldest requests.
#pragma once

#include "push/http.h"

// What has become of a request in the end.
enum push_fate { FATE_ACCEPTED, FATE_REFUSED, FATE_UNCONFIRMED, FATE_DROPPED, FATE_COUNT };

struct push_status {
	struct {
		uint64_t profiles, weight_ns;
	} fates[FATE_COUNT];
	uint64_t accepted_bytes;
	uint64_t problems;    // How many tries have gone wrong.
	struct error problem; // The last of those.
	bool is_failing;      // That was the last try.
};

// `server` must outlive it. `capacity` is in bytes.
struct send_queue *send_queue_start(const struct push_server *server, size_t capacity, struct error *err);
void send_queue_free(struct send_queue *queue);

// Takes over the body.
void send_queue_add(struct send_queue *queue, struct push_request request);
// Goes on while the server accepts requests, for half a minute at most, and drops what is left.
void send_queue_finish(struct send_queue *queue);
struct push_status send_queue_status(struct send_queue *queue);
