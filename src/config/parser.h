// What reading and editing the configuration file share.
#pragma once

#include "base/cleanup.h"
#include "base/vector.h"
#include "config/config_keys.h"

#define SPACES " \t"

// Offsets into the text.
struct line {
	size_t start, comment, end, next; // `comment` is `end` without one. `next` is after the line break.
};

struct setting {
	enum config_key key;
	struct line line;
	bool in_section; // Otherwise the line gives the key's full name.
};

// Start with `text` and `config` set and the rest zeroed.
struct parser {
	const char *text;
	struct line line;
	unsigned line_number;
	struct config *config;
	VECTOR(struct setting) settings;
	unsigned failed_line;
	struct error error;
};

static inline void parser_free(struct parser *parser)
{
	vector_free(&parser->settings);
}
DEFINE_AUTO_VALUE(parser)

// Goes on after an error, so that `settings` is whole.
bool config_parser_run(struct parser *parser, struct error *err);
// "" where there is no file, or it lies in a home that is not this user's, as after `su`.
char *config_read_text(const char *path, struct error *err);
