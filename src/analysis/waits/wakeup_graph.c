// Walks backwards in time from a wait to its waker, and on to that thread's waker. Blame and the critical
// path both use this walk.
#include "analysis/waits/wakeup_graph.h"

#include "analysis/frame_families.h"
#include "analysis/waits/sample_pool.h"
#include "analysis/waits/wait_chains.h"
#include "analysis/waits/wait_kinds.h"
#include "base/number.h"

enum {
	// Bounds the recursion, to about half a megabyte of stack. A chain that is longer even with skips, or
	// a cycle in a damaged file, is charged to the last wait that was reached.
	CHAIN_LENGTH_MAX = 2048,
	// Skipping has to index a chain first, which does not pay for the usual chain of a few threads.
	SKIP_AFTER_LENGTH = 4,
	// Each short wait in a chain is an estimate, and estimates can form a cycle. Four covers a client, a
	// proxy, a server and its store.
	SHORT_WAIT_DEPTH_MAX = 4,
	// Following one moment down a queue of 2,000 costs about as much as this many steps of the exact
	// walk.
	STEPS_PER_MOMENT = 16,
	// A thread that collects results does little between two of its waits: it spends at most a tenth of
	// the earlier wait's length, and makes a few other waits, as for a CPU or a mutex.
	COLLECTING_GAP_DIVISOR = 10,
	COLLECTING_OTHER_WAITS_MAX = 8,
};

struct wakeup_graph {
	const struct profile *profile;
	const struct interval_index *interval_index;
	struct sample_pool *pool;
	struct wait_chains *chains;
	interval_list sampled;
	VECTOR(double) weights;
	struct id_map endings;       // From a waker's kind and name to its label's frame.
	struct id_map wake_families; // From a waker's stack to families_of_wake_up(), plus one.

	slice_list *out;
	uint32_t waiter;
	uint64_t factor; // The weight of a nanosecond: 1, or more for a moment that stands for others.
	size_t steps, step_limit;
	bool is_critical_path;
};

// Part of one thread's life that is still to be explained.
struct stretch {
	uint32_t thread;
	uint64_t from_ns, to_ns;
	const struct interval *wait; // The wait that led here, or NULL.
	unsigned length;             // Of the chain so far.
};

struct wakeup_graph *wakeup_graph_new(const struct profile *profile,
				      const struct interval_index *interval_index)
{
	struct wakeup_graph *graph = NEW(struct wakeup_graph);

	graph->profile = profile;
	graph->interval_index = interval_index;
	graph->pool = sample_pool_new(profile, interval_index);
	graph->chains = wait_chains_new(interval_index);
	return graph;
}

void wakeup_graph_free(struct wakeup_graph *graph)
{
	if (!graph)
		return;
	sample_pool_free(graph->pool);
	wait_chains_free(graph->chains);
	vector_free(&graph->sampled);
	vector_free(&graph->weights);
	id_map_free(&graph->endings);
	id_map_free(&graph->wake_families);
	free(graph);
}

static frame_id ending_label(struct wakeup_graph *graph, const struct interval *interval)
{
	struct catalog *catalog = graph->profile->catalog;
	uint64_t key = (uint64_t)interval->waker_name << 8 | interval->waker_kind;
	frame_id frame = (frame_id)id_map_get(&graph->endings, key);

	if (!frame) {
		AUTO_FREE char *label =
			interval->waker_kind == WAKER_OUTSIDER
				? format_string(OUTSIDER_LABEL_START "%s]",
						interval->waker_name
							? catalog_text(catalog, interval->waker_name)
							: "another process")
				: format_string("[%s]", waker_kind_name(interval->waker_kind));

		frame = catalog_label(catalog, label);
		id_map_set(&graph->endings, key, frame);
	}
	return frame;
}

// What the kernel was doing for the waker: EXIT, KILLS_THREADS, both or neither.
static family_set families_of_wake_up(struct wakeup_graph *graph, const struct interval *wait)
{
	const struct catalog *catalog = graph->profile->catalog;
	uint64_t known = id_map_get(&graph->wake_families, wait->waker_stack);
	family_set families = 0;

	if (known)
		return known - 1;
	for (stack_id stack = wait->waker_stack; stack; stack = catalog->stacks.items[stack].caller) {
		frame_id frame = catalog->stacks.items[stack].frame;

		if (catalog->frames.items[frame].key.kind != FRAME_KERNEL)
			break;
		families |= families_of_kernel_function(catalog_function(catalog, frame),
							IN_FAMILY(EXIT) | IN_FAMILY(KILLS_THREADS));
	}
	id_map_set(&graph->wake_families, wait->waker_stack, families + 1);
	return families;
}

bool wakeup_graph_was_killed(struct wakeup_graph *graph, const struct interval *wait)
{
	const struct thread *thread = &graph->profile->threads.items[wait->thread];

	return is_woken_by_other_thread(wait) && thread->tid != thread->pid &&
	       (families_of_wake_up(graph, wait) & IN_FAMILY(KILLS_THREADS));
}

// A thread did not wait for the one that killed it. But whoever waited for its end did, such as a parent that
// the last thread of a process wakes.
static bool killed_the_waiter(struct wakeup_graph *graph, const struct interval *wait)
{
	return wait->thread == graph->waiter && wakeup_graph_was_killed(graph, wait);
}

static bool leads_to_waker(struct wakeup_graph *graph, const struct interval *wait)
{
	return is_woken_by_other_thread(wait) && !killed_the_waiter(graph, wait);
}

// Makes the slice another thread's. `name` is that thread's at the time, or 0 where unknown.
static void move_to_thread(const struct wakeup_graph *graph, struct slice *slice, uint32_t thread,
			   string_id name)
{
	slice->thread = thread;
	slice->name = name ?: graph->profile->threads.items[thread].name;
}

// Gives the slice the stack and state of a sample, which may have been taken in another thread.
static void take_sample(struct slice *slice, const struct interval *sample)
{
	slice->interval = sample;
	slice->stack = sample->stack;
	slice->state = sample->state;
	slice->count = sample->count;
	if (sample->thread == slice->thread)
		slice->name = sample->name;
}

// The start of a sampled wait is unknown, so it cannot be followed in time. It goes to what its waker
// typically does just before such a wake-up.
static void follow_short_waits(struct wakeup_graph *graph, struct slice *slice)
{
	for (unsigned depth = 0; depth < SHORT_WAIT_DEPTH_MAX; depth++) {
		const struct interval *wait = slice->interval;

		if (!leads_to_waker(graph, wait) || (wait->flags & INTERVAL_EXACT))
			return;

		struct brief_stretch stretch = sample_pool_before_wake_up(graph->pool, wait);
		const struct interval *sample = sample_pool_draw(graph->pool, &stretch);
		if (!sample)
			return;
		move_to_thread(graph, slice, wait->waker_thread, wait->waker_name);
		take_sample(slice, sample);
	}
}

// Ends the walk at this slice. If it is still a wait for a thread, it goes to the stack that woke it. A wait
// for anything else gets a leaf that says what ended it.
static void charge_slice(struct wakeup_graph *graph, struct slice slice)
{
	graph->steps++;
	if (!slice.weight)
		return;
	slice.waiter = graph->waiter;
	follow_short_waits(graph, &slice);

	struct catalog *catalog = graph->profile->catalog;
	const struct interval *interval = slice.interval;
	if (killed_the_waiter(graph, interval)) {
		slice.stack = catalog_stack(catalog, interval->stack, catalog_label(catalog, LABEL_KILLED));
	} else if (is_woken_by_other_thread(interval) && interval->waker_stack) {
		move_to_thread(graph, &slice, interval->waker_thread, interval->waker_name);
		slice.stack = interval->waker_stack;
		slice.state = STATE_RUNNING;
	} else if (interval->state == STATE_BLOCKED && interval->waker_kind > WAKER_THREAD) {
		slice.stack = catalog_stack(catalog, interval->stack, ending_label(graph, interval));
	}
	vector_push(graph->out, slice);
}

static void charge(struct wakeup_graph *graph, const struct interval *interval, uint64_t from_ns,
		   uint64_t to_ns, uint64_t weight)
{
	struct slice slice = slice_of_interval(interval);

	slice.start_ns = from_ns;
	slice.end_ns = to_ns;
	slice.weight = weight;
	charge_slice(graph, slice);
}

// For time in which the thread was not recorded, such as the last part of its exit.
static void charge_unrecorded(struct wakeup_graph *graph, struct stretch at)
{
	static const struct interval none = {.counter = WALL_TIME, .cpu = -1};
	struct catalog *catalog = graph->profile->catalog;
	uint64_t weight = (at.to_ns - at.from_ns) * graph->factor;

	if (at.wait) {
		charge(graph, at.wait, at.from_ns, at.to_ns, weight);
		return;
	}

	struct slice slice = {.start_ns = at.from_ns,
			      .end_ns = at.to_ns,
			      .weight = weight,
			      .interval = &none,
			      .thread = at.thread,
			      .waiter = graph->waiter,
			      .name = graph->profile->threads.items[at.thread].name,
			      .stack = catalog_stack(catalog, 0, catalog_label(catalog, LABEL_RUNNING)),
			      .state = STATE_RUNNING};
	vector_push(graph->out, slice);
}

// Whether the thread went on to end the wait that led here, with no exact wait of its own in between.
static bool leads_to_wake_up(const struct wakeup_graph *graph, struct stretch at)
{
	return at.wait && at.wait->waker_thread == at.thread && at.wait->waker_stack &&
	       interval_index_exact_before(graph->interval_index, at.thread, at.wait->end_ns) ==
		       interval_index_exact_before(graph->interval_index, at.thread, at.to_ns);
}

// For a stretch that no sampled interval overlaps. The thread's next sample carries its weight, so it gets
// the stretch too, unless the thread woke the waiter first: the stack of that wake-up is closer in time.
// Only recordings from before INTERVAL_SPLIT need the search for that sample.
static void charge_unsampled(struct wakeup_graph *graph, struct stretch at)
{
	const struct interval *sample =
		leads_to_wake_up(graph, at)
			? NULL
			: interval_index_running_after(graph->interval_index, at.thread, at.to_ns);

	if (sample)
		charge(graph, sample, at.from_ns, at.to_ns, (at.to_ns - at.from_ns) * graph->factor);
	else
		charge_unrecorded(graph, at);
}

// Shares out time between exact waits among the samples and short waits that may lie in it.
static void charge_sampled(struct wakeup_graph *graph, struct stretch at)
{
	uint64_t weight = (at.to_ns - at.from_ns) * graph->factor, given = 0;
	bool wakes = leads_to_wake_up(graph, at);
	double total = 0;

	interval_index_sampled_within(graph->interval_index, at.thread, at.from_ns, at.to_ns,
				      &graph->sampled);
	graph->weights.count = 0;
	vector_for_each (interval, &graph->sampled) {
		bool is_sampled_later = ((*interval)->flags & INTERVAL_SPLIT) && !(*interval)->count;

		total += (double)(wakes && is_sampled_later ? 0 : (*interval)->weight) *
			 interval_index_share(graph->interval_index, *interval, at.from_ns, at.to_ns);
		vector_push(&graph->weights, total);
	}
	if (total <= 0) {
		charge_unsampled(graph, at);
		return;
	}
	for (size_t i = 0; i < graph->sampled.count; i++) {
		const struct interval *interval = graph->sampled.items[i];
		double due = graph->weights.items[i] / total * (double)weight + 0.5;
		uint64_t due_ns =
			i + 1 < graph->sampled.count && due < (double)weight ? (uint64_t)due : weight;

		charge(graph, interval, MAX(at.from_ns, interval->start_ns), MIN(at.to_ns, interval->end_ns),
		       due_ns - given);
		given = due_ns;
	}
}

// Charges the end of the stretch to a pooled sample, as far back as it is too brief to have samples of its
// own. Returns where the charged part begins.
static uint64_t charge_brief_end(struct wakeup_graph *graph, struct stretch at,
				 const struct interval *last_wait)
{
	bool wakes = leads_to_wake_up(graph, at);
	struct brief_stretch brief =
		wakes ? sample_pool_before_wake_up(graph->pool, at.wait)
		      : sample_pool_between(
				graph->pool, last_wait,
				interval_index_exact_after(graph->interval_index, at.thread, at.to_ns));
	const struct interval *sample =
		brief.from_ns < at.to_ns ? sample_pool_draw(graph->pool, &brief) : NULL;

	if (!sample)
		return at.to_ns;

	struct slice slice = {.start_ns = MAX(at.from_ns, brief.from_ns), .end_ns = at.to_ns};
	slice.weight = (slice.end_ns - slice.start_ns) * graph->factor;
	string_id last_name = last_wait ? last_wait->name : 0;
	move_to_thread(graph, &slice, at.thread, wakes ? at.wait->waker_name : last_name);
	take_sample(&slice, sample);
	charge_slice(graph, slice);
	return slice.start_ns;
}

// Whether the wait was for its waker to finish. Without kernel frames, that is taken to be so if the waker
// ended within a millisecond of the wake-up, which is about what the rest of an exit takes.
static bool ended_by_exit(struct wakeup_graph *graph, const struct interval *wait)
{
	uint64_t end_ns = graph->profile->threads.items[wait->waker_thread].end_ns;

	return (families_of_wake_up(graph, wait) & IN_FAMILY(EXIT)) ||
	       (end_ns <= wait->end_ns + NS_PER_MS && end_ns < graph->profile->info.end_ns);
}

// Explains the last part of the stretch that lies outside any exact wait, and returns where that part begins.
static uint64_t explain_outside_waits(struct wakeup_graph *graph, struct stretch at,
				      const struct interval *last_wait)
{
	const struct thread *thread = &graph->profile->threads.items[at.thread];

	if (at.to_ns > thread->end_ns) {
		at.from_ns = MAX(at.from_ns, thread->end_ns);
		charge_unrecorded(graph, at);
	} else if (at.to_ns > thread->start_ns) {
		at.from_ns = MAX(at.from_ns, MAX(thread->start_ns, last_wait ? last_wait->end_ns : 0));
		at.to_ns = charge_brief_end(graph, at, last_wait);
		if (at.from_ns < at.to_ns)
			charge_sampled(graph, at);
	} else {
		charge_unrecorded(graph, at);
	}
	return at.from_ns;
}

// Whether the wait's waker was already at its job at that moment, and not still waiting to be given it.
static bool waker_had_begun(const struct wakeup_graph *graph, const struct interval *wait, uint64_t time_ns)
{
	const struct interval *own =
		interval_index_exact_before(graph->interval_index, wait->waker_thread, time_ns);

	if (own && own->end_ns >= time_ns && is_woken_by_other_thread(own) &&
	    own->waker_thread == wait->thread)
		return false;
	return graph->profile->threads.items[wait->waker_thread].start_ns < time_ns;
}

// A thread that collects the results of parallel jobs waits for each in turn, in one place, and only the last
// held it up. Returns when it began to wait for the jobs that ran beside this wait's.
static uint64_t collecting_since(const struct wakeup_graph *graph, const struct interval *wait,
				 uint64_t from_ns)
{
	uint64_t since_ns = wait->start_ns;
	const struct interval *earlier = wait;

	for (unsigned others = 0; since_ns > from_ns && others++ <= COLLECTING_OTHER_WAITS_MAX;) {
		earlier = interval_index_exact_before(graph->interval_index, wait->thread, earlier->start_ns);
		if (!earlier)
			break;
		if (earlier->stack != wait->stack || earlier->state != STATE_BLOCKED)
			continue;
		if (!is_woken_by_other_thread(earlier) || earlier->waker_thread == wait->waker_thread ||
		    saturating_sub(since_ns, earlier->end_ns) > earlier->weight / COLLECTING_GAP_DIVISOR ||
		    !waker_had_begun(graph, wait, earlier->end_ns))
			break;
		since_ns = earlier->start_ns;
		others = 0;
	}
	return MAX(from_ns, since_ns);
}

// A wait is replaced by what its waker did during it. But a thread that waits for several children is woken
// by each, and only the last held it up. So after a wait for an exit the critical path stays with the one
// that exited, back to its fork, or to where the waiter last woke it.
static void explain(struct wakeup_graph *graph, struct stretch at)
{
	uint32_t came_from = NO_THREAD;
	unsigned moves = 0; // From thread to thread, since `at.to_ns` last changed.

	while (at.from_ns < at.to_ns && ++graph->steps <= graph->step_limit) {
		const struct thread *thread = &graph->profile->threads.items[at.thread];
		const struct interval *wait =
			interval_index_exact_before(graph->interval_index, at.thread, at.to_ns);
		bool may_move = at.length + moves++ < CHAIN_LENGTH_MAX;

		if (at.to_ns <= thread->start_ns && thread->parent != NO_THREAD && may_move) {
			at.thread = thread->parent;
			came_from = NO_THREAD;
			continue;
		}
		if (!wait || wait->end_ns < at.to_ns) {
			at.to_ns = explain_outside_waits(graph, at, wait);
			moves = 0;
			continue;
		}

		struct stretch during = {wait->waker_thread, MAX(at.from_ns, wait->start_ns), at.to_ns, wait,
					 at.length + moves};
		if (!leads_to_waker(graph, wait) || !may_move) {
			charge(graph, wait, during.from_ns, during.to_ns,
			       (during.to_ns - during.from_ns) * graph->factor);
		} else if (graph->is_critical_path &&
			   (wait->waker_thread == came_from || ended_by_exit(graph, wait))) {
			came_from = wait->waker_thread == came_from ? NO_THREAD : at.thread;
			at.thread = wait->waker_thread;
			at.wait = wait;
			continue;
		} else {
			if (graph->is_critical_path)
				during.from_ns = collecting_since(graph, wait, at.from_ns);
			else if (at.length >= SKIP_AFTER_LENGTH)
				during.wait =
					wait_chains_skip(graph->chains, wait, during.from_ns, during.to_ns);
			during.thread = during.wait->waker_thread;
			explain(graph, during);
		}
		at.to_ns = during.from_ns;
		moves = 0;
	}
}

static bool can_follow(struct wakeup_graph *graph, const struct slice *wait)
{
	return leads_to_waker(graph, wait->interval) && (wait->interval->flags & INTERVAL_EXACT) &&
	       wait->end_ns > wait->start_ns;
}

static void blame_exactly(struct wakeup_graph *graph, const struct slice *wait)
{
	const struct interval *interval = wait->interval;

	graph->waiter = wait->thread;
	graph->factor = 1;
	if (can_follow(graph, wait))
		explain(graph,
			(struct stretch){interval->waker_thread, wait->start_ns, wait->end_ns, interval, 1});
	else
		charge(graph, interval, wait->start_ns, wait->end_ns, wait->weight);
}

// Follows the moment `offset_ns` into the wait, which stands for `weight`.
static void blame_moment(struct wakeup_graph *graph, const struct slice *wait, uint64_t offset_ns,
			 uint64_t weight)
{
	uint64_t time_ns = wait->start_ns + offset_ns;

	graph->waiter = wait->thread;
	graph->factor = weight;
	if (can_follow(graph, wait))
		explain(graph, (struct stretch){wait->interval->waker_thread, time_ns, time_ns + 1,
						wait->interval, 1});
	else
		charge(graph, wait->interval, wait->start_ns, wait->end_ns, weight);
}

// Lays the waits end to end, cuts that into equal parts, and follows one moment of each.
static void blame_by_sampling(struct wakeup_graph *graph, const slice_list *waits, uint64_t parts)
{
	const struct slice *wait = waits->items, *last = wait + waits->count - 1;
	uint64_t total = 0, passed = 0;

	vector_for_each (each, waits)
		total += each->weight;
	for (uint64_t part = 0; part < parts; part++) {
		uint64_t begin = scale(total, part, parts), weight = scale(total, part + 1, parts) - begin;
		// Evenly spaced moments could fall in step with the program.
		uint64_t moment = begin + scatter(part, weight);

		while (wait < last && moment - passed >= wait->weight)
			passed += wait++->weight;
		blame_moment(graph, wait, moment - passed, weight);
	}
}

// Whether the exact walk has passed its limit, or after an eighth of that is on course to pass it twice over.
static bool takes_too_long(const struct wakeup_graph *graph, size_t waits_done, size_t wait_count)
{
	return graph->steps > graph->step_limit ||
	       (graph->steps > graph->step_limit / 8 &&
		scale(graph->steps, wait_count, waits_done) / 2 > graph->step_limit);
}

void wakeup_graph_blame(struct wakeup_graph *graph, const slice_list *waits, size_t step_limit,
			slice_list *out)
{
	size_t first = out->count, done = 0;

	graph->out = out;
	graph->is_critical_path = false;
	graph->steps = 0;
	graph->step_limit = step_limit;
	while (done < waits->count && !takes_too_long(graph, done, waits->count))
		blame_exactly(graph, &waits->items[done++]);
	if (done == waits->count && graph->steps <= step_limit)
		return;
	out->count = first;
	graph->step_limit = SIZE_MAX;
	blame_by_sampling(graph, waits, step_limit / STEPS_PER_MOMENT + 1);
}

void wakeup_graph_replace_waits(struct wakeup_graph *graph, slice_list *slices, size_t step_limit)
{
	AUTO(vector) slice_list waits = {0};
	size_t kept = 0;

	vector_for_each (slice, slices) {
		if (slice->state == STATE_BLOCKED)
			vector_push(&waits, *slice);
		else
			slices->items[kept++] = *slice;
	}
	slices->count = kept;
	wakeup_graph_blame(graph, &waits, step_limit, slices);
}

void wakeup_graph_critical_path(struct wakeup_graph *graph, uint32_t thread, uint64_t from_ns, uint64_t to_ns,
				slice_list *out)
{
	const struct thread *life = &graph->profile->threads.items[thread];

	graph->out = out;
	graph->is_critical_path = true;
	sample_pool_rewind(graph->pool);
	graph->waiter = thread;
	graph->factor = 1;
	graph->step_limit = SIZE_MAX;
	explain(graph,
		(struct stretch){thread, MAX(from_ns, life->start_ns), MIN(to_ns, life->end_ns), NULL, 0});
}
