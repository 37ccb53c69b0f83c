// Tells how pushing goes: soon after something goes wrong, and at the end.
#pragma once

#include "session/pusher.h"

// Set the first four, and zero the rest.
struct push_messages {
	struct pusher *pusher;
	const char *server;
	bool quiet;     // Tell only of trouble.
	bool has_files; // Those have the notes.

	struct push_status told;
	uint64_t next_ns;
};

// Call it often. It tells of trouble at most once a minute.
void push_messages_update(struct push_messages *messages);
// After pusher_finish(). False if there was something to push, and the server accepted none of it.
bool push_messages_finish(struct push_messages *messages);
