// Gives a perf.data's samples their stacks from the Intel PT trace in it.
#include "sources/perfdata/pt_trace.h"

#include <fcntl.h>

#include "base/file.h"
#include "pt/sample_stacks.h"
#include "sources/perfdata/auxtrace_index.h"
#include "sources/pt_function_bounds.h"

#define KCORE_PATH "kcore_dir/kcore"

enum { AUXTRACE_INTEL_PT = 1 };

// The words of PERF_RECORD_AUXTRACE_INFO. Older files end sooner.
enum info_word {
	INFO_PMU_TYPE,
	INFO_TIME_SHIFT,
	INFO_TIME_MULTIPLIER,
	INFO_TIME_ZERO,
	INFO_HAS_TIME_ZERO,
	INFO_TSC_MASK,
	INFO_NO_RETURN_COMPRESSION_MASK,
	INFO_HAS_SWITCHES,
	INFO_IS_SNAPSHOT,
	INFO_PER_CPU,
	INFO_MTC_MASK,
	INFO_MTC_PERIOD_MASK,
	INFO_TSC_TICKS,
	INFO_CTC_TICKS,
	INFO_WORD_COUNT
};

struct trace {
	uint64_t info[INFO_WORD_COUNT];
	struct perf_event_attr attr; // The trace event's.
	bool has_windows;
	struct trace_index index;
	struct pt_stacks_options options;
	struct pt_stacks *stacks;
};

static void note(struct source_host host, const char *text)
{
	event_emit_note(host.sink, 0, text);
}

static struct binary *open_kcore(int directory_fd)
{
	AUTO_CLOSE int fd = directory_fd < 0 ? -1 : file_open_regular(directory_fd, KCORE_PATH, NULL);
	AUTO(binary)
	struct binary *kcore = binary_new(KCORE_PATH, NULL, (struct binary_home){.root_fd = AT_FDCWD});

	return fd >= 0 && binary_load_file(kcore, fd, NULL) ? TAKE(kcore) : NULL;
}

struct trace *trace_new(struct cursor info, const struct perfdata_input *input, struct source_host host)
{
	struct error err;

	if (cursor_u32(&info) != AUXTRACE_INTEL_PT) {
		note(host, "the file holds a hardware trace other than Intel PT, which dwell skips");
		return NULL;
	}
	if (!pt_stacks_available(&err)) {
		error_prefix(&err, "the file's trace is skipped");
		note(host, err.message);
		return NULL;
	}

	struct trace *trace = NEW(struct trace);

	cursor_u32(&info);
	for (size_t i = 0; i < INFO_WORD_COUNT; i++)
		trace->info[i] = cursor_u64(&info);
	trace->options = (struct pt_stacks_options){.machine = host.machine,
						    .sink = host.sink,
						    .find_function = trace_find_function,
						    .kcore = open_kcore(input->directory_fd),
						    .per_cpu = trace->info[INFO_PER_CPU],
						    .depth = input->read.itrace_depth,
						    .lists_errors = input->read.itrace_errors};
	trace->stacks = pt_stacks_new(&trace->options);
	return trace;
}

void trace_free(struct trace *trace)
{
	if (!trace)
		return;
	pt_stacks_free(trace->stacks);
	binary_free(trace->options.kcore);
	trace_index_free(&trace->index);
	free(trace);
}

static struct trace_timing timing_of(const uint64_t info[INFO_WORD_COUNT], const struct perf_event_attr *attr)
{
	uint64_t period_mask = info[INFO_MTC_PERIOD_MASK];
	struct trace_timing timing = {0};

	// Records on another clock than perf's own cannot be compared with the trace.
	if (!(attr->config & info[INFO_TSC_MASK]) || !(attr->sample_type & PERF_SAMPLE_TIME) ||
	    attr->use_clockid || !info[INFO_HAS_TIME_ZERO] || info[INFO_TIME_SHIFT] >= 64)
		return timing;
	timing.tsc = (struct tsc_scale){.zero_ns = info[INFO_TIME_ZERO],
					.multiplier = info[INFO_TIME_MULTIPLIER],
					.shift = info[INFO_TIME_SHIFT]};
	if (period_mask)
		timing.mtc = (struct mtc_scale){
			.tsc_ticks = info[INFO_TSC_TICKS],
			.ctc_ticks = info[INFO_CTC_TICKS],
			.shift = (attr->config & period_mask) >> __builtin_ctzll(period_mask) & 15};
	return timing;
}

void trace_add_attr(struct trace *trace, const struct perf_event_attr *attr)
{
	if (attr->sample_type & PERF_SAMPLE_AUX)
		trace->has_windows = true;
	if (attr->type != trace->info[INFO_PMU_TYPE])
		return;
	trace->attr = *attr;
	trace->options.traces_kernel = !attr->exclude_kernel;
	trace->options.timing = timing_of(trace->info, attr);
}

bool trace_is_full(const struct trace *trace)
{
	return !trace->has_windows;
}

void trace_scan(struct trace *trace, int fd, uint64_t start_offset, uint64_t end_offset)
{
	trace->index = (struct trace_index){.fd = fd,
					    .attr = &trace->attr,
					    .per_cpu = trace->options.per_cpu,
					    .is_snapshot = trace->info[INFO_IS_SNAPSHOT]};
	trace_index_scan(&trace->index, start_offset, end_offset);
	trace->options.full_trace = (struct trace_supply){trace_index_refill, &trace->index};
}

static void learn_time(struct trace *trace, uint64_t time_ns)
{
	if (time_ns && !trace->options.timing.tsc.near_tsc)
		tsc_scale_set_near(&trace->options.timing.tsc, time_ns);
}

void trace_observe(struct trace *trace, const struct perf_record *record)
{
	struct cursor in = record->body;
	struct event start = {.type = EVENT_SWITCH,
			      .cpu = record->cpu,
			      .time_ns = record->time_ns,
			      .to.state = STATE_RUNNING};

	if (record->type != PERF_RECORD_ITRACE_START)
		return;
	start.pid = (int32_t)cursor_u32(&in);
	start.tid = (int32_t)cursor_u32(&in);
	learn_time(trace, record->time_ns);
	pt_stacks_switch(trace->stacks, &start);
}

static void deliver(void *context, const struct event *event)
{
	struct trace *trace = context;

	learn_time(trace, event->time_ns);
	pt_stacks_deliver(trace->stacks, event);
}

struct event_sink trace_sink(struct trace *trace)
{
	return (struct event_sink){deliver, trace};
}

void trace_finish(struct trace *trace)
{
	pt_stacks_finish(trace->stacks);
}
