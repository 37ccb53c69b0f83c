// The JSON writer.
#include "base/json.h"

#include <math.h>

#include "base/text.h"

static void write_quoted(FILE *out, const char *text)
{
	putc_unlocked('"', out);
	while (*text) {
		uint32_t c;
		size_t size = utf8_decode(text, &c);

		if (!size)
			fprintf(out, "\\\\x%02x", (unsigned char)*text++);
		else if (c == '"' || c == '\\')
			fprintf(out, "\\%c", (int)c);
		else if (c == '<' || is_control_character(c))
			fprintf(out, "\\u%04x", c);
		else
			for (size_t i = 0; i < size; i++)
				putc_unlocked(text[i], out);
		text += size;
	}
	putc_unlocked('"', out);
}

static void begin_value(struct json *json, const char *key)
{
	if (json->needs_comma)
		putc_unlocked(',', json->out);
	if (key) {
		write_quoted(json->out, key);
		putc_unlocked(':', json->out);
	}
}

static void end_value(struct json *json)
{
	json->needs_comma = json->depth > 0;
	if (!json->depth)
		putc_unlocked('\n', json->out);
}

static void open_group(struct json *json, const char *key, char bracket)
{
	begin_value(json, key);
	putc_unlocked(bracket, json->out);
	json->depth++;
	json->needs_comma = false;
}

static void close_group(struct json *json, char bracket)
{
	putc_unlocked(bracket, json->out);
	json->depth--;
	end_value(json);
}

void json_object(struct json *json, const char *key)
{
	open_group(json, key, '{');
}

void json_end_object(struct json *json)
{
	close_group(json, '}');
}

void json_array(struct json *json, const char *key)
{
	open_group(json, key, '[');
}

void json_end_array(struct json *json)
{
	close_group(json, ']');
}

void json_string(struct json *json, const char *key, const char *value)
{
	begin_value(json, key);
	if (value)
		write_quoted(json->out, value);
	else
		fputs("null", json->out);
	end_value(json);
}

// By hand, as exports write millions of numbers and printf would be most of their time.
static void write_integer(struct json *json, const char *key, bool negative, uint64_t magnitude)
{
	char digits[20];
	size_t count = 0;

	begin_value(json, key);
	if (negative)
		putc_unlocked('-', json->out);
	do
		digits[count++] = (char)('0' + magnitude % 10);
	while (magnitude /= 10);
	while (count)
		putc_unlocked(digits[--count], json->out);
	end_value(json);
}

void json_unsigned(struct json *json, const char *key, uint64_t value)
{
	write_integer(json, key, false, value);
}

void json_signed(struct json *json, const char *key, int64_t value)
{
	write_integer(json, key, value < 0, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

void json_double(struct json *json, const char *key, double value)
{
	begin_value(json, key);
	if (isfinite(value))
		fprintf(json->out, "%.15g", value);
	else
		fputs("null", json->out);
	end_value(json);
}

void json_bool(struct json *json, const char *key, bool value)
{
	begin_value(json, key);
	fputs(value ? "true" : "false", json->out);
	end_value(json);
}
