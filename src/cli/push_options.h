// --push, --push-format and --label.
#pragma once

#include "cli/record_options.h"
#include "session/pusher.h"

// Zero it, and set `shared`.
struct push_arguments {
	struct record_arguments *shared;
	const char *url; // NULL without --push.
	struct pusher_options options;
	struct arena texts;
};

void push_arguments_free(struct push_arguments *arguments);
DEFINE_AUTO_VALUE(push_arguments)

// An argp child for `record`, whose input is a `struct push_arguments`. With --push it changes the defaults
// of the shared options, and takes the credentials out of the environment.
extern const struct argp push_argp;
