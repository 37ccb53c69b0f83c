// What perf reads from /proc at its end has been true since the last change that the kernel recorded: a fork,
// an exec, a new name or a mapping at that address. Samples from before that change must not be read by it.
#include "sources/perfdata/tail_records.h"

#include "perfabi/translate.h"
#include "sources/perfdata/format.h"
#include "sources/perfdata/header.h"

// A process's mappings beyond this many count as replacing all of it, which bounds the search.
enum { RANGES_PER_PROCESS_MAX = 4096 };

struct mapped_range {
	uint64_t start, end, time_ns;
};

struct process_changes {
	uint64_t replaced_ns; // Its last fork or exec.
	VECTOR(struct mapped_range) ranges;
};

struct changes {
	struct id_map by_pid;              // To a struct process_changes.
	struct id_map named_ns, forked_ns; // By TID.
};

static void changes_free(struct changes *changes)
{
	id_map_for_each (entry, &changes->by_pid) {
		struct process_changes *process = entry->pointer;

		vector_free(&process->ranges);
		free(process);
	}
	id_map_free(&changes->by_pid);
	id_map_free(&changes->named_ns);
	id_map_free(&changes->forked_ns);
}
DEFINE_AUTO_VALUE(changes)

static bool describes_process(const struct perf_event_header *header)
{
	return header->type == PERF_RECORD_FORK || header->type == PERF_RECORD_COMM ||
	       header->type == PERF_RECORD_MMAP || header->type == PERF_RECORD_MMAP2;
}

bool is_synthesized(const struct file_event *event, const struct perf_event_header *header)
{
	return describes_process(header) && event->attr.sample_id_all &&
	       (event->attr.sample_type & PERF_SAMPLE_TIME) && !perf_record_time(&event->attr, header);
}

static bool translate(const struct file_event *origin, const struct perf_event_header *header,
		      struct event *event)
{
	struct perf_record record;

	return perf_record_decode(&origin->attr, header, &record) &&
	       perf_record_translate(&record, NULL, event) == TRANSLATED;
}

static void keep_latest(struct id_map *times, int32_t tid, uint64_t time_ns)
{
	id_map_set(times, tid, MAX(id_map_get(times, tid), time_ns));
}

static void note_change(struct changes *changes, const struct event *event)
{
	struct process_changes *process = id_map_find(&changes->by_pid, event->pid);
	bool is_map = event->type == EVENT_MAP;

	if (!process)
		id_map_put(&changes->by_pid, event->pid, process = NEW(struct process_changes));
	if (!is_map)
		keep_latest(&changes->named_ns, event->tid, event->time_ns);
	if (event->type == EVENT_THREAD)
		keep_latest(&changes->forked_ns, event->tid, event->time_ns);
	if (is_map && process->ranges.count < RANGES_PER_PROCESS_MAX)
		vector_push(&process->ranges,
			    (struct mapped_range){event->map.start, event->map.start + event->map.size,
						  event->time_ns});
	else if (is_map || event->type == EVENT_EXEC ||
		 (event->type == EVENT_THREAD && event->pid == event->tid))
		process->replaced_ns = MAX(process->replaced_ns, event->time_ns);
}

// 0 if it never changed.
static uint64_t last_change_ns(const struct changes *changes, const struct event *event)
{
	const struct process_changes *process = id_map_find(&changes->by_pid, event->pid);

	if (event->type != EVENT_MAP)
		return id_map_get(event->type == EVENT_THREAD ? &changes->forked_ns : &changes->named_ns,
				  event->tid);
	if (!process)
		return 0;

	uint64_t time_ns = process->replaced_ns;

	vector_for_each (range, &process->ranges)
		if (range->start < event->map.start + event->map.size && event->map.start < range->end)
			time_ns = MAX(time_ns, range->time_ns);
	return time_ns;
}

// Goes through the records that describe processes.
struct scan {
	struct record_stream stream;
	struct description *description;
	bool is_past_sample;

	const struct perf_event_header *header;
	const struct file_event *origin;
};

static void scan_free(struct scan *scan)
{
	record_stream_free(&scan->stream);
}
DEFINE_AUTO_VALUE(scan)

static bool scan_next(struct scan *scan)
{
	for (struct stream_record record; record_stream_next(&scan->stream, &record);) {
		scan->header = record.header;
		scan->is_past_sample |= record.header->type == PERF_RECORD_SAMPLE;
		if (record.header->type == RECORD_THREAD_MAP)
			header_take_record(scan->description, &record, NULL);
		if (describes_process(record.header)) {
			scan->origin = description_event_of(scan->description, record.header);
			if (scan->origin)
				return true;
		}
	}
	return false;
}

// Returns whether any synthesized record follows a sample.
static bool find_changes(struct scan *scan, struct changes *changes)
{
	bool has_tail = false;

	for (struct event event; scan_next(scan);) {
		if (is_synthesized(scan->origin, scan->header))
			has_tail |= scan->is_past_sample;
		else if (translate(scan->origin, scan->header, &event))
			note_change(changes, &event);
	}
	return has_tail;
}

static void queue_tail(struct scan *scan, const struct changes *changes, struct queue *queue)
{
	for (struct event event; scan_next(scan);) {
		if (!scan->is_past_sample || !is_synthesized(scan->origin, scan->header))
			continue;

		uint64_t changed_ns =
			translate(scan->origin, scan->header, &event) ? last_change_ns(changes, &event) : 0;

		// A thread whose real fork is in the file needs no other.
		if (!changed_ns || scan->header->type != PERF_RECORD_FORK)
			queue_add(queue,
				  (struct queued_record){.time_ns = changed_ns ? changed_ns + 1 : 0,
							 .header = scan->header,
							 .event = scan->origin -
								  scan->description->events.items},
				  true);
	}
}

void tail_records_queue(const struct input *input, size_t offset, struct description *description,
			struct queue *queue)
{
	AUTO(changes) struct changes changes = {0};
	AUTO(scan) struct scan first = {.description = description};
	AUTO(scan) struct scan second = {.description = description};

	input_open_view(&first.stream.input, input, offset);
	input_open_view(&second.stream.input, input, offset);
	if (find_changes(&first, &changes))
		queue_tail(&second, &changes, queue);
}
