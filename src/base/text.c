// Escaping, and quantities as text.
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <resolv.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/number.h"

size_t utf8_decode(const char *text, uint32_t *code_point)
{
	static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
	const unsigned char *bytes = (const unsigned char *)text;

	*code_point = bytes[0];
	if (bytes[0] < 0x80)
		return bytes[0] != 0;
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return 0;
	size_t size = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
	uint32_t value = bytes[0] & (0x7f >> size);
	for (size_t i = 1; i < size; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		value = value << 6 | (bytes[i] & 0x3f);
	}
	if (value < least[size] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
		return 0;
	*code_point = value;
	return size;
}

// The length of the prefix that needs no escaping.
static size_t plain_length(const char *text, const char *also)
{
	size_t length = 0;
	uint32_t c;

	for (size_t size; (size = utf8_decode(text + length, &c)); length += size) {
		if (is_control_character(c) || (also && c < 0x80 && strchr(also, (int)c)))
			break;
	}
	return length;
}

void text_write_safe(FILE *out, const char *text, const char *also)
{
	while (*text) {
		text += fwrite_unlocked(text, 1, plain_length(text, also), out);
		if (*text)
			fprintf(out, "\\x%02x", (unsigned char)*text++);
	}
}

char *text_safe(const char *text, const char *also)
{
	char *safe = allocate(strlen(text) + 1, strlen("\\xNN"));
	char *end = safe;

	while (*text) {
		size_t length = plain_length(text, also);

		end = mempcpy(end, text, length);
		text += length;
		if (*text)
			end += sprintf(end, "\\x%02x", (unsigned char)*text++);
	}
	return reallocate(safe, (size_t)(end - safe) + 1, 1);
}

// Three significant digits, in the largest unit that fits.
static struct short_text format_scaled(uint64_t amount, const char *const units[4])
{
	struct short_text result;
	double value = (double)amount;
	size_t unit = 0;

	for (; unit < 3 && value >= 999.5; unit++)
		value /= 1000;
	int decimals = unit == 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
	snprintf(result.text, sizeof(result.text), "%.*f %s", decimals, value, units[unit]);
	return result;
}

struct short_text format_duration(uint64_t ns)
{
	return ns ? format_scaled(ns, (const char *[]){"ns", "us", "ms", "s"}) : (struct short_text){"0"};
}

struct short_text format_share(uint64_t part, uint64_t whole)
{
	double percent = whole ? 100.0 * (double)part / (double)whole : 0;
	struct short_text result = {"0"};

	if (part && percent < 0.05)
		return (struct short_text){"<0.1%"};
	if (part < whole)
		percent = MIN(percent, 99.9);
	if (part)
		snprintf(result.text, sizeof(result.text), "%.*f%%",
			 percent < 9.95 || (percent > 99 && part < whole), percent);
	return result;
}

const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

struct short_text format_bytes(uint64_t bytes)
{
	return format_scaled(bytes, (const char *[]){"B", "kB", "MB", "GB"});
}

struct short_text format_count(uint64_t count)
{
	struct short_text result = {{0}};
	char digits[24];
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);
	char *end = result.text;

	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*end++ = ',';
		*end++ = digits[i];
	}
	return result;
}

bool parse_duration(const char *text, uint64_t unit_ns, uint64_t *ns)
{
	const struct {
		const char *suffix;
		uint64_t ns;
	} units[] = {{"", unit_ns},         {"ns", 1},       {"us", NS_PER_US},
		     {"ms", NS_PER_MS},     {"s", NS_PER_S}, {"m", 60 * NS_PER_S},
		     {"h", 3600 * NS_PER_S}};
	char *end;
	double value = strtod(text, &end);

	if (end == text || end != text + strspn(text, "0123456789."))
		return false;
	end += strspn(end, " ");
	for (size_t i = 0; i < COUNT_OF(units); i++) {
		double rounded = value * (double)units[i].ns + 0.5;

		if (strcasecmp(end, units[i].suffix) == 0 && rounded < 0x1p62) {
			*ns = (uint64_t)rounded;
			return true;
		}
	}
	return false;
}

bool parse_number(const char *text, uint64_t least, uint64_t most, uint64_t *number)
{
	char *end;

	errno = 0;
	*number = strtoull(text, &end, 10);
	return isdigit((unsigned char)*text) && !*end && !errno && *number >= least && *number <= most;
}

char *base64_text(const void *bytes, size_t size)
{
	size_t capacity = 4 * howmany(size, 3) + 1;
	char *text = allocate(capacity, 1);

	b64_ntop(bytes, size, text, capacity);
	return text;
}
