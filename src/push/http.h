// Posts requests to one server through libcurl, and says what became of each.
#pragma once

#include <stdatomic.h>

#include "push/credentials.h"
#include "push/formats.h"

struct push_server {
	const struct push_format *format;
	char *url;
	char *name; // For messages: the host and port alone, as a path or a query may hold a secret.
	struct credentials credentials;
};

// Checks the URL, and adds the format's path unless it has that. `format` must be set. No error repeats the
// URL.
bool push_server_set_url(struct push_server *server, const char *url, struct error *err);
void push_server_free(struct push_server *server);

enum post_result {
	POST_ACCEPTED,
	POST_REFUSED,     // The same request would be refused again.
	POST_UNCONFIRMED, // The server may have stored it, so it must not be sent again.
	POST_FAILED,      // The server has not stored it, but may later.
};

struct post_outcome {
	enum post_result result;
	uint64_t retry_after_ns; // 0 where the server does not say.
	struct error problem;
};

// Both must outlive the client. A post gives up within a second once `*deadline_ns` has passed.
struct http_client *http_client_new(const struct push_server *server, const _Atomic uint64_t *deadline_ns,
				    struct error *err);
void http_client_free(struct http_client *client);

struct post_outcome http_post(struct http_client *client, const byte_vector *body);
