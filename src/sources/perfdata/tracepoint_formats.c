// Reads the copies of tracefs's format files in a perf.data. Only a few numbers are needed, so these
// untrusted bytes are kept from libtraceevent, which would also parse each format's print expression.
#include "sources/perfdata/tracepoint_formats.h"

#include "base/number.h"

enum { NAME_BYTES_MAX = 128 };

static const char *const field_names[FIELD_COUNT] = {
	[FIELD_FLAGS] = " common_flags;",
	[FIELD_CURRENT_TID] = " common_pid;",
	[FIELD_PREVIOUS_STATE] = " prev_state;",
	[FIELD_NEXT_TID] = " next_pid;",
	[FIELD_WOKEN_TID] = " pid;",
};

static void skip_past(struct cursor *text, const char *word)
{
	const uint8_t *found = memmem(text->bytes + text->position, cursor_left(text), word, strlen(word));

	if (found)
		cursor_seek(text, found - text->bytes + strlen(word));
	else
		cursor_fail(text);
}

static uint32_t number_after(struct cursor *text, const char *word)
{
	uint32_t number = 0;

	skip_past(text, word);
	for (uint8_t digit; (digit = cursor_u8(text) - '0') <= 9;)
		number = number * 10 + digit;
	return number;
}

static void add_format(struct tracepoint_formats *formats, const char *system, struct cursor text)
{
	char name[2 * NAME_BYTES_MAX];
	struct cursor after_name = text;

	skip_past(&text, "name: ");
	skip_past(&after_name, "\n");

	size_t length = MIN(saturating_sub(after_name.position, text.position + 1), NAME_BYTES_MAX - 1);
	uint32_t id = number_after(&after_name, "ID: ");

	if (text.failed || after_name.failed || formats->by_id.count >= TRACEPOINT_FORMATS_MAX ||
	    id_map_find(&formats->by_id, id))
		return;
	snprintf(name, sizeof(name), "%.*s:%.*s", NAME_BYTES_MAX - 1, system, (int)length,
		 (const char *)text.bytes + text.position);

	struct tracepoint_format *format = arena_allocate(&formats->arena, sizeof(*format));

	format->name = arena_copy(&formats->arena, name, strlen(name));
	for (size_t field = 0; field < FIELD_COUNT; field++) {
		struct cursor line = after_name;

		skip_past(&line, field_names[field]);
		format->fields[field].offset = number_after(&line, "offset:");
		format->fields[field].size = number_after(&line, "size:");
	}
	id_map_put(&formats->by_id, id, format);
}

static void read_system(struct tracepoint_formats *formats, const char *system, struct cursor *in)
{
	for (uint32_t left = cursor_u32(in); left && !in->failed; left--)
		add_format(formats, system, cursor_slice(in, cursor_u64(in)));
}

void tracepoint_formats_read(struct tracepoint_formats *formats, struct cursor in)
{
	cursor_string(&in);  // The magic and the version.
	cursor_take(&in, 6); // The byte order, the size of a long and that of a page.
	for (int header = 0; header < 2; header++) {
		cursor_string(&in);
		cursor_take(&in, cursor_u64(&in));
	}
	read_system(formats, "ftrace", &in);
	for (uint32_t left = cursor_u32(&in); left && !in.failed; left--)
		read_system(formats, cursor_string(&in), &in);
}

void tracepoint_formats_free(struct tracepoint_formats *formats)
{
	id_map_free(&formats->by_id);
	arena_free(&formats->arena);
}

bool tracepoint_format_value(const struct tracepoint_format *format, enum tracepoint_field field,
			     struct cursor raw, uint64_t *value)
{
	*value = 0;
	if (!format || !format->fields[field].size || format->fields[field].size > sizeof(*value))
		return false;
	cursor_seek(&raw, format->fields[field].offset);
	cursor_read(&raw, value, format->fields[field].size);
	return !raw.failed;
}
