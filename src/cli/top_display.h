// Shows the latest profile from a thread of its own, so that a slow terminal or pipe delays no recording.
#pragma once

#include "analysis/selection/query.h"
#include "session/latest_profile.h"

struct top_display_options {
	struct latest_profile *latest;
	struct query query; // Without filters.
	const char *output; // As in struct top_keys.
};

// It blocks the terminal's signals, so call it after the command has been forked.
struct top_display *top_display_start(const struct top_display_options *options, struct error *err);
// Whether the user has quit, or nobody is reading any more.
bool top_display_has_ended(const struct top_display *display);
// Restores the terminal, prints the last table unless it has ended, and frees it. False if writing failed.
bool top_display_stop(struct top_display *display);
