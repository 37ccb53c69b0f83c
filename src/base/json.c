// The JSON writer.
#include "base/json.h"

#include <math.h>

#include "base/number.h"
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
		fputs_unlocked("null", json->out);
	end_value(json);
}

// By hand, as exports write millions of numbers and printf would be most of their time. The number is
// `magnitude` divided by ten `decimals` times.
static void write_number(struct json *json, const char *key, bool negative, uint64_t magnitude,
			 unsigned decimals)
{
	char text[24], *end = text + sizeof(text), *start = end;

	for (; decimals && magnitude % 10 == 0; decimals--)
		magnitude /= 10;
	for (unsigned digits = 0; magnitude || digits <= decimals; digits++, magnitude /= 10) {
		if (digits && digits == decimals)
			*--start = '.';
		*--start = (char)('0' + magnitude % 10);
	}
	if (negative)
		*--start = '-';
	begin_value(json, key);
	while (start < end)
		putc_unlocked(*start++, json->out);
	end_value(json);
}

void json_unsigned(struct json *json, const char *key, uint64_t value)
{
	write_number(json, key, false, value, 0);
}

void json_signed(struct json *json, const char *key, int64_t value)
{
	write_number(json, key, value < 0, value < 0 ? -(uint64_t)value : (uint64_t)value, 0);
}

void json_double(struct json *json, const char *key, double value)
{
	// Most are nanoseconds written as milliseconds. Below 1e9 those have the same 15 digits as printf
	// gives.
	uint64_t millionths = value >= 0 && value < 1e9 ? (uint64_t)llrint(value * 1e6) : 0;

	if ((double)millionths / 1e6 == value) {
		write_number(json, key, false, millionths, 6);
		return;
	}
	begin_value(json, key);
	if (isfinite(value))
		fprintf(json->out, "%.15g", value);
	else
		fputs("null", json->out);
	end_value(json);
}

// These two write their items in batches: a call into stdio for each item would take
// several times as long.
enum { BATCH_ITEMS = 256, ITEM_BYTES_MAX = sizeof(",4294967295") };

void json_numbers(struct json *json, const char *key, const uint32_t *values, size_t count)
{
	char text[BATCH_ITEMS * ITEM_BYTES_MAX], *end = text + sizeof(text);

	json_array(json, key);
	for (size_t first = 0; first < count; first += BATCH_ITEMS) {
		char *start = end;

		for (size_t i = MIN(count, first + BATCH_ITEMS); i-- > first; *--start = ',') {
			uint32_t value = values[i];

			if (value == JSON_NULL) {
				start = memcpy(start - 4, (char[]){'n', 'u', 'l', 'l'}, 4);
				continue;
			}
			do
				*--start = (char)('0' + value % 10);
			while (value /= 10);
		}
		start += !first;
		fwrite_unlocked(start, 1, end - start, json->out);
	}
	json_end_array(json);
}

void json_repeated(struct json *json, const char *key, const char *value, size_t count)
{
	char text[BATCH_ITEMS * ITEM_BYTES_MAX];
	size_t size = 1 + strnlen(value, ITEM_BYTES_MAX - 1);

	for (size_t i = 0; i < MIN(count, BATCH_ITEMS); i++) {
		text[i * size] = ',';
		memcpy(text + i * size + 1, value, size - 1);
	}
	json_array(json, key);
	for (size_t first = 0; first < count; first += BATCH_ITEMS)
		fwrite_unlocked(text + !first, 1, MIN(count - first, BATCH_ITEMS) * size - !first, json->out);
	json_end_array(json);
}

void json_verbatim(struct json *json, const char *key, const char *text, size_t size)
{
	begin_value(json, key);
	fwrite_unlocked(text, 1, size, json->out);
	end_value(json);
}

void json_bool(struct json *json, const char *key, bool value)
{
	begin_value(json, key);
	fputs_unlocked(value ? "true" : "false", json->out);
	end_value(json);
}
