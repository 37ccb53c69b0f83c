// A Perfetto trace: each thread's states as slices, its samples, system calls and requests, and flows from
// wakers.
#include "analysis/summary/syscall_text.h"
#include "base/number.h"
#include "export/export.h"
#include "export/perfetto_trace.h"
#include "export/slice_categories.h"

// A real slice has far fewer, as a recording is flushed four times a second. This bounds a damaged file's
// output.
enum { SAMPLES_PER_SLICE_MAX = 1 << 20 };

// Slices on a track must not overlap. Exact waits keep their times, and the others are laid end to end in
// the gaps between them, each from its start or later.
struct layout {
	uint32_t track;
	const struct slice *next, *end; // The next inexact slice, or one before it.
	uint64_t placed_ns;             // How much of that one is on the track.
	uint64_t now_ns;
};

static void add_state(struct perfetto_trace *trace, const struct layout *layout, const struct slice *slice,
		      uint64_t start_ns, uint64_t end_ns)
{
	const struct catalog *catalog = trace->profile->catalog;
	uint32_t track = layout->track;

	perfetto_add_event(
		trace,
		&(struct perfetto_event){
			.time_ns = start_ns,
			.thread = track,
			.type = PERFETTO_BEGIN,
			.name = category_name(category_of(slice)),
			.category = state_name(slice->state),
			.path = slice->path,
			.notes = {{"syscall", catalog_text(catalog, slice->interval->syscall)},
				  {"woken by", waker_name(trace->profile, slice->interval)},
				  {"waiting for",
				   track == slice->thread ? NULL : catalog_text(catalog, slice->name)}}});
	perfetto_add_event(
		trace, &(struct perfetto_event){.time_ns = end_ns, .thread = track, .type = PERFETTO_END});
}

static void fill_until(struct perfetto_trace *trace, struct layout *layout, uint64_t limit_ns)
{
	for (; layout->next < layout->end; layout->next++, layout->placed_ns = 0) {
		const struct slice *slice = layout->next;
		uint64_t start_ns = MAX(layout->now_ns, slice->start_ns);

		if (is_exact_wait(slice))
			continue;
		if (start_ns >= limit_ns)
			return;
		uint64_t length_ns = MIN(slice->weight - layout->placed_ns, limit_ns - start_ns);
		add_state(trace, layout, slice, start_ns, start_ns + length_ns);
		layout->now_ns = start_ns + length_ns;
		layout->placed_ns += length_ns;
		if (layout->placed_ns < slice->weight)
			return;
	}
}

static void add_states(struct perfetto_trace *trace, uint32_t track, const struct slice *first,
		       const struct slice *end)
{
	struct layout layout = {.track = track, .next = first, .end = end};

	for (const struct slice *slice = first; slice < end; slice++) {
		if (!is_exact_wait(slice))
			continue;
		fill_until(trace, &layout, slice->start_ns);
		uint64_t start_ns = MAX(layout.now_ns, slice->start_ns);
		layout.now_ns = start_ns + slice->weight;
		add_state(trace, &layout, slice, start_ns, layout.now_ns);
	}
	fill_until(trace, &layout, INT64_MAX);
}

// Perfetto counts samples and does not weigh them, so those that were merged are spread out again.
static void add_samples(struct perfetto_trace *trace, const struct slice *slice)
{
	uint64_t length_ns = slice->end_ns - slice->start_ns;
	uint64_t count = MIN(slice->count, MIN(1 + length_ns / NS_PER_US, SAMPLES_PER_SLICE_MAX));

	for (uint64_t i = 0; i < count; i++)
		perfetto_add_sample(trace, slice->start_ns + scale(length_ns, i, count), slice->thread,
				    slice->interval->cpu, slice->path);
}

static void add_wake_up(struct perfetto_trace *trace, const struct slice *slice, uint64_t flow)
{
	const struct interval *interval = slice->interval;

	if (!is_exact_wait(slice) || interval->waker_kind != WAKER_THREAD ||
	    slice->end_ns != interval->end_ns)
		return;
	perfetto_add_event(
		trace, &(struct perfetto_event){.time_ns = interval->end_ns,
						.thread = interval->waker_thread,
						.type = PERFETTO_INSTANT,
						.name = "wakes",
						.category = "wake-up",
						.path = paths_of_stack(trace->paths, interval->waker_stack),
						.begins_flow = flow});
	perfetto_add_event(trace, &(struct perfetto_event){.time_ns = interval->end_ns,
							   .thread = slice->thread,
							   .type = PERFETTO_INSTANT,
							   .name = "woken",
							   .category = "wake-up",
							   .ends_flow = flow});
}

static void add_syscall(struct perfetto_trace *trace, const struct slow_syscall *call)
{
	const struct catalog *catalog = trace->profile->catalog;
	char result[24] = "";

	if (syscall_has_result(call))
		snprintf(result, sizeof(result), "%ld", call->result);
	perfetto_add_event(trace, &(struct perfetto_event){
					  .time_ns = call->start_ns,
					  .thread = call->thread,
					  .type = PERFETTO_BEGIN,
					  .on_syscall_track = true,
					  .name = catalog_text(catalog, call->syscall),
					  .category = "system call",
					  .path = paths_of_stack(trace->paths, call->stack),
					  .notes = {{"arguments", catalog_text(catalog, call->arguments)},
						    {"result", result}}});
	perfetto_add_event(trace, &(struct perfetto_event){.time_ns = call->start_ns + call->duration_ns,
							   .thread = call->thread,
							   .type = PERFETTO_END,
							   .on_syscall_track = true});
}

// An event loop has many requests at once. Each goes on the first of its thread's lanes that is free.
static void add_requests(struct perfetto_trace *trace, const struct selection *selection)
{
	enum { LANES_MAX = 1024 };
	AUTO(id_map) struct id_map busy_until = {0}; // By thread and lane.

	vector_for_each (each, &selection->requests) {
		const struct request *request = *each;
		struct short_text remark = request_remark(request);
		uint64_t key = (uint64_t)request->thread << 32,
			 end_ns = request->start_ns + request->duration_ns;
		uint32_t lane = 1;

		while (lane < LANES_MAX && id_map_get(&busy_until, key | lane) > request->start_ns)
			lane++;
		id_map_set(&busy_until, key | lane, end_ns);
		perfetto_add_event(trace,
				   &(struct perfetto_event){
					   .time_ns = request->start_ns,
					   .thread = request->thread,
					   .type = PERFETTO_BEGIN,
					   .request_lane = lane,
					   .name = catalog_text(trace->profile->catalog, request->group),
					   .category = "request",
					   .notes = {{"remark", remark.text}}});
		perfetto_add_event(trace, &(struct perfetto_event){.time_ns = end_ns,
								   .thread = request->thread,
								   .type = PERFETTO_END,
								   .request_lane = lane});
	}
}

static void add_own_time(struct perfetto_trace *trace, const struct selection *selection)
{
	AUTO(vector) slice_list slices = {0};
	uint64_t flow = 0;

	for (uint32_t thread = 0; thread < selection->profile->threads.count; thread++)
		if (selection->counter == WALL_TIME && selection_slices_of(selection, thread, &slices))
			add_states(trace, thread, slices.items, slices.items + slices.count);
	selection_for_each (slice, selection) {
		flow++;
		if (slice->state == STATE_RUNNING || selection->counter != WALL_TIME)
			add_samples(trace, slice);
		else
			add_wake_up(trace, slice, flow);
	}
}

static int compare_waiters(const void *left, const void *right)
{
	const struct slice *a = left, *b = right;

	return COMPARE(a->waiter, b->waiter) ?: COMPARE(a->start_ns, b->start_ns);
}

// Many threads can wait for one at once, so each stretch goes on the track of the thread that waited.
static void add_blame(struct perfetto_trace *trace, const struct selection *selection)
{
	AUTO(vector) slice_list slices = {0};

	selection_for_each (slice, selection)
		vector_push(&slices, *slice);
	vector_sort(&slices, compare_waiters);
	for (size_t first = 0, end = 0; first < slices.count; first = end) {
		while (end < slices.count && slices.items[end].waiter == slices.items[first].waiter)
			end++;
		add_states(trace, slices.items[first].waiter, slices.items + first, slices.items + end);
	}
}

// Expands the stacks of wakers and calls before anything is written. A frame is written only once, and a
// later stack may show that its function's name belongs to several binaries.
static void add_other_paths(const struct selection *selection)
{
	selection_for_each (slice, selection)
		paths_of_stack(selection->paths, slice->interval->waker_stack);
	vector_for_each (call, &selection->profile->syscalls)
		if (selection_allows_syscall(selection, call))
			paths_of_stack(selection->paths, call->stack);
}

bool export_perfetto(FILE *out, const struct selection *selection, struct error *err)
{
	AUTO(perfetto_trace)
	struct perfetto_trace trace = {.out = out, .profile = selection->profile, .paths = selection->paths};

	(void)err;
	add_other_paths(selection);
	if (selection->query->view == VIEW_BLAME)
		add_blame(&trace, selection);
	else
		add_own_time(&trace, selection);
	vector_for_each (call, &selection->profile->syscalls)
		if (selection_allows_syscall(selection, call))
			add_syscall(&trace, call);
	add_requests(&trace, selection);
	return true;
}
