// Turns ordered records into events, adding what only the file's description knows.
#include "sources/perfdata/replay.h"

#include <stdarg.h>

#include "base/number.h"
#include "perfabi/arch/sample_registers.h"
#include "perfabi/translate.h"
#include "sources/perfdata/pt_trace.h"

void replay_free(struct replay *replay)
{
	trace_free(replay->trace);
	vector_free(&replay->names);
	scheduler_free(&replay->scheduler);
	off_cpu_free(&replay->off_cpu);
	id_map_free(&replay->last_values);
}

void replay_note(const struct replay *replay, uint64_t time_ns, const char *format, ...)
{
	char text[2 * sizeof(struct error)];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	event_emit_note(replay->sink, time_ns, text);
}

void replay_use_trace(struct replay *replay, struct trace *trace)
{
	replay->trace = trace;
	replay->sink = replay->scheduler.sink = replay->off_cpu.sink = trace_sink(trace);
	vector_for_each (event, &replay->description->events)
		trace_add_attr(trace, &event->attr);
}

static void settle_recording(struct replay *replay, uint64_t time_ns)
{
	struct description *description = replay->description;
	struct source_info *info = replay->info;
	const char *note;

	info->command = description->command;
	info->host = description->host;
	info->kernel_release = description->kernel_release;
	info->architecture = description->machine ? sample_registers_architecture(description->machine)
						  : ARCHITECTURE_NATIVE;
	replay->wall_time = roles_assign(description, info, &note);
	replay->scheduler.kind = replay->wall_time;
	replay->scheduler.sink = replay->off_cpu.sink = replay->sink;
	replay->off_cpu.period_ns = info->period_ns;
	if (note)
		replay_note(replay, time_ns, "%s", note);
}

// A pipe describes its events over several records, so this waits until the first event is needed.
static void settle(struct replay *replay, uint64_t time_ns)
{
	struct description *description = replay->description;
	bool is_first = !replay->names.count;

	while (replay->names.count < description->events.count) {
		struct file_event *event = &description->events.items[replay->names.count];

		description_complete_event(description, event);
		vector_push(&replay->names, event->name);
	}
	replay->info->counters = replay->names.items;
	replay->info->counter_count = replay->names.count;
	if (is_first)
		settle_recording(replay, time_ns);
}

static void mark_start(struct replay *replay, uint64_t time_ns)
{
	const struct description *description = replay->description;

	replay->off_cpu.start_ns = time_ns;
	if (description->unix_ns)
		replay->info->start_unix_ns = description->unix_ns + (time_ns - description->clock_ns);
}

// The kernel's LOST records are repeated as LOST_SAMPLES at the end by newer versions of perf.
static void count_loss_once(struct replay *replay, uint32_t type, struct loss_event *loss)
{
	*(type == PERF_RECORD_LOST ? &replay->lost_records : &replay->lost_samples) += loss->records;

	uint64_t total = MAX(replay->lost_records, replay->lost_samples);

	loss->records = total - TAKE_AS(replay->reported_losses, total);
}

// How far a counter has moved since the last sample that read it.
static uint64_t take_difference(struct replay *replay, const struct perf_record *sample,
				struct perf_value value)
{
	// An inherited event counts for each thread on its own, under one ID.
	uint64_t key = value.id ^ (sample->attr->inherit ? (uint64_t)sample->tid << 32 : 0);
	uint64_t last = id_map_get(&replay->last_values, key);

	id_map_set(&replay->last_values, key, value.count);
	return value.count >= last ? value.count - last : value.count;
}

// With `-e '{leader,member}:S'`, only the leader is sampled, and each sample reads the whole group.
static void read_group(struct replay *replay, struct perf_record *sample, struct event *event)
{
	struct perf_value value;

	while (perf_record_next_value(sample, &value)) {
		const struct file_event *member = description_event(replay->description, value.id);

		replay->info->own_work++;
		if (!member)
			continue;

		struct event reading = *event;

		reading.sample.event = member - replay->description->events.items;
		reading.sample.derived = true;
		if (reading.sample.event == event->sample.event) {
			sample->period = event->sample.period = take_difference(replay, sample, value);
		} else if (!member->attr.sample_period) {
			reading.sample.period = take_difference(replay, sample, value);
			if (reading.sample.period)
				event_emit(replay->sink, &reading);
		}
	}
}

static void complete_event(struct replay *replay, struct perf_record *record, uint32_t index,
			   struct event *event)
{
	if (event->type == EVENT_SAMPLE) {
		event->sample.event = index;
		event->sample.counted = true;
		read_group(replay, record, event);
	} else if (event->type == EVENT_MAP && !event->map.build_id.size) {
		event->map.build_id = description_build_id(replay->description, event->text);
	} else if (event->type == EVENT_LOSS) {
		count_loss_once(replay, record->type, &event->loss);
		if (record->type == PERF_RECORD_LOST)
			event->loss.mappings_until_ns = event->time_ns;
	}
}

static void pass_on(struct replay *replay, struct event *event, const struct perf_record *record,
		    const struct file_event *origin)
{
	if (replay->wall_time == WALL_TIME_OFF_CPU)
		off_cpu_take(&replay->off_cpu, event, record, origin);
	else if (replay->wall_time != WALL_TIME_NONE)
		scheduler_take(&replay->scheduler, event, record, origin);
	else
		event_emit(replay->sink, event);
}

void replay_record(struct replay *replay, const struct perf_event_header *header, uint32_t event_index,
		   uint64_t time_ns)
{
	if (replay->names.count < replay->description->events.count)
		settle(replay, time_ns);
	if (!replay->off_cpu.start_ns && time_ns)
		mark_start(replay, time_ns);

	const struct file_event *origin = &replay->description->events.items[event_index];
	struct perf_record record;
	struct sample_stack stack;
	struct event event;

	if (!perf_record_decode(&origin->attr, header, &record)) {
		replay->malformed_records++;
		return;
	}
	if (replay->trace)
		trace_observe(replay->trace, &record);
	record.machine = replay->info->architecture;
	if (record.machine == ARCHITECTURE_UNKNOWN)
		record.registers = record.stack = (struct cursor){0};
	if (origin->role == ROLE_OFF_CPU && record.raw.size)
		off_cpu_unpack(&replay->off_cpu, &record);

	enum translation result = perf_record_translate(&record, &stack, &event);

	replay->unknown_records += result == TRANSLATION_UNKNOWN;
	replay->malformed_records += result == TRANSLATION_MALFORMED;
	if (result != TRANSLATED)
		return;
	event.time_ns = time_ns;
	complete_event(replay, &record, event_index, &event);
	pass_on(replay, &event, &record, origin);
}

void replay_finish(struct replay *replay, uint64_t end_ns)
{
	settle(replay, end_ns);
	off_cpu_finish(&replay->off_cpu, end_ns);
	if (replay->trace)
		trace_finish(replay->trace);
}
