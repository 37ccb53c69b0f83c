// The perf.data source: reads records from one or more streams, orders them, and replays them.
#include "sources/perfdata/perfdata.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/number.h"
#include "base/text.h"
#include "sources/perfdata/format.h"
#include "sources/perfdata/header.h"
#include "sources/perfdata/pt_trace.h"
#include "sources/perfdata/record_queue.h"
#include "sources/perfdata/replay.h"
#include "sources/perfdata/tail_records.h"

#define MAGIC "PERFILE2"
#define MAGIC_BIG_ENDIAN "2ELIFREP"
#define MAGIC_BEFORE_2012 "PERFFILE"

enum {
	RECORDS_PER_PUMP = 4096,
	PARTS_MAX = 4096,
};

// `perf record --threads` writes a file for each of its threads, beside the one with the header.
struct part {
	struct record_stream stream;
	uint64_t latest_ns;
	uint64_t loss_ns; // Not 0: the last record was a LOST of that time.
	bool ended;
};

struct perfdata {
	struct source source;
	struct perfdata_input input;
	struct source_host host;
	VECTOR(struct part) parts;
	struct description description;
	struct queue queue;
	struct replay replay;
	uint64_t round_ns;     // The latest time when the last round ended.
	size_t records_offset; // Where the first record lies.
	bool met_trace, has_met_sample, has_queued_tail;
	struct error warning;
};

bool perfdata_has_magic(const uint8_t magic[PERFDATA_MAGIC_BYTES])
{
	return memcmp(magic, MAGIC, PERFDATA_MAGIC_BYTES) == 0 ||
	       memcmp(magic, MAGIC_BIG_ENDIAN, PERFDATA_MAGIC_BYTES) == 0 ||
	       memcmp(magic, MAGIC_BEFORE_2012, PERFDATA_MAGIC_BYTES) == 0;
}

static void deliver(void *context, const struct queued_record *record)
{
	struct perfdata *file = context;
	struct input *input = &file->parts.items[record->stream].stream.input;
	size_t size = record->header->size;

	if (!record->block && !input_still_holds(input, record->header, size)) {
		error_set(&file->warning, "it was cut short or changed while dwell read it");
		return;
	}
	replay_record(&file->replay, record->header, record->event, record->time_ns);
	if (!record->block)
		pager_revisit(input->pager, record->header, size);
}

// perf writes its map of threads with the records that it makes up. If a sample comes first, they come last.
static void look_for_tail(struct perfdata *file, const struct part *part)
{
	const struct input *input = &part->stream.input;

	file->has_met_sample = true;
	if (file->description.has_thread_map || file->parts.count > 1 || !input_is_mapped(input))
		return;
	tail_records_queue(input, file->records_offset, &file->description, &file->queue);
	file->has_queued_tail = true;
}

static void take_kernel_record(struct perfdata *file, struct part *part, const struct stream_record *record)
{
	const struct file_event *event = description_event_of(&file->description, record->header);

	if (!event) {
		file->replay.malformed_records++;
		return;
	}
	if (!file->has_met_sample && record->header->type == PERF_RECORD_SAMPLE)
		look_for_tail(file, part);
	if (file->has_queued_tail && is_synthesized(event, record->header))
		return;

	uint64_t time_ns = perf_record_time(&event->attr, record->header);

	// A record without a true time stays where it was written.
	if (!time_ns || time_ns >= OFF_CPU_SUMS_TIME_NS)
		time_ns = part->latest_ns;
	// The kernel writes a LOST together with the record that ends the gap, but stamps that one first.
	// Were it also delivered first, the gap would pass for time in which nothing happened.
	time_ns = MAX(time_ns, part->loss_ns);
	part->loss_ns = record->header->type == PERF_RECORD_LOST ? time_ns : 0;
	part->latest_ns = MAX(part->latest_ns, time_ns);
	queue_add(&file->queue,
		  (struct queued_record){.time_ns = time_ns,
					 .header = record->header,
					 .event = event - file->description.events.items,
					 .stream = part - file->parts.items},
		  !record->lasts);
}

// perf drains every buffer once a round, so nothing is still to come from before the round before. That does
// not hold for the buffers of --overwrite, which are written out newest first.
static void end_round(struct perfdata *file, const struct part *part)
{
	uint64_t safe_ns = TAKE_AS(file->round_ns, part->latest_ns);

	// Without new times, there is nothing to gain from sorting again.
	if (safe_ns > file->queue.delivered_ns && file->parts.count == 1 &&
	    !file->description.writes_backward)
		queue_release(&file->queue, safe_ns);
}

static bool begin_trace(struct perfdata *file, struct input *input, struct cursor info, struct error *err)
{
	if (TAKE_AS(file->met_trace, true))
		return true;

	struct trace *trace = trace_new(info, &file->input, file->host);

	if (!trace)
		return true;
	replay_use_trace(&file->replay, trace);
	if (!trace_is_full(trace))
		return true;
	if (!input_is_mapped(input))
		file->records_offset = 0;
	if (!input_spool(input, err))
		return false;
	trace_scan(trace, input->fd, input->window.position, input->window.size);
	return true;
}

static bool take_record(struct perfdata *file, struct part *part, const struct stream_record *record,
			struct error *err)
{
	uint32_t type = record->header->type;

	if (type && type <= RECORD_CALLCHAIN_DEFERRED)
		take_kernel_record(file, part, record);
	else if (type < RECORD_FIRST_OF_PERF || type > RECORD_LAST_OF_PERF)
		file->replay.unknown_records++;
	else if (type == RECORD_FINISHED_ROUND)
		end_round(file, part);
	else if (type == RECORD_AUXTRACE_INFO)
		return begin_trace(file, &part->stream.input, stream_record_body(record), err);
	else
		return header_take_record(&file->description, record, err);
	return true;
}

// Reading from the one that is furthest behind keeps the queue short.
static struct part *part_behind(const struct perfdata *file)
{
	struct part *behind = NULL;

	vector_for_each (part, &file->parts)
		if (!part->ended && (!behind || part->latest_ns < behind->latest_ns))
			behind = part;
	return behind;
}

static void report_progress(struct perfdata *file)
{
	uint64_t done = 0, total = 0;

	vector_for_each (part, &file->parts) {
		done += input_offset(&part->stream.input);
		total += part->stream.input.mapping.size;
	}
	file->source.info.input_bytes = MAX(done, total);
	progress_report(file->input.progress, "reading", done, total);
}

static void tick(const struct perfdata *file)
{
	event_emit(file->replay.sink,
		   &(struct event){.type = EVENT_TICK, .cpu = -1, .time_ns = file->queue.delivered_ns});
}

static bool start(struct source *source, struct source_host host, struct error *err)
{
	struct perfdata *file = (struct perfdata *)source;

	(void)err;
	file->host = host;
	file->replay.sink = host.sink;
	return true;
}

static enum pump_result pump(struct source *source, int wake_fd, struct error *err)
{
	struct perfdata *file = (struct perfdata *)source;
	struct stream_record record;

	(void)wake_fd;
	report_progress(file);
	for (int i = 0; i < RECORDS_PER_PUMP; i++) {
		struct part *part = part_behind(file);

		if (!part)
			return PUMP_DONE;
		part->ended = !record_stream_next(&part->stream, &record);
		if (!part->ended && !take_record(file, part, &record, err))
			return PUMP_FAILED;
		if (part->ended && !file->warning.message[0])
			file->warning = part->stream.problem;
	}
	if (file->queue.delivered_ns)
		tick(file);
	return PUMP_MORE;
}

static void note_count(const struct perfdata *file, uint64_t count, const char *what)
{
	if (count)
		replay_note(&file->replay, file->queue.delivered_ns, "%s: %s", what,
			    format_count(count).text);
}

static bool finish(struct source *source, struct error *err)
{
	struct perfdata *file = (struct perfdata *)source;

	if (!file->description.events.count)
		return fail(err, "it describes no events: %s",
			    file->warning.message[0] ? file->warning.message : "perf wrote only its header");
	report_progress(file);
	queue_release(&file->queue, UINT64_MAX);
	replay_finish(&file->replay, file->queue.delivered_ns);
	source->info.cut = file->warning.message[0];
	if (source->info.cut)
		replay_note(&file->replay, file->queue.delivered_ns, "this perf.data is incomplete: %s",
			    file->warning.message);
	note_count(file, file->replay.unknown_records, "records of unknown kinds that were skipped");
	note_count(file, file->description.unknown_features,
		   "header sections of unknown kinds that were skipped");
	note_count(file, file->replay.malformed_records, "damaged records that were skipped");
	note_count(file, file->queue.late_records, "records that came too late to be put in time order");
	tick(file);
	return true;
}

static void release(struct source *source)
{
	struct perfdata *file = (struct perfdata *)source;

	replay_free(&file->replay);
	queue_free(&file->queue);
	vector_for_each (part, &file->parts)
		record_stream_free(&part->stream);
	vector_free(&file->parts);
	description_free(&file->description);
	free(source->info.kallsyms);
	free(file);
}

static struct input *add_part(struct perfdata *file, int fd, const void *start_bytes, size_t start_size)
{
	vector_resize(&file->parts, file->parts.count + 1);

	struct input *input = &file->parts.items[file->parts.count - 1].stream.input;

	input_open(input, fd, start_bytes, start_size, file->parts.count);
	return input;
}

static bool open_other_parts(struct perfdata *file, struct error *err)
{
	if (file->input.directory_fd < 0)
		return fail(err, "its samples are in the files beside it; give their directory to -i");
	for (int number = 0; number <= PARTS_MAX; number++) {
		AUTO_FREE char *name = format_string("data.%d", number);

		if (faccessat(file->input.directory_fd, name, F_OK, 0) != 0)
			return true;

		AUTO_CLOSE int fd = file_open_regular(file->input.directory_fd, name, err);

		if (fd < 0)
			return false;

		struct input *input = add_part(file, fd, NULL, 0);

		// A mapping outlives its descriptor, and there may be more parts than descriptors.
		if (input_is_mapped(input))
			input->fd = -1;
		else
			input->owns_fd = TAKE_FD(fd) >= 0;
	}
	return fail(err, "it has more than %d data files, which is dwell's limit", PARTS_MAX);
}

// `perf record --kcore` saves them. NULL without.
static char *read_kernel_symbols(int directory_fd)
{
	AUTO_CLOSE int fd =
		directory_fd < 0 ? -1 : file_open_regular(directory_fd, "kcore_dir/kallsyms", NULL);

	return fd < 0 ? NULL : file_read_all(fd, KALLSYMS_BYTES_MAX, NULL, NULL);
}

static bool open_file(struct perfdata *file, struct error *err)
{
	const uint8_t *magic = file->input.magic;

	if (memcmp(magic, MAGIC_BIG_ENDIAN, PERFDATA_MAGIC_BYTES) == 0)
		return fail(
			err,
			"it was recorded on a big-endian machine, which dwell cannot read; use perf script");
	if (memcmp(magic, MAGIC, PERFDATA_MAGIC_BYTES) != 0)
		return fail(err, "it is in perf's format from before Linux 3.4, which dwell cannot read; use "
				 "perf script");

	struct input *input = add_part(file, file->input.fd, magic, PERFDATA_MAGIC_BYTES);

	if (!header_read(input, &file->description, &file->warning, err))
		return false;
	file->records_offset = input->window.position;
	if (input_is_mapped(input))
		pager_use_thread(input->pager);
	file->source.info.kallsyms = read_kernel_symbols(file->input.directory_fd);
	return !file->description.is_directory || open_other_parts(file, err);
}

struct source *perfdata_source_open(const struct perfdata_input *input, struct error *err)
{
	static const struct source_operations operations = {
		.start = start, .pump = pump, .finish = finish, .free = release};
	struct perfdata *file = NEW(struct perfdata);
	AUTO(source) struct source *source = &file->source;

	file->source = (struct source){
		&operations,
		{.backend = "perf.data", .abilities = ABILITY_RUNNING_STACKS | ABILITY_PERF_SAMPLES}};
	file->input = *input;
	file->queue = (struct queue){.deliver = deliver, .context = file};
	file->replay = (struct replay){.description = &file->description, .info = &source->info};
	return open_file(file, err) ? TAKE(source) : NULL;
}
