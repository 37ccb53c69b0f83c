// One walk, backwards in time, serves blame and the critical path.
#include "analysis/chains.h"

#include "analysis/wait_kinds.h"
#include "base/number.h"

enum {
	// A longer chain of waits, which takes as many threads or a damaged file, stays with its last waiter.
	CHAIN_LENGTH_MAX = 2048,
	// When sampling, about as many steps as one moment takes.
	STEPS_PER_MOMENT = 8,
	// Between two waits for results, a thread spends at most a tenth of the first one, and waits only so
	// often for other things.
	COLLECTING_GAP_DIVISOR = 10,
	COLLECTING_OTHER_WAITS_MAX = 8,
};

struct chains {
	const struct profile *profile;
	const struct timetable *timetable;
	span_list loose;
	VECTOR(double) weights;
	struct id_map endings; // From a waker's kind and name to its label's frame.

	slice_list *out;
	uint32_t waiter;
	uint64_t factor; // The weight of a nanosecond.
	size_t steps, step_limit;
	bool is_critical_path;
};

// Part of one thread's life that is still to be explained.
struct stretch {
	uint32_t thread;
	uint64_t from_ns, to_ns;
	const struct span *wait; // The wait that led here, or NULL.
	unsigned length;         // Of the chain so far.
};

struct chains *chains_new(const struct profile *profile, const struct timetable *timetable)
{
	struct chains *chains = NEW(struct chains);

	chains->profile = profile;
	chains->timetable = timetable;
	return chains;
}

void chains_free(struct chains *chains)
{
	if (!chains)
		return;
	vector_free(&chains->loose);
	vector_free(&chains->weights);
	id_map_free(&chains->endings);
	free(chains);
}

static bool has_thread_waker(const struct span *span)
{
	return span->state == STATE_BLOCKED && span->waker_kind == WAKER_THREAD &&
	       span->waker_thread != span->thread;
}

static frame_id ending_label(struct chains *chains, const struct span *span)
{
	struct catalog *catalog = chains->profile->catalog;
	uint64_t key = (uint64_t)span->waker_name << 8 | span->waker_kind;
	frame_id frame = (frame_id)id_map_get(&chains->endings, key);

	if (!frame) {
		AUTO_FREE char *label =
			span->waker_kind == WAKER_OUTSIDER
				? format_string("[woken by %s]",
						span->waker_name ? catalog_text(catalog, span->waker_name)
								 : "another process")
				: format_string("[%s]", waker_kind_name(span->waker_kind));

		frame = catalog_label(catalog, label);
		id_map_set(&chains->endings, key, frame);
	}
	return frame;
}

// Charges a span without looking at its waker's history: to the stack that woke it, or else to itself.
static void charge(struct chains *chains, const struct span *span, uint64_t from_ns, uint64_t to_ns,
		   uint64_t weight)
{
	struct slice slice = slice_of_span(span);

	chains->steps++;
	if (!weight)
		return;
	slice.start_ns = from_ns;
	slice.end_ns = to_ns;
	slice.weight = weight;
	slice.waiter = chains->waiter;
	if (has_thread_waker(span) && span->waker_stack) {
		slice.thread = span->waker_thread;
		slice.name = span->waker_name ? span->waker_name
					      : chains->profile->threads.items[slice.thread].name;
		slice.stack = span->waker_stack;
		slice.state = STATE_RUNNING;
	} else if (span->state == STATE_BLOCKED && span->waker_kind > WAKER_THREAD) {
		slice.stack =
			catalog_stack(chains->profile->catalog, span->stack, ending_label(chains, span));
	}
	vector_push(chains->out, slice);
}

// For time of which the thread has no record, such as the last of its exit.
static void charge_unrecorded(struct chains *chains, struct stretch at)
{
	static const struct span none = {.counter = WALL_TIME, .cpu = -1};
	struct catalog *catalog = chains->profile->catalog;
	uint64_t weight = (at.to_ns - at.from_ns) * chains->factor;

	if (at.wait) {
		charge(chains, at.wait, at.from_ns, at.to_ns, weight);
		return;
	}

	struct slice slice = {.start_ns = at.from_ns,
			      .end_ns = at.to_ns,
			      .weight = weight,
			      .span = &none,
			      .thread = at.thread,
			      .waiter = chains->waiter,
			      .name = chains->profile->threads.items[at.thread].name,
			      .stack = catalog_stack(catalog, 0, catalog_label(catalog, LABEL_RUNNING)),
			      .state = STATE_RUNNING};
	vector_push(chains->out, slice);
}

// Running time that an exact wait parts from the next sample is in that sample's weight, but outside its
// span. Only right before a wake-up does the waker's stack say more.
static void charge_unsampled(struct chains *chains, struct stretch at)
{
	bool leads_to_wake = at.wait && at.wait->waker_thread == at.thread && at.wait->waker_stack &&
			     timetable_exact_before(chains->timetable, at.thread, at.wait->end_ns) ==
				     timetable_exact_before(chains->timetable, at.thread, at.to_ns);
	const struct span *sample =
		leads_to_wake ? NULL : timetable_running_after(chains->timetable, at.thread, at.to_ns);

	if (sample)
		charge(chains, sample, at.from_ns, at.to_ns, (at.to_ns - at.from_ns) * chains->factor);
	else
		charge_unrecorded(chains, at);
}

// Shares out time between exact waits among the samples and short waits that may lie in it.
static void charge_loose(struct chains *chains, struct stretch at)
{
	uint64_t weight = (at.to_ns - at.from_ns) * chains->factor, given = 0;
	double total = 0;

	timetable_loose_within(chains->timetable, at.thread, at.from_ns, at.to_ns, &chains->loose);
	chains->weights.count = 0;
	vector_for_each (span, &chains->loose) {
		total += (double)(*span)->weight *
			 timetable_share(chains->timetable, *span, at.from_ns, at.to_ns);
		vector_push(&chains->weights, total);
	}
	if (total <= 0) {
		charge_unsampled(chains, at);
		return;
	}
	for (size_t i = 0; i < chains->loose.count; i++) {
		const struct span *span = chains->loose.items[i];
		double due = chains->weights.items[i] / total * (double)weight + 0.5;
		uint64_t due_ns =
			i + 1 < chains->loose.count && due < (double)weight ? (uint64_t)due : weight;

		charge(chains, span, MAX(at.from_ns, span->start_ns), MIN(at.to_ns, span->end_ns),
		       due_ns - given);
		given = due_ns;
	}
}

// Whether the wait was for its waker to finish.
static bool ended_by_exit(const struct chains *chains, const struct span *wait)
{
	const struct catalog *catalog = chains->profile->catalog;
	uint64_t end_ns = chains->profile->threads.items[wait->waker_thread].end_ns;

	for (stack_id stack = wait->waker_stack; stack; stack = catalog->stacks.items[stack].caller) {
		frame_id frame = catalog->stacks.items[stack].frame;

		if (catalog->frames.items[frame].key.kind != FRAME_KERNEL)
			break;
		if (strcmp(catalog_function(catalog, frame), "do_exit") == 0 ||
		    strcmp(catalog_function(catalog, frame), "do_group_exit") == 0)
			return true;
	}
	return end_ns <= wait->end_ns + NS_PER_MS && end_ns < chains->profile->info.end_ns;
}

// Explains the last part of the stretch that lies outside any exact wait, and returns where that part begins.
static uint64_t explain_outside_waits(struct chains *chains, struct stretch at, const struct span *last_wait)
{
	const struct thread *thread = &chains->profile->threads.items[at.thread];

	if (at.to_ns > thread->end_ns) {
		at.from_ns = MAX(at.from_ns, thread->end_ns);
		charge_unrecorded(chains, at);
	} else if (at.to_ns > thread->start_ns) {
		at.from_ns = MAX(at.from_ns, MAX(thread->start_ns, last_wait ? last_wait->end_ns : 0));
		charge_loose(chains, at);
	} else {
		charge_unrecorded(chains, at);
	}
	return at.from_ns;
}

// Whether the wait's waker was already at its job at that moment, and not still waiting to be given it.
static bool waker_had_begun(const struct chains *chains, const struct span *wait, uint64_t time_ns)
{
	const struct span *own = timetable_exact_before(chains->timetable, wait->waker_thread, time_ns);

	if (own && own->end_ns >= time_ns && has_thread_waker(own) && own->waker_thread == wait->thread)
		return false;
	return chains->profile->threads.items[wait->waker_thread].start_ns < time_ns;
}

// A thread that collects the results of parallel jobs waits for each in turn, in one place, and only the last
// held it up. Returns when it began to wait for the jobs that ran beside this wait's.
static uint64_t collecting_since(const struct chains *chains, const struct span *wait, uint64_t from_ns)
{
	uint64_t since_ns = wait->start_ns;
	const struct span *earlier = wait;

	for (unsigned others = 0; since_ns > from_ns && others++ <= COLLECTING_OTHER_WAITS_MAX;) {
		earlier = timetable_exact_before(chains->timetable, wait->thread, earlier->start_ns);
		if (!earlier)
			break;
		if (earlier->stack != wait->stack || earlier->state != STATE_BLOCKED)
			continue;
		if (!has_thread_waker(earlier) || earlier->waker_thread == wait->waker_thread ||
		    excess(since_ns, earlier->end_ns) > earlier->weight / COLLECTING_GAP_DIVISOR ||
		    !waker_had_begun(chains, wait, earlier->end_ns))
			break;
		since_ns = earlier->start_ns;
		others = 0;
	}
	return MAX(from_ns, since_ns);
}

// A wait is replaced by what its waker did during it. But a thread that waits for several children is woken
// by each, and only the last held it up. So after a wait for an exit the critical path stays with the one
// that exited, back to its fork, or to where the waiter last woke it.
static void explain(struct chains *chains, struct stretch at)
{
	uint32_t came_from = NO_THREAD;
	unsigned moves = 0; // Since time last went back.

	while (at.from_ns < at.to_ns && ++chains->steps <= chains->step_limit) {
		const struct thread *thread = &chains->profile->threads.items[at.thread];
		const struct span *wait = timetable_exact_before(chains->timetable, at.thread, at.to_ns);
		bool may_move = at.length + moves++ < CHAIN_LENGTH_MAX;

		if (at.to_ns <= thread->start_ns && thread->parent != NO_THREAD && may_move) {
			at.thread = thread->parent;
			came_from = NO_THREAD;
			continue;
		}
		if (!wait || wait->end_ns < at.to_ns) {
			at.to_ns = explain_outside_waits(chains, at, wait);
			moves = 0;
			continue;
		}

		struct stretch during = {wait->waker_thread, MAX(at.from_ns, wait->start_ns), at.to_ns, wait,
					 at.length + moves};
		if (!has_thread_waker(wait) || !may_move) {
			charge(chains, wait, during.from_ns, during.to_ns,
			       (during.to_ns - during.from_ns) * chains->factor);
		} else if (chains->is_critical_path &&
			   (wait->waker_thread == came_from || ended_by_exit(chains, wait))) {
			came_from = wait->waker_thread == came_from ? NO_THREAD : at.thread;
			at.thread = wait->waker_thread;
			at.wait = wait;
			continue;
		} else {
			if (chains->is_critical_path)
				during.from_ns = collecting_since(chains, wait, at.from_ns);
			explain(chains, during);
		}
		at.to_ns = during.from_ns;
		moves = 0;
	}
}

static bool can_follow(const struct slice *wait)
{
	return has_thread_waker(wait->span) && (wait->span->flags & SPAN_EXACT) &&
	       wait->end_ns > wait->start_ns;
}

static void blame_exactly(struct chains *chains, const struct slice *wait)
{
	const struct span *span = wait->span;

	chains->waiter = wait->thread;
	chains->factor = 1;
	if (can_follow(wait))
		explain(chains, (struct stretch){span->waker_thread, wait->start_ns, wait->end_ns, span, 1});
	else
		charge(chains, span, wait->start_ns, wait->end_ns, wait->weight);
}

// Follows the moment `offset_ns` into the wait, which stands for `weight`.
static void blame_moment(struct chains *chains, const struct slice *wait, uint64_t offset_ns, uint64_t weight)
{
	uint64_t time_ns = wait->start_ns + offset_ns;

	chains->waiter = wait->thread;
	chains->factor = weight;
	if (can_follow(wait))
		explain(chains,
			(struct stretch){wait->span->waker_thread, time_ns, time_ns + 1, wait->span, 1});
	else
		charge(chains, wait->span, wait->start_ns, wait->end_ns, weight);
}

// Lays the waits end to end, cuts that into equal parts, and follows one moment of each.
static void blame_by_sampling(struct chains *chains, const slice_list *waits, uint64_t parts)
{
	const struct slice *wait = waits->items, *last = wait + waits->count - 1;
	uint64_t total = 0, passed = 0;

	vector_for_each (each, waits)
		total += each->weight;
	for (uint64_t part = 0; part < parts; part++) {
		uint64_t begin = scale(total, part, parts), weight = scale(total, part + 1, parts) - begin;
		// The golden ratio scatters the moments, so that they cannot fall in step with the program.
		uint64_t moment = begin + scale(weight, (part * UINT64_C(0x9e3779b97f4a7c15)) >> 48, 1 << 16);

		while (wait < last && moment - passed >= wait->weight)
			passed += wait++->weight;
		blame_moment(chains, wait, moment - passed, weight);
	}
}

void chains_blame(struct chains *chains, const slice_list *waits, size_t step_limit, slice_list *out)
{
	size_t first = out->count;

	chains->out = out;
	chains->is_critical_path = false;
	chains->steps = 0;
	chains->step_limit = step_limit;
	for (size_t i = 0; i < waits->count && chains->steps <= step_limit; i++)
		blame_exactly(chains, &waits->items[i]);
	if (chains->steps <= step_limit)
		return;
	out->count = first;
	chains->step_limit = SIZE_MAX;
	blame_by_sampling(chains, waits, step_limit / STEPS_PER_MOMENT + 1);
}

void chains_critical_path(struct chains *chains, uint32_t thread, uint64_t from_ns, uint64_t to_ns,
			  slice_list *out)
{
	const struct thread *life = &chains->profile->threads.items[thread];

	chains->out = out;
	chains->is_critical_path = true;
	chains->waiter = thread;
	chains->factor = 1;
	chains->step_limit = SIZE_MAX;
	explain(chains,
		(struct stretch){thread, MAX(from_ns, life->start_ns), MIN(to_ns, life->end_ns), NULL, 0});
}
