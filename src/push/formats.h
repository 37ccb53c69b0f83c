// The protocols that profiles are pushed in, and the dividing of a profile to fit servers' limits.
#pragma once

#include "push/service_samples.h"

// What one request carries: some of one service's samples.
struct push_part {
	const struct selection *selection;
	const struct label *labels; // The service, the host and the user's own.
	size_t label_count;
	const struct service_sample *samples;
	size_t sample_count;
	uint64_t start_unix_ns;
};

struct push_format {
	const char *name;
	const char *path;       // What the server's URL ends in.
	const char *headers[3]; // Up to a NULL.
	const char *service_key, *host_key;
	bool keys_have_dots;
	bool retries_server_errors; // Whether the protocol has a client try again after any 5xx.
	// Appends the request's body, and returns the profile's size before compression.
	size_t (*encode)(const struct push_part *part, byte_vector *body);
	// Optional. Why a reply of 200 OK nevertheless refuses something, or NULL. The caller frees it.
	char *(*read_refusal)(const void *reply, size_t size);
};

extern const struct push_format pyroscope_format, otlp_format;

// NULL where there is none.
const struct push_format *push_format_named(const char *name);

struct push_request {
	byte_vector body;
	uint64_t weight_ns; // The threads' time in it.
};

typedef VECTOR(struct push_request) push_requests;

// Appends as many requests as it takes to carry the part.
void push_format_encode(const struct push_format *format, struct push_part part, push_requests *requests);
