// Reads a perf.data's description. A feature section that is damaged gives what it can.
#include "sources/perfdata/header.h"

#include "base/number.h"
#include "base/text.h"
#include "sources/perfdata/format.h"

enum {
	SECTION_BYTES = 2 * sizeof(uint64_t),
	UPDATE_OF_NAME = 2,
};

static const char *take_rest_as_text(struct description *description, struct cursor in)
{
	return description_text(description, (const char *)in.bytes + in.position, cursor_left(&in));
}

static const char *take_string(struct description *description, struct cursor *in)
{
	struct cursor text = cursor_slice(in, cursor_u32(in));

	return text.failed ? NULL : take_rest_as_text(description, text);
}

static void read_command(struct description *description, struct cursor in)
{
	char command[FILE_TEXT_BYTES_MAX] = "";
	size_t length = 0;

	for (uint32_t left = cursor_u32(&in); left && !in.failed && length < sizeof(command); left--) {
		struct cursor word = cursor_slice(&in, cursor_u32(&in));

		length += snprintf(command + length, sizeof(command) - length, "%s%.*s", length ? " " : "",
				   (int)MIN(word.size, sizeof(command)), (const char *)word.bytes);
	}
	description->command = description_text(description, command, sizeof(command));
}

static void read_event_names(struct description *description, struct cursor in)
{
	uint32_t count = cursor_u32(&in), attr_bytes = cursor_u32(&in);

	for (size_t i = 0; i < count && i < description->events.count; i++) {
		cursor_take(&in, attr_bytes);

		uint64_t id_count = cursor_u32(&in);
		const char *name = take_string(description, &in);
		struct cursor ids = cursor_slice(&in, id_count * sizeof(uint64_t));
		struct file_event *event = description_event(description, cursor_u64(&ids));

		if (in.failed)
			return;
		(event ? event : &description->events.items[i])->name = name;
	}
}

// Pairs of strings, of which one lists the events in order, each as "name,type,config" on a line.
static void read_simpleperf_names(struct description *description, struct cursor in)
{
	while (cursor_left(&in) && strcmp(cursor_string(&in), "event_type_info") != 0)
		cursor_string(&in);

	const char *line = cursor_string(&in);

	for (size_t i = 0; *line && i < description->events.count; i++) {
		description->events.items[i].name = description_text(description, line, strcspn(line, ",\n"));
		line += strcspn(line, "\n");
		line += *line == '\n';
	}
}

static void read_build_ids(struct description *description, struct cursor in)
{
	while (cursor_left(&in)) {
		struct perf_event_header header;

		cursor_read(&in, &header, sizeof(header));
		description_add_build_id(description, header.misc,
					 cursor_slice(&in, header.size - sizeof(header)));
	}
}

static void read_feature(struct description *description, uint64_t feature, struct cursor in)
{
	switch (feature) {
	case FEATURE_TRACING_DATA:
		tracepoint_formats_read(&description->formats, in);
		break;
	case FEATURE_BUILD_IDS:
		read_build_ids(description, in);
		break;
	case FEATURE_HOST:
		description->host = take_string(description, &in);
		break;
	case FEATURE_KERNEL_RELEASE:
		description->kernel_release = take_string(description, &in);
		break;
	case FEATURE_MACHINE:
		description->machine = take_string(description, &in);
		break;
	case FEATURE_COMMAND:
		read_command(description, in);
		break;
	case FEATURE_EVENT_NAMES:
		read_event_names(description, in);
		break;
	case FEATURE_DIRECTORY:
		description->is_directory = true;
		break;
	case FEATURE_CLOCK_DATA:
		cursor_u64(&in); // The version, and which clock it is.
		description->unix_ns = cursor_u64(&in);
		description->clock_ns = cursor_u64(&in);
		break;
	case FEATURE_SIMPLEPERF_META:
		read_simpleperf_names(description, in);
		break;
	default:
		// A pipe's features end with an empty one, numbered after the last that its perf knew.
		description->unknown_features += feature > FEATURE_LAST_OF_PERF && cursor_left(&in);
	}
}

// Takes an offset and a size from `in`.
static struct cursor take_section(struct cursor *in, struct cursor file)
{
	uint64_t offset = cursor_u64(in), size = cursor_u64(in);

	cursor_seek(&file, offset);
	if (in->failed)
		cursor_fail(&file);
	return cursor_slice(&file, size);
}

static bool read_attrs(struct description *description, struct cursor *header, struct cursor file,
		       struct error *err)
{
	uint64_t entry_bytes = cursor_u64(header);
	struct cursor entries = take_section(header, file);

	if (entries.failed)
		return fail(err, "it is cut short or damaged before its first sample; record it again");
	while (cursor_left(&entries)) {
		struct cursor attr = cursor_slice(&entries, entry_bytes - SECTION_BYTES);

		if (!description_add_event(description, attr, take_section(&entries, file), err))
			return false;
	}
	return description->events.count || fail(err, "it describes no events; record it again");
}

// The table of sections follows the data. False if any is missing.
static bool read_features(struct description *description, struct cursor bits, struct cursor file,
			  uint64_t table_offset)
{
	struct cursor table = file;
	uint8_t present[FEATURE_BITS / 8];
	bool whole = true;

	cursor_read(&bits, present, sizeof(present));
	cursor_seek(&table, table_offset);
	for (unsigned feature = 0; feature < FEATURE_BITS; feature++) {
		if (!(present[feature / 8] >> feature % 8 & 1))
			continue;

		struct cursor section = take_section(&table, file);

		if (section.failed)
			whole = false;
		else
			read_feature(description, feature, section);
	}
	return whole;
}

static bool read_file_header(struct input *input, uint64_t header_bytes, struct description *description,
			     struct error *warning, struct error *err)
{
	struct cursor file = input->mapping;
	struct cursor header = cursor_over(file.bytes, MIN(header_bytes, file.size));

	cursor_seek(&header, PIPE_HEADER_BYTES);
	if (!read_attrs(description, &header, file, err))
		return false;

	uint64_t data_offset = cursor_u64(&header), data_bytes = cursor_u64(&header);

	cursor_take(&header, SECTION_BYTES); // Event types, which nothing has written since 2013.
	if (header.failed || data_offset < header.size)
		return fail(err, "its header is damaged; record it again");
	data_offset = MIN(data_offset, file.size);
	cursor_seek(&input->window, data_offset);
	if (!data_bytes) {
		error_set(warning, "perf was stopped before it could finish it");
	} else if (data_bytes > file.size - data_offset) {
		error_set(warning, "it is cut short, with %s of its %s of data",
			  format_bytes(file.size - data_offset).text, format_bytes(data_bytes).text);
	} else {
		input->window.size = data_offset + data_bytes;
		if (!read_features(description, header, file, input->window.size))
			error_set(warning,
				  "it is cut short after its samples, so names or build IDs may be missing");
	}
	return true;
}

bool header_read(struct input *input, struct description *description, struct error *warning,
		 struct error *err)
{
	struct cursor start = cursor_over(input_peek(input, PIPE_HEADER_BYTES), PIPE_HEADER_BYTES);

	cursor_u64(&start); // The magic.

	uint64_t header_bytes = cursor_u64(&start);

	if (start.failed)
		return fail(err, "it is cut short inside its header; record it again");
	if (header_bytes == PIPE_HEADER_BYTES)
		return cursor_take(&input->window, PIPE_HEADER_BYTES);
	return input_spool(input, err) && read_file_header(input, header_bytes, description, warning, err);
}

static bool take_attr(struct description *description, struct cursor in, struct error *err)
{
	struct cursor start = in;

	cursor_u32(&start); // The type.

	uint32_t size = cursor_u32(&start);
	struct cursor attr = cursor_slice(&in, size ? size : PERF_ATTR_SIZE_VER0);

	return description_add_event(description, attr, in, err);
}

static void take_update(struct description *description, struct cursor in)
{
	uint64_t kind = cursor_u64(&in);
	struct file_event *event = description_event(description, cursor_u64(&in));

	if (kind == UPDATE_OF_NAME && event)
		event->name = take_rest_as_text(description, in);
}

static void take_thread_map(struct description *description, struct cursor in)
{
	uint64_t count = cursor_u64(&in);
	int32_t first_tid = (int32_t)cursor_u32(&in);

	description->has_thread_map = true;
	description->follows_tasks |= count && first_tid > 0;
}

bool header_take_record(struct description *description, const struct stream_record *record,
			struct error *err)
{
	struct cursor in = stream_record_body(record);
	uint64_t feature;

	switch (record->header->type) {
	case RECORD_ATTR:
		return take_attr(description, in, err);
	case RECORD_TRACING_DATA:
		read_feature(description, FEATURE_TRACING_DATA, record->payload);
		break;
	case RECORD_BUILD_ID:
		description_add_build_id(description, record->header->misc, in);
		break;
	case RECORD_THREAD_MAP:
		take_thread_map(description, in);
		break;
	case RECORD_EVENT_UPDATE:
		take_update(description, in);
		break;
	case RECORD_FEATURE:
		feature = cursor_u64(&in);
		read_feature(description, feature, cursor_slice(&in, cursor_left(&in)));
		break;
	default:
		break;
	}
	return true;
}
