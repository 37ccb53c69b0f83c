// Applies a query to a profile.
#include "analysis/selection/selection.h"

#include <limits.h>

#include "analysis/requests/request_slices.h"
#include "analysis/selection/stack_filter.h"
#include "analysis/waits/wakeup_graph.h"
#include "base/number.h"
#include "base/text.h"

// About half a second's work, and at most 250 MB of slices. Past it, blame samples 262,144 moments.
enum { BLAME_STEP_LIMIT = 4 << 20 };

static const char *counter_name(const struct profile *profile, size_t index)
{
	return catalog_text(profile->catalog, profile->info.counters.items[index].name);
}

static bool choose_event(struct selection *selection, struct error *err)
{
	const struct profile *profile = selection->profile;
	const char *event = selection->query->event;
	bool has_wall_time = profile->info.has_wall_time || !profile->info.counters.count;

	if (has_wall_time && (!event || strcasecmp(event, WALL_TIME_NAME) == 0)) {
		selection->counter = WALL_TIME;
		selection->event = WALL_TIME_NAME;
		selection->in_ns = true;
		return true;
	}
	if (!event_find(profile, event, &selection->summed, err))
		return false;
	selection->counter = selection->summed.counters[0];
	selection->event = selection->summed.name;
	selection->in_ns = strcmp(selection->event, TASKS_EVENT_NAME) == 0 ||
			   event_name_is(selection->event, "cpu-clock") ||
			   event_name_is(selection->event, "task-clock");
	return true;
}

const char *selection_event(const struct profile *profile, const struct query *query)
{
	struct selection selection = {.profile = profile, .query = query};

	return choose_event(&selection, NULL) ? selection.event : NULL;
}

static bool check_view(const struct selection *selection, struct error *err)
{
	const char *view = view_name(selection->query->view);

	if (selection->query->only_requests && !profile_times_requests(selection->profile))
		return fail(err, "--slower-than needs requests, and this recording has none; record as root, "
				 "with --requests");
	if (selection->query->view == VIEW_WALL)
		return true;
	if (!selection->profile->info.has_wakers)
		return fail(
			err,
			"--view %s needs to know who ended each wait, and this recording does not; record "
			"as root with --backend bpf, or with --backend perf where tracepoints are allowed, "
			"and without --no-wakers",
			view);
	if (selection->counter != WALL_TIME)
		return fail(err, "--view %s divides wall time, not %s; leave out --event", view,
			    selection->event);
	return true;
}

// Whether the event is cpu-clock. dwell's own recordings keep no samples of it: their running time stands in.
static bool is_live_clock(const struct selection *selection)
{
	return strcmp(selection->event, "cpu-clock") == 0;
}

bool selection_draws_on(const struct profile *merged, const struct query *query, const struct profile *part)
{
	struct selection selection = {.profile = merged, .query = query};

	if (!choose_event(&selection, NULL) || !selection.event)
		return false;
	if (selection.counter == WALL_TIME || (is_live_clock(&selection) && !profile_is_perf_data(part)))
		return part->info.has_wall_time;
	vector_for_each (interval, &part->intervals)
		for (size_t i = 0; interval->counter != WALL_TIME && i < selection.summed.count; i++)
			if (strcmp(counter_name(part, interval->counter),
				   counter_name(merged, selection.summed.counters[i])) == 0)
				return true;
	return false;
}

// False if nothing of the slice is left.
static bool cut_to_range(const struct selection *selection, const struct interval_index *interval_index,
			 struct slice *slice)
{
	uint64_t from_ns = selection->query->from_ns ? selection->from_ns : 0;
	uint64_t to_ns = selection->query->to_ns ? selection->to_ns : UINT64_MAX;

	if (slice->start_ns >= to_ns)
		return false;
	if (slice->start_ns >= from_ns && slice->end_ns <= to_ns)
		return true;
	if (slice->end_ns <= from_ns)
		return false;

	double share = interval_index_share(interval_index, slice->interval, from_ns, to_ns);
	slice->start_ns = MAX(slice->start_ns, from_ns);
	slice->end_ns = MIN(slice->end_ns, to_ns);
	if (slice->interval->flags & INTERVAL_EXACT) {
		slice->weight = saturating_sub(slice->end_ns, slice->start_ns);
	} else if (share < 1) {
		slice->weight = (uint64_t)((double)slice->weight * share + 0.5);
		slice->count = (uint32_t)(slice->count * share + 0.5);
	}
	return true;
}

static void add_to_total(struct thread_total *total, const struct slice *slice)
{
	total->weight += slice->weight;
	total->state_weight[slice->state] += slice->weight;
}

static void add_pick(struct selection *selection, const struct slice *slice, size_t source)
{
	if (!stack_filter_allows(selection->stack_filter, slice->stack))
		return;

	struct pick pick = {(uint32_t)source, paths_of_stack(selection->paths, slice->stack), slice->state,
			    0};

	if (slice->state != STATE_RUNNING)
		pick.wait_kind = wait_kind_of(selection->wait_kinds, slice->interval);
	vector_push(&selection->picks, pick);
	add_to_total(&selection->total, slice);
	add_to_total(&selection->threads[slice->thread], slice);
	selection->first_slice[slice->thread + 1]++;
}

static void pick_own_slice(struct selection *selection, const struct slice *slice)
{
	const struct profile *profile = selection->profile;

	if (slice->start_ns == slice->interval->start_ns && slice->end_ns == slice->interval->end_ns) {
		add_pick(selection, slice, slice->interval - profile->intervals.items);
		return;
	}
	add_pick(selection, slice, profile->intervals.count + selection->made.count);
	vector_push(&selection->made, *slice);
}

// `states` is a set of bits, or 0 for all. The slices go to `out`, or without it into the selection.
static void take_intervals(struct selection *selection, const struct interval_index *interval_index,
			   unsigned states, slice_list *out)
{
	const struct profile *profile = selection->profile;
	bool may_stand_in = is_live_clock(selection);
	const struct interval *checked = NULL;
	bool allowed = false;

	vector_for_each (interval, &profile->intervals) {
		bool stands_in = may_stand_in && !profile->threads.items[interval->thread].keeps_samples;
		bool is_chosen = stands_in ? interval->counter == WALL_TIME
					   : selection_has_counter(selection, interval->counter);

		if ((!is_chosen && !selection->query->every_event) ||
		    (states && !(states & 1U << interval->state)) ||
		    (stands_in && interval->state != STATE_RUNNING))
			continue;
		if (!checked || checked->thread != interval->thread || checked->name != interval->name) {
			allowed = query_allows(selection->query, profile, interval->thread, interval->name);
			checked = interval;
		}

		struct slice slice = slice_of_interval(interval);
		if (!allowed || !cut_to_range(selection, interval_index, &slice) || !slice.weight)
			continue;
		if (out)
			vector_push(out, slice);
		else
			pick_own_slice(selection, &slice);
	}
}

struct start {
	uint64_t time_ns;
	size_t index;
};

static int compare_starts(const void *left, const void *right)
{
	const struct start *a = left, *b = right;

	return COMPARE(a->time_ns, b->time_ns) ?: COMPARE(a->index, b->index);
}

// Adds those of the `made` slices that are in the query's states, sorted by thread and then by start.
static void pick_in_order(struct selection *selection)
{
	const slice_list *made = &selection->made;
	size_t thread_count = selection->profile->threads.count;
	unsigned states = selection->query->states ?: UINT_MAX;
	AUTO_FREE size_t *next = allocate(thread_count + 1, sizeof(*next));
	AUTO_FREE struct start *starts = allocate(made->count, sizeof(*starts));

	vector_for_each (slice, made)
		next[slice->thread + 1] += states >> slice->state & 1;
	for (size_t thread = 0; thread < thread_count; thread++)
		next[thread + 1] += next[thread];
	vector_for_each (slice, made)
		if (states >> slice->state & 1)
			starts[next[slice->thread]++] = (struct start){slice->start_ns, slice - made->items};
	for (size_t thread = 0, first = 0; thread < thread_count; first = next[thread++])
		qsort(starts + first, next[thread] - first, sizeof(*starts), compare_starts);
	for (size_t i = 0; i < next[thread_count]; i++)
		add_pick(selection, &made->items[starts[i].index],
			 selection->profile->intervals.count + starts[i].index);
}

// The first thread that the filters allow at some time in the range. Its name and ID may change during its
// life.
static uint32_t first_chosen_thread(const struct selection *selection)
{
	const struct query *query = selection->query;

	if (!query_chooses_threads(query))
		return 0;
	vector_for_each (interval, &selection->profile->intervals)
		if (interval->counter == WALL_TIME && interval->end_ns > selection->from_ns &&
		    interval->start_ns < selection->to_ns &&
		    query_allows(query, selection->profile, interval->thread, interval->name))
			return interval->thread;
	return NO_THREAD;
}

// Moves the sleeps among `waits` to `out`, so that they are charged to the threads that slept.
static void move_sleeps(struct selection *selection, slice_list *waits, slice_list *out)
{
	size_t kept = 0;

	vector_for_each (wait, waits) {
		if (wait_kind_of(selection->wait_kinds, wait->interval) == WAIT_SLEEP)
			vector_push(out, *wait);
		else
			waits->items[kept++] = *wait;
	}
	waits->count = kept;
}

// Processes' leaders come first, as a reader is likeliest to ask for those.
static void follow_other_paths(struct selection *selection, struct wakeup_graph *graph, uint32_t first)
{
	const struct profile *profile = selection->profile;

	for (int of_leaders = 1; of_leaders >= 0; of_leaders--) {
		for (uint32_t i = 0; i < profile->threads.count; i++) {
			const struct thread *thread = &profile->threads.items[i];

			if (selection->made.count < selection->query->other_paths_limit && i != first &&
			    (thread->tid == thread->pid) == of_leaders &&
			    query_allows(selection->query, profile, i, thread->name))
				wakeup_graph_critical_path(graph, i, selection->from_ns, selection->to_ns,
							   &selection->made);
		}
	}
}

static void follow_wakers(struct selection *selection, const struct interval_index *interval_index)
{
	const struct profile *profile = selection->profile;
	const struct query *query = selection->query;
	AUTO(wakeup_graph) struct wakeup_graph *graph = wakeup_graph_new(profile, interval_index);
	slice_list *slices = &selection->made;

	if (query->view == VIEW_BLAME) {
		AUTO(vector) slice_list waits = {0};

		take_intervals(selection, interval_index, 1U << STATE_BLOCKED, &waits);
		if (query->sleeps_stay)
			move_sleeps(selection, &waits, slices);
		wakeup_graph_blame(graph, &waits, BLAME_STEP_LIMIT, slices);
	} else {
		uint32_t first = first_chosen_thread(selection);

		if (query->other_paths_limit)
			follow_other_paths(selection, graph, first);
		else if (first < profile->threads.count)
			wakeup_graph_critical_path(graph, first, selection->from_ns, selection->to_ns,
						   slices);
	}
	pick_in_order(selection);
}

static void choose_requests(struct selection *selection)
{
	const struct query *query = selection->query;

	vector_for_each (request, &selection->profile->requests)
		if (request->thread != NO_THREAD &&
		    query_allows_request(query, selection->profile, request) &&
		    (!query->only_requests || request->duration_ns > query->slower_than_ns))
			vector_push(&selection->requests, request);
}

// Keeps the part of each slice that is of the query's event and within its range.
static void trim_request_slices(const struct selection *selection, slice_list *slices)
{
	const struct query *query = selection->query;
	size_t kept = 0;

	vector_for_each (slice, slices) {
		uint64_t start_ns = MAX(slice->start_ns, query->from_ns ? selection->from_ns : 0),
			 end_ns = MIN(slice->end_ns, query->to_ns ? selection->to_ns : UINT64_MAX);
		bool is_chosen =
			query->every_event ||
			(is_live_clock(selection)
				 ? slice->interval->counter == WALL_TIME && slice->state == STATE_RUNNING
				 : selection_has_counter(selection, slice->interval->counter));

		if (slice->end_ns > slice->start_ns)
			slice->weight = scale(slice->weight, saturating_sub(end_ns, start_ns),
					      slice->end_ns - slice->start_ns);
		slice->start_ns = start_ns;
		slice->end_ns = end_ns;
		if (is_chosen && slice->weight && start_ns <= end_ns)
			slices->items[kept++] = *slice;
	}
	slices->count = kept;
}

// The critical path is here that of each request.
static void take_requests(struct selection *selection, const struct interval_index *interval_index)
{
	const struct profile *profile = selection->profile;
	slice_list *slices = &selection->made;
	size_t waits = 0;

	request_slices(&(struct request_slicer){profile, interval_index, &selection->made_intervals, true},
		       &selection->requests, slices);
	request_counter_samples(profile, &selection->requests, slices);
	trim_request_slices(selection, slices);
	if (selection->query->view == VIEW_BLAME) {
		vector_for_each (slice, slices)
			if (slice->state == STATE_BLOCKED)
				slices->items[waits++] = *slice;
		slices->count = waits;
	}
	if (selection->query->view != VIEW_WALL) {
		AUTO(wakeup_graph) struct wakeup_graph *graph = wakeup_graph_new(profile, interval_index);

		wakeup_graph_replace_waits(graph, slices, BLAME_STEP_LIMIT);
	}
	pick_in_order(selection);
}

static void choose_range(struct selection *selection)
{
	const struct profile_info *info = &selection->profile->info;
	const struct query *query = selection->query;
	uint64_t length_ns = saturating_sub(info->end_ns, info->start_ns);

	selection->from_ns = info->start_ns + query->from_ns;
	selection->to_ns = info->start_ns + (query->to_ns ? query->to_ns : MAX(length_ns, query->from_ns));
}

struct selection *selection_new(const struct profile *profile, const struct query *query, struct error *err)
{
	AUTO(selection) struct selection *selection = NEW(struct selection);
	AUTO(interval_index) struct interval_index *interval_index = NULL;

	selection->profile = profile;
	selection->query = query;
	if (!choose_event(selection, err) || !check_view(selection, err))
		return NULL;
	choose_range(selection);
	selection->paths = paths_new(profile->catalog, query->no_inline);
	selection->paths->shows_native = query->shows_native;
	selection->wait_kinds = wait_kinds_new(selection->paths);
	selection->stack_filter = stack_filter_new(query, profile->catalog);
	selection->threads = allocate(profile->threads.count + 1, sizeof(*selection->threads));
	selection->first_slice = allocate(profile->threads.count + 1, sizeof(*selection->first_slice));
	choose_requests(selection);
	if (query->view != VIEW_WALL || query->from_ns || query->to_ns || query->only_requests)
		interval_index = interval_index_new(profile);
	if (query->only_requests)
		take_requests(selection, interval_index);
	else if (query->view == VIEW_WALL)
		take_intervals(selection, interval_index, query->states, NULL);
	else
		follow_wakers(selection, interval_index);
	selection->to_ns = MAX(selection->from_ns, MIN(selection->to_ns, profile->info.end_ns));
	for (size_t thread = 0; thread < profile->threads.count; thread++)
		selection->first_slice[thread + 1] += selection->first_slice[thread];
	return TAKE(selection);
}

void selection_free(struct selection *selection)
{
	if (!selection)
		return;
	stack_filter_free(selection->stack_filter);
	wait_kinds_free(selection->wait_kinds);
	paths_free(selection->paths);
	vector_free(&selection->picks);
	vector_free(&selection->requests);
	arena_free(&selection->made_intervals);
	vector_free(&selection->made);
	free(selection->threads);
	free(selection->first_slice);
	free(selection);
}

// Whether the middle of the call lies in a chosen request of its thread.
static bool is_in_request(const struct selection *selection, const struct slow_syscall *call)
{
	enum { OVERLAPPING_MAX = 4096 }; // Requests that began later, as on other threads.
	const struct request *const *requests = selection->requests.items;
	uint64_t middle_ns = call->start_ns + call->duration_ns / 2;
	size_t low = 0;

	for (size_t high = selection->requests.count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (requests[middle]->start_ns <= middle_ns)
			low = middle + 1;
		else
			high = middle;
	}
	for (size_t i = low; i-- > saturating_sub(low, OVERLAPPING_MAX);)
		if ((requests[i]->thread == call->thread || requests[i]->last_thread == call->thread) &&
		    middle_ns - requests[i]->start_ns < requests[i]->duration_ns)
			return true;
	return false;
}

bool selection_allows_syscall(const struct selection *selection, const struct slow_syscall *call)
{
	return query_allows_syscall(selection->query, selection->profile, call) &&
	       stack_filter_allows(selection->stack_filter, call->stack) &&
	       (!selection->query->only_requests || is_in_request(selection, call));
}

bool selection_slices_of(const struct selection *selection, uint32_t thread, slice_list *slices)
{
	slices->count = 0;
	for (size_t i = selection->first_slice[thread]; i < selection->first_slice[thread + 1]; i++)
		vector_push(slices, selection_slice(selection, i));
	return slices->count;
}
