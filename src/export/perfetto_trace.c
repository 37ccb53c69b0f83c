// Perfetto's TracePacket and the messages inside it.
#include "export/perfetto_trace.h"

#include "base/number.h"
#include "export/protobuf.h"

// clang-format off
enum { TRACE_PACKET = 1 };
enum {
	PACKET_TIME = 8, PACKET_SEQUENCE = 10, PACKET_EVENT, PACKET_INTERNED, PACKET_FLAGS, PACKET_TRACK = 60,
	PACKET_SAMPLE = 66
};
enum { STATE_CLEARED = 1, NEEDS_STATE };
enum { TRACK_UUID = 1, TRACK_NAME, TRACK_PROCESS, TRACK_THREAD, TRACK_PARENT };
enum { OWNER_PID = 1, THREAD_TID, THREAD_NAME = 5, PROCESS_NAME };
enum {
	EVENT_NOTE = 4, EVENT_TYPE = 9, EVENT_TRACK = 11, EVENT_CATEGORY = 22, EVENT_NAME, EVENT_BEGINS_FLOW = 47,
	EVENT_ENDS_FLOW, EVENT_CALLSTACK = 56
};
enum { NOTE_VALUE = 6, NOTE_NAME = 10 };
enum { SAMPLE_CPU = 1, SAMPLE_PID, SAMPLE_TID, SAMPLE_CALLSTACK };
enum { INTERNED_NAME = 5, INTERNED_FRAME, INTERNED_CALLSTACK, INTERNED_PATH = 17, INTERNED_MAPPING = 19 };
enum { ENTRY_ID = 1, STRING_TEXT = 2, MAPPING_PATH = 7, CALLSTACK_FRAME = 2 };
enum { FRAME_NAME = 2, FRAME_MAPPING, FRAME_ADDRESS };

// A track's UUID is its kind, then its PID or its thread's index.
enum track_kind { PROCESS_TRACK = 1, THREAD_TRACK, SYSCALL_TRACK, FIRST_REQUEST_TRACK };
// clang-format on

static size_t begin_packet(struct perfetto_trace *trace)
{
	size_t packet = protobuf_begin(&trace->packet, TRACE_PACKET);

	protobuf_number(&trace->packet, PACKET_SEQUENCE, 1);
	protobuf_number(&trace->packet, PACKET_FLAGS, trace->begun ? NEEDS_STATE : STATE_CLEARED);
	trace->begun = true;
	return packet;
}

// Ends the packet's one message too.
static void end_packet(struct perfetto_trace *trace, size_t packet, size_t message)
{
	protobuf_end(&trace->packet, message);
	protobuf_end(&trace->packet, packet);
	fwrite_unlocked(trace->packet.items, 1, trace->packet.count, trace->out);
	trace->packet.count = 0;
}

static bool is_new(struct id_map *seen, uint64_t key)
{
	if (id_map_get(seen, key))
		return false;
	id_map_set(seen, key, true);
	return true;
}

static uint64_t track_of(struct perfetto_trace *trace, uint32_t kind, uint32_t index)
{
	const struct thread *thread = &trace->profile->threads.items[index];
	uint64_t uuid = (uint64_t)kind << 32 | (kind == PROCESS_TRACK ? (uint32_t)thread->pid : index);
	byte_vector *out = &trace->packet;

	if (!is_new(&trace->tracks, uuid))
		return uuid;
	uint64_t parent = kind == PROCESS_TRACK ? 0 : track_of(trace, MIN(kind - 1, THREAD_TRACK), index);
	size_t packet = begin_packet(trace), track = protobuf_begin(out, PACKET_TRACK);
	protobuf_number(out, TRACK_UUID, uuid);
	if (kind >= SYSCALL_TRACK) {
		protobuf_number(out, TRACK_PARENT, parent);
		protobuf_text(out, TRACK_NAME, kind == SYSCALL_TRACK ? "system calls" : "requests");
	} else {
		size_t owner = protobuf_begin(out, kind == THREAD_TRACK ? TRACK_THREAD : TRACK_PROCESS);

		protobuf_number(out, OWNER_PID, thread->pid);
		if (kind == THREAD_TRACK)
			protobuf_number(out, THREAD_TID, thread->tid);
		protobuf_text(out, kind == THREAD_TRACK ? THREAD_NAME : PROCESS_NAME,
			      catalog_text(trace->profile->catalog, thread->name));
		protobuf_end(out, owner);
	}
	end_packet(trace, packet, track);
	return uuid;
}

static size_t begin_entry(byte_vector *out, unsigned field, uint64_t id)
{
	size_t entry = protobuf_begin(out, field);

	protobuf_number(out, ENTRY_ID, id);
	return entry;
}

static void intern_text(byte_vector *out, unsigned field, uint64_t id, const char *text)
{
	size_t entry = begin_entry(out, field, id);

	protobuf_text(out, STRING_TEXT, text);
	protobuf_end(out, entry);
}

static uint64_t intern_mapping(struct perfetto_trace *trace, const char *path)
{
	size_t known = trace->modules.values.count;
	uint64_t id = intern(&trace->modules, path, strlen(path)) + 1;

	if (id > known) {
		// Perfetto puts a slash before each part of a path.
		intern_text(&trace->packet, INTERNED_PATH, id, *path ? path + (*path == '/') : "[none]");
		size_t mapping = begin_entry(&trace->packet, INTERNED_MAPPING, id);
		protobuf_number(&trace->packet, MAPPING_PATH, id);
		protobuf_end(&trace->packet, mapping);
	}
	return id;
}

// A function is one frame, and its ID stands in for an address.
static void intern_frame(struct perfetto_trace *trace, function_id id)
{
	const struct function *function = &trace->paths->functions.items[id];
	uint64_t mapping = intern_mapping(trace, function->module);
	byte_vector *out = &trace->packet;

	intern_text(out, INTERNED_NAME, id, function->name);
	size_t frame = begin_entry(out, INTERNED_FRAME, id);
	protobuf_number(out, FRAME_NAME, id);
	protobuf_number(out, FRAME_MAPPING, mapping);
	protobuf_number(out, FRAME_ADDRESS, id);
	protobuf_end(out, frame);
}

static void intern_callstack(struct perfetto_trace *trace, path_id path)
{
	const struct path_node *nodes = trace->paths->nodes.items;
	byte_vector *out = &trace->packet;

	if (!path || !is_new(&trace->callstacks, path))
		return;
	size_t packet = begin_packet(trace), interned = protobuf_begin(out, PACKET_INTERNED);
	for (path_id node = path; node; node = nodes[node].caller) {
		vector_push(&trace->functions, nodes[node].function);
		if (is_new(&trace->frames, nodes[node].function))
			intern_frame(trace, nodes[node].function);
	}
	size_t callstack = begin_entry(out, INTERNED_CALLSTACK, path);
	while (trace->functions.count)
		protobuf_number(out, CALLSTACK_FRAME, trace->functions.items[--trace->functions.count]);
	protobuf_end(out, callstack);
	end_packet(trace, packet, interned);
}

static void add_note(byte_vector *out, const char *name, const char *value)
{
	size_t note = protobuf_begin(out, EVENT_NOTE);

	protobuf_text(out, NOTE_NAME, name);
	protobuf_text(out, NOTE_VALUE, value);
	protobuf_end(out, note);
}

void perfetto_add_event(struct perfetto_trace *trace, const struct perfetto_event *event)
{
	uint32_t kind = event->on_syscall_track ? SYSCALL_TRACK : THREAD_TRACK;
	uint64_t track =
		track_of(trace, event->request_lane ? FIRST_REQUEST_TRACK + event->request_lane - 1 : kind,
			 event->thread);
	byte_vector *out = &trace->packet;

	intern_callstack(trace, event->path);
	size_t packet = begin_packet(trace);
	protobuf_number(out, PACKET_TIME, event->time_ns);
	size_t message = protobuf_begin(out, PACKET_EVENT);
	protobuf_number(out, EVENT_TYPE, event->type);
	protobuf_number(out, EVENT_TRACK, track);
	if (event->name)
		protobuf_text(out, EVENT_NAME, event->name);
	if (event->category)
		protobuf_text(out, EVENT_CATEGORY, event->category);
	if (event->path)
		protobuf_number(out, EVENT_CALLSTACK, event->path);
	if (event->begins_flow)
		protobuf_fixed64(out, EVENT_BEGINS_FLOW, event->begins_flow);
	if (event->ends_flow)
		protobuf_fixed64(out, EVENT_ENDS_FLOW, event->ends_flow);
	for (size_t i = 0; i < COUNT_OF(event->notes); i++)
		if (event->notes[i].value && *event->notes[i].value)
			add_note(out, event->notes[i].name, event->notes[i].value);
	end_packet(trace, packet, message);
}

void perfetto_add_sample(struct perfetto_trace *trace, uint64_t time_ns, uint32_t thread, int cpu,
			 path_id path)
{
	byte_vector *out = &trace->packet;

	track_of(trace, THREAD_TRACK, thread);
	intern_callstack(trace, path);
	size_t packet = begin_packet(trace);
	protobuf_number(out, PACKET_TIME, time_ns);
	size_t sample = protobuf_begin(out, PACKET_SAMPLE);
	protobuf_number(out, SAMPLE_CPU, MAX(cpu, 0));
	protobuf_number(out, SAMPLE_PID, (uint32_t)trace->profile->threads.items[thread].pid);
	protobuf_number(out, SAMPLE_TID, (uint32_t)trace->profile->threads.items[thread].tid);
	protobuf_number(out, SAMPLE_CALLSTACK, path);
	end_packet(trace, packet, sample);
}

void perfetto_trace_free(struct perfetto_trace *trace)
{
	vector_free(&trace->packet);
	id_map_free(&trace->tracks);
	id_map_free(&trace->callstacks);
	id_map_free(&trace->frames);
	intern_table_free(&trace->modules);
	vector_free(&trace->functions);
}
