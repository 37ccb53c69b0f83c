// The token or password and the tenant that a server wants, from the environment or from files.
#pragma once

#include "base/cleanup.h"
#include "base/error.h"
#include "base/vector.h"

struct credentials {
	VECTOR(char *) headers; // Whole lines of HTTP.
	VECTOR(char *) secrets; // What no message may show.
};

// Reads DWELL_PUSH_TOKEN and the like, and takes them out of the environment, which a command would inherit.
bool credentials_take(struct credentials *credentials, struct error *err);
void credentials_free(struct credentials *credentials);

// Up to about `limit` bytes of a server's reply, which may repeat what it was sent, without any secret.
// The caller frees it.
char *credentials_hide(const struct credentials *credentials, const char *text, size_t limit);
