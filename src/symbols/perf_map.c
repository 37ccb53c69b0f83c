// Reads perf maps as runtimes write them and as people type them.
#include "symbols/perf_map.h"

#include <ctype.h>

// The next byte, or 0 at the end.
static int peek(const struct cursor *in)
{
	return cursor_left(in) ? in->bytes[in->position] : 0;
}

static bool skip_text(struct cursor *in, const char *text)
{
	size_t length = strlen(text);

	return cursor_left(in) >= length && memcmp(in->bytes + in->position, text, length) == 0 &&
	       cursor_take(in, length);
}

static bool skip_spaces(struct cursor *in)
{
	size_t start = in->position;

	while (isspace(peek(in)) ? cursor_u8(in) : skip_text(in, "\xc2\xa0"))
		continue;
	return in->position > start;
}

static bool read_field(struct cursor *in, uint64_t *value)
{
	if (!skip_text(in, "0x"))
		skip_text(in, "0X");
	if (!isxdigit(peek(in)))
		return false;
	for (*value = 0; isxdigit(peek(in));) {
		int digit = tolower(cursor_u8(in));

		if (*value >> 60)
			return false;
		*value = *value << 4 | (uint64_t)(isdigit(digit) ? digit - '0' : digit - 'a' + 10);
	}
	return skip_spaces(in);
}

static bool parse_line(struct jit_code *code, struct cursor line, uint64_t since_ns)
{
	struct jit_piece piece = {.since_ns = since_ns};

	skip_text(&line, "\xef\xbb\xbf");
	skip_spaces(&line);
	if (!cursor_left(&line) || peek(&line) == '#')
		return true;
	if (!read_field(&line, &piece.start) || !read_field(&line, &piece.size))
		return false;
	size_t length = cursor_left(&line);
	piece.name = cursor_take(&line, length);
	length = strnlen(piece.name, length);
	while (length && isspace((unsigned char)piece.name[length - 1]))
		length--;
	jit_code_add(code, piece, length);
	return true;
}

size_t perf_map_parse(struct jit_code *code, struct cursor *in, uint64_t since_ns, bool is_complete)
{
	size_t malformed = 0;

	while (cursor_left(in)) {
		const uint8_t *start = in->bytes + in->position;
		size_t length = 0;

		while (length < cursor_left(in) && start[length] != '\n' && start[length] != '\r')
			length++;
		if (length < cursor_left(in))
			length++;
		else if (!is_complete)
			break;
		malformed += !parse_line(code, cursor_slice(in, length), since_ns);
	}
	return malformed;
}
