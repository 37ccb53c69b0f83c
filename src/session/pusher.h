// Pushes each segment to a server, as a profile for each service.
#pragma once

#include "push/send_queue.h"
#include "session/segment.h"

struct pusher_options {
	struct push_server server;
	VECTOR(struct label) labels; // The user's own.
	const char *service, *host;  // NULL to take them from the recording.
	const char *idle, *not_idle; // As in struct query.
};

// `options` must outlive it.
struct pusher *pusher_start(const struct pusher_options *options, struct error *err);
void pusher_free(struct pusher *pusher);

// Segments then go on to `next`, unless that is zeroed.
struct segment_consumer pusher_consumer(struct pusher *pusher, struct segment_consumer next);
// After the last segment: sends what it can of the rest.
void pusher_finish(struct pusher *pusher);
struct push_status pusher_status(struct pusher *pusher);
// Segments' notes are not pushed. This gives each once, or NULL. It lasts as long as the pusher.
const char *pusher_take_note(struct pusher *pusher);
