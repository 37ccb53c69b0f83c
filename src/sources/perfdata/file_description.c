// The tables of a perf.data's events and build IDs.
#include "sources/perfdata/file_description.h"

#include <inttypes.h>

#include "base/number.h"
#include "base/text.h"
#include "binary/machine.h"
#include "perfabi/event_name.h"
#include "perfabi/record.h"

enum { MISC_BUILD_ID_HAS_SIZE = 1 << 15 };

void description_free(struct description *description)
{
	vector_free(&description->events);
	id_map_free(&description->event_by_id);
	tracepoint_formats_free(&description->formats);
	intern_table_free(&description->texts);
	vector_free(&description->build_ids);
}

static uint32_t text_id(struct description *description, const char *text, size_t size_max)
{
	return intern(&description->texts, text, strnlen(text, MIN(size_max, FILE_TEXT_BYTES_MAX)));
}

const char *description_text(struct description *description, const char *text, size_t size_max)
{
	uint32_t id = text_id(description, text, size_max);

	return description->texts.values.items[id].bytes;
}

bool description_add_event(struct description *description, struct cursor attr, struct cursor ids,
			   struct error *err)
{
	if (attr.size < PERF_ATTR_SIZE_VER0)
		return fail(err, "the description of event %zu is cut short or damaged",
			    description->events.count + 1);
	if (description->events.count >= FILE_EVENTS_MAX)
		return fail(err, "it has more than %d events, which is dwell's limit", FILE_EVENTS_MAX);
	description->id_count += cursor_left(&ids) / sizeof(uint64_t);
	if (description->id_count > FILE_EVENT_IDS_MAX)
		return fail(err, "it has more than %d event IDs, which is dwell's limit", FILE_EVENT_IDS_MAX);

	struct file_event event = {.attr = attr_from_bytes(attr.bytes, attr.size)};

	vector_push(&description->events, event);
	description->follows_tasks |= event.attr.enable_on_exec;
	description->writes_backward |= event.attr.write_backward;
	while (cursor_left(&ids) >= sizeof(uint64_t))
		id_map_set(&description->event_by_id, cursor_u64(&ids), description->events.count);
	return true;
}

struct file_event *description_event(const struct description *description, uint64_t id)
{
	uint64_t number = id_map_get(&description->event_by_id, id);

	return number ? &description->events.items[number - 1] : NULL;
}

// Records that perf made up have no ID, and are laid out as the first event's.
const struct file_event *description_event_of(const struct description *description,
					      const struct perf_event_header *header)
{
	const struct file_event *first = description->events.items;

	if (description->events.count <= 1)
		return description->events.count ? first : NULL;

	uint64_t id = perf_record_id(&first->attr, header);
	const struct file_event *event = description_event(description, id);

	return event || (id && header->type == PERF_RECORD_SAMPLE) ? event : first;
}

void description_complete_event(struct description *description, struct file_event *event)
{
	uint32_t type = event->attr.type;
	uint64_t config = event->attr.config;
	char numbered[64];

	if (type == PERF_TYPE_TRACEPOINT)
		event->format = id_map_find(&description->formats.by_id, config);
	if (!event->name || !*event->name)
		event->name = event->format ? event->format->name : event_name_of(type, config);
	if (event->name)
		return;
	if (type == PERF_TYPE_RAW)
		snprintf(numbered, sizeof(numbered), "r%" PRIx64, config);
	else
		snprintf(numbered, sizeof(numbered), "type%" PRIu32 "/config=0x%" PRIx64 "/", type, config);
	event->name = description_text(description, numbered, sizeof(numbered));
}

// The kernel's mapping has the name of a symbol after its path.
static uint32_t path_id(struct description *description, const char *path, size_t size_max)
{
	bool is_kernel = size_max >= strlen(KERNEL_PATH) && starts_with(path, KERNEL_PATH);

	return text_id(description, path, is_kernel ? strlen(KERNEL_PATH) : size_max);
}

void description_add_build_id(struct description *description, uint16_t misc, struct cursor body)
{
	unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;

	cursor_u32(&body); // The PID of a guest machine.

	const void *bytes = cursor_take(&body, BUILD_ID_MAX);
	uint8_t size = cursor_u32(&body) & UINT8_MAX;

	if (body.failed || mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
		return;

	struct build_id build_id = {.size = misc & MISC_BUILD_ID_HAS_SIZE ? MIN(size, BUILD_ID_MAX)
									  : BUILD_ID_MAX};
	uint32_t id = path_id(description, (const char *)body.bytes + body.position, cursor_left(&body));

	memcpy(build_id.bytes, bytes, build_id.size);
	if (id >= description->build_ids.count)
		vector_resize(&description->build_ids, id + 1);
	description->build_ids.items[id] = build_id;
}

struct build_id description_build_id(struct description *description, const char *path)
{
	uint32_t id = description->build_ids.count ? path_id(description, path, SIZE_MAX) : 0;

	return id < description->build_ids.count ? description->build_ids.items[id] : (struct build_id){0};
}
