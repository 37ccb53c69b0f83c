// Divides each request into legs, one for each thread that had it, and shares out their time among stacks.
#include "analysis/requests/request_slices.h"

#include "base/number.h"

enum {
	HANDOVERS_MAX = 8,       // No pipeline has more stages. It also ends a cycle in a damaged file.
	WAITS_SEARCHED_MAX = 64, // For one handover, so that a search takes constant time.
	// By chance, the samples in some requests may weigh half of their time. Past that, stacks are
	// missing, and the few that there are must not stand for the rest.
	SCALE_MAX = 2,
};

// Time outside exact waits is pooled by its measured state, or where that is unknown in a pool of its own.
enum { POOL_UNMEASURED = STATE_LOST, POOL_COUNT };

struct leg {
	uint32_t thread, count;
	uint64_t from_ns, to_ns;
	uint64_t rest_ns[POOL_COUNT]; // Outside exact waits, times `count`.
};

struct slicing {
	const struct request_slicer *slicer;
	slice_list *out;
	VECTOR(struct leg) legs;
	slice_list samples[POOL_COUNT];
	interval_list overlapping;
	struct id_map sliced_until; // By thread, with `counts_time_once`.
};

static struct slice cut_slice(const struct interval *interval, const struct leg *leg)
{
	struct slice slice = slice_of_interval(interval);

	slice.start_ns = MAX(slice.start_ns, leg->from_ns);
	slice.end_ns = MIN(slice.end_ns, leg->to_ns);
	slice.weight = saturating_sub(slice.end_ns, slice.start_ns) * leg->count;
	return slice;
}

static void add_labelled(struct slicing *slicing, const struct leg *leg, const char *label,
			 struct interval interval)
{
	const struct profile *profile = slicing->slicer->profile;
	struct interval *kept = arena_allocate(slicing->slicer->intervals, sizeof(*kept));

	interval.start_ns = leg->from_ns;
	interval.end_ns = leg->to_ns;
	interval.thread = leg->thread;
	interval.name = profile->threads.items[leg->thread].name;
	interval.stack = catalog_stack(profile->catalog, 0, catalog_label(profile->catalog, label));
	interval.counter = WALL_TIME;
	interval.cpu = -1;
	*kept = interval;
	vector_push(slicing->out, slice_of_interval(kept));
}

// The first of the thread's exact waits that ends after that time, or NULL.
static const struct interval *first_wait_from(const struct slicing *slicing, uint32_t thread,
					      uint64_t time_ns)
{
	const struct interval_index *index = slicing->slicer->interval_index;
	const struct interval *wait = interval_index_exact_before(index, thread, time_ns);

	return wait && wait->end_ns > time_ns ? wait : interval_index_exact_after(index, thread, time_ns);
}

#define for_each_wait(wait, slicing, leg)                                                                    \
	for (const struct interval *wait = first_wait_from(slicing, (leg)->thread, (leg)->from_ns);          \
	     wait && wait->start_ns < (leg)->to_ns;                                                          \
	     wait = interval_index_exact_after((slicing)->slicer->interval_index, wait->thread,              \
					       wait->start_ns + 1))

// A sample's weight reaches back to the sample before, and so across the request's edge. Only where it was
// taken says whether its stack is the request's.
static uint64_t weight_taken_in(const struct slicing *slicing, const struct interval *interval,
				const struct leg *leg)
{
	const struct request_slicer *slicer = slicing->slicer;

	if (interval->state == STATE_RUNNING && interval->count > 1)
		return (uint64_t)((double)interval->weight * interval_index_share(slicer->interval_index,
										  interval, leg->from_ns,
										  leg->to_ns));
	if (!interval->count || interval->end_ns > leg->to_ns || interval->state == STATE_LOST)
		return 0;
	return interval->flags & INTERVAL_SPLIT ? MAX(interval->weight, slicer->profile->info.period_ns)
						: interval->weight;
}

static void add_samples(struct slicing *slicing, const struct leg *leg)
{
	interval_index_sampled_within(slicing->slicer->interval_index, leg->thread, leg->from_ns, leg->to_ns,
				      &slicing->overlapping);
	vector_for_each (interval, &slicing->overlapping) {
		struct slice slice = cut_slice(*interval, leg);
		uint64_t weight = weight_taken_in(slicing, *interval, leg);

		if (!weight)
			continue;
		slice.count = (uint32_t)MAX(
			scale(slice.count, MIN(weight, (*interval)->weight), (*interval)->weight), 1);
		slice.weight = weight * leg->count;
		vector_push(&slicing->samples[leg->rest_ns[POOL_UNMEASURED] ? POOL_UNMEASURED : slice.state],
			    slice);
	}
}

// `measured` is the request, where the leg is all of it; or NULL.
static void add_leg(struct slicing *slicing, struct leg leg, const struct request *measured)
{
	uint64_t sliced_until_ns = id_map_get(&slicing->sliced_until, leg.thread),
		 exact_ns[STATE_COUNT] = {0};

	if (leg.thread == NO_THREAD || leg.to_ns <= MAX(leg.from_ns, sliced_until_ns))
		return;
	if (sliced_until_ns > leg.from_ns) {
		leg.from_ns = sliced_until_ns;
		measured = NULL;
	}
	if (slicing->slicer->counts_time_once)
		id_map_set(&slicing->sliced_until, leg.thread, leg.to_ns);

	uint64_t free_ns = (leg.to_ns - leg.from_ns) * leg.count;
	for_each_wait(wait, slicing, &leg)
	{
		struct slice slice = cut_slice(wait, &leg);

		exact_ns[slice.state] += slice.weight;
		free_ns = saturating_sub(free_ns, slice.weight);
		vector_push(slicing->out, slice);
	}
	if (measured) {
		uint64_t blocked_ns =
				 saturating_sub(measured->blocked_ns * leg.count, exact_ns[STATE_BLOCKED]),
			 runnable_ns =
				 saturating_sub(measured->runnable_ns * leg.count, exact_ns[STATE_RUNNABLE]);

		free_ns -= leg.rest_ns[STATE_BLOCKED] = MIN(blocked_ns, free_ns);
		free_ns -= leg.rest_ns[STATE_RUNNABLE] = MIN(runnable_ns, free_ns);
	}
	leg.rest_ns[measured ? STATE_RUNNING : POOL_UNMEASURED] = free_ns;
	add_samples(slicing, &leg);
	vector_push(&slicing->legs, leg);
}

// The wait from which the leg's thread was woken to take the request: one that it was in before the request
// began, or that the request's first thread ended. NULL if it was busy, and took the request from a queue.
static const struct interval *find_handover(const struct slicing *slicing, const struct request *request,
					    const struct leg *leg)
{
	uint64_t before_ns = leg->to_ns;

	for (unsigned i = 0; i < WAITS_SEARCHED_MAX; i++) {
		const struct interval *wait =
			interval_index_exact_before(slicing->slicer->interval_index, leg->thread, before_ns);

		if (!wait || wait->end_ns <= leg->from_ns)
			break;
		if (is_woken_by_other_thread(wait) && wait->end_ns <= leg->to_ns &&
		    (wait->start_ns <= leg->from_ns || wait->waker_thread == request->thread))
			return wait;
		before_ns = wait->start_ns;
	}
	return NULL;
}

// Goes back from the thread that replied, through those that woke or started it, to the one that read.
static void add_handed_over(struct slicing *slicing, const struct request *request, struct leg leg)
{
	for (unsigned i = 0; i < HANDOVERS_MAX && leg.thread != request->thread && leg.thread != NO_THREAD;
	     i++) {
		const struct thread *thread = &slicing->slicer->profile->threads.items[leg.thread];
		const struct interval *wait = find_handover(slicing, request, &leg);
		struct leg last = leg;

		if (!wait && (thread->start_ns <= leg.from_ns || thread->start_ns > leg.to_ns))
			break;
		leg.to_ns = last.from_ns = wait ? wait->end_ns : thread->start_ns;
		leg.thread = wait ? wait->waker_thread : thread->parent;
		add_leg(slicing, last, NULL);
	}
	add_leg(slicing, leg, NULL);
}

// Whether the thread left the request while its call was out, as an event loop does. If it spent most of that
// time in one wait for something in particular, that wait says more.
static bool left_during_call(const struct slicing *slicing, const struct request *request,
			     const struct leg *call)
{
	const struct profile *profile = slicing->slicer->profile;

	if (!request->call_target || request->thread == NO_THREAD ||
	    request->call_ns < profile->info.period_ns)
		return false;
	for_each_wait(wait, slicing, call)
	{
		const struct wait_target *target = &profile->catalog->targets.items[wait->target];

		if (cut_slice(wait, call).weight / call->count > request->call_ns / 2)
			return wait->state == STATE_BLOCKED &&
			       (!wait->target || role_awaits_work(target->role));
	}
	return true;
}

static void add_request(struct slicing *slicing, const struct request *request)
{
	uint32_t count = request->count;
	struct leg whole = {request->last_thread,
			    count,
			    request->start_ns,
			    request->start_ns + request->duration_ns,
			    {0}};
	struct leg call = {request->thread,
			   count,
			   request->call_start_ns,
			   request->call_start_ns + request->call_ns,
			   {0}};

	if (left_during_call(slicing, request, &call)) {
		add_leg(slicing, (struct leg){request->thread, count, whole.from_ns, call.from_ns, {0}},
			NULL);
		add_labelled(slicing, &call, LABEL_UPSTREAM_CALL,
			     (struct interval){.weight = request->call_ns * count,
					       .count = count,
					       .state = STATE_BLOCKED,
					       .wait_kind = WAIT_PIPE_OR_SOCKET,
					       .target = request->call_target});
		whole.from_ns = call.to_ns;
		add_leg(slicing, whole, NULL);
	} else if (request->thread == request->last_thread) {
		add_leg(slicing, whole, request->flags & REQUEST_UNFINISHED ? NULL : request);
	} else {
		add_handed_over(slicing, request, whole);
	}
}

// Scales the pool's samples to the time that was measured. What they cannot stand for gets a label.
static void share_out(struct slicing *slicing, unsigned pool)
{
	bool is_wait = pool == STATE_BLOCKED || pool == STATE_RUNNABLE;
	uint64_t rest_ns = 0, sampled_ns = 0, so_far_ns = 0, given_ns = 0;

	vector_for_each (leg, &slicing->legs)
		rest_ns += leg->rest_ns[pool];
	vector_for_each (sample, &slicing->samples[pool])
		sampled_ns += sample->weight;

	uint64_t covered_ns = MIN(rest_ns, sampled_ns * SCALE_MAX);
	vector_for_each (sample, &slicing->samples[pool]) {
		so_far_ns += sample->weight;
		given_ns += sample->weight = scale(covered_ns, so_far_ns, sampled_ns) - given_ns;
		if (sample->weight)
			vector_push(slicing->out, *sample);
	}
	so_far_ns = given_ns = 0;
	vector_for_each (leg, &slicing->legs) {
		uint64_t weight =
			scale(rest_ns - covered_ns, so_far_ns += leg->rest_ns[pool], rest_ns) - given_ns;

		given_ns += weight;
		if (weight)
			add_labelled(
				slicing, leg, is_wait ? LABEL_SHORT_WAITS : LABEL_RUNNING,
				(struct interval){.weight = weight, .state = is_wait ? pool : STATE_RUNNING});
	}
}

void request_slices(const struct request_slicer *slicer, const request_list *requests, slice_list *out)
{
	struct slicing slicing = {.slicer = slicer, .out = out};

	vector_for_each (request, requests)
		add_request(&slicing, *request);
	for (unsigned pool = 0; pool < POOL_COUNT; pool++) {
		share_out(&slicing, pool);
		vector_free(&slicing.samples[pool]);
	}
	vector_free(&slicing.legs);
	vector_free(&slicing.overlapping);
	id_map_free(&slicing.sliced_until);
}

static int compare_last_threads(const void *left, const void *right)
{
	const struct request *a = *(const struct request *const *)left,
			     *b = *(const struct request *const *)right;

	return COMPARE(a->last_thread, b->last_thread) ?: COMPARE(a->start_ns, b->start_ns);
}

void request_counter_samples(const struct profile *profile, const request_list *requests, slice_list *out)
{
	AUTO(vector) request_list sorted = {0};
	size_t next = 0;

	vector_append(&sorted, requests->items, requests->count);
	vector_sort(&sorted, compare_last_threads);
	vector_for_each (interval, &profile->intervals) {
		const struct request *request = NULL;

		if (interval->counter == WALL_TIME)
			continue;
		for (; next < sorted.count; next++) {
			request = sorted.items[next];
			if ((COMPARE(request->last_thread, interval->thread)
				     ?: COMPARE(request->start_ns + request->duration_ns,
						interval->start_ns)) >= 0)
				break;
		}
		if (next == sorted.count)
			return;
		if (request->last_thread != interval->thread || request->start_ns > interval->start_ns)
			continue;

		struct slice slice = slice_of_interval(interval);
		slice.weight *= request->count;
		vector_push(out, slice);
	}
}
