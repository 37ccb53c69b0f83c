// What the keys of `dwell top` do, and the line at the bottom that offers them.
#pragma once

#include "views/top/page.h"
#include "views/top/top_view.h"

struct top_keys {
	struct top_view *view;
	const char *output; // Saved files are named OUTPUT.YYYYMMDD-HHMMSS.mmm.
	bool wants_to_quit;
	VECTOR(char *) saved;

	bool is_typing;
	enum top_filter filter; // The one that is being typed.
	char typed[256];
	char *message; // Until the next key.
};

void top_keys_free(struct top_keys *keys);

// `key` is from screen_read_key().
void top_keys_press(struct top_keys *keys, int key);
// Adds one line.
void top_keys_lay_out(struct page *page, const struct top_keys *keys);
