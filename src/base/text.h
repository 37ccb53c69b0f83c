// Escapes untrusted text, and formats and parses durations, counts and sizes.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

// The length of the valid UTF-8 character at `text`, with its value; 0 for an invalid byte or the end.
size_t utf8_decode(const char *text, uint32_t *code_point);

// Whether a terminal or an editor would act on the character instead of showing it.
static inline bool is_control_character(uint32_t c)
{
	return c < 0x20 || (c >= 0x7f && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) ||
	       (c >= 0x2066 && c <= 0x2069);
}

// Writes `text` with control characters, direction overrides and invalid bytes as `\xNN`.
// So are the ASCII characters in `also`, which may be NULL.
void text_write_safe(FILE *out, const char *text, const char *also);
// The same, as a new string.
char *text_safe(const char *text, const char *also);

// As a new string.
char *base64_text(const void *bytes, size_t size);

static inline bool starts_with(const char *text, const char *prefix)
{
	return __builtin_strncmp(text, prefix, __builtin_strlen(prefix)) == 0;
}

// Returned by value, for use inside one printf: `format_duration(ns).text`.
struct short_text {
	char text[32];
};

// "1.25 s", "310 ms", "4.20 us"
struct short_text format_duration(uint64_t ns);
// "1,234,567"
struct short_text format_count(uint64_t count);
// "71%", "4.2%" or "0"; never "100%" for less than all.
struct short_text format_share(uint64_t part, uint64_t whole);
// "s" unless the count is 1.
const char *plural(uint64_t count);
// "12.3 MB"
struct short_text format_bytes(uint64_t bytes);

// Reads "10", "1.5s", "500ms", "200us", "50ns", "2m" or "1h". A bare number is in `unit_ns`.
bool parse_duration(const char *text, uint64_t unit_ns, uint64_t *ns);
// Reads a whole decimal number from `least` to `most`.
bool parse_number(const char *text, uint64_t least, uint64_t most, uint64_t *number);
