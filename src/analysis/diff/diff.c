// Tells changes from noise, and causes from the waits that they lengthen in other threads.
#include "analysis/diff/diff.h"

#include <math.h>

#include "base/number.h"

// A change must pass this many standard deviations of sampling error. Chance does that for one path in
// 16,000.
#define DEVIATIONS 4.0
// A change below a hundredth of the run, or below ten samples at the default rate, is not worth a line.
#define LEAST_SHARE 0.01
#define LEAST_NS 10e6
// A sleep of one default sampling period always has its own stack, so it cannot be new by chance.
#define LEAST_NEW_SLEEP_NS 1e6
// A disk's times vary this many times more than running time does: with the default noise, they must double.
#define DEVICE_NOISE 4.0
// A sleep's length does not depend on the machine's speed: with the default noise, it must change by a tenth.
// Each also overshoots, by the kernel's default timer slack of 50 us and about as much again to wake up.
#define SLEEP_NOISE 0.4
#define SLEEP_OVERSHOOT_NS 100e3
// A ticker sleeps for all of a run but its start and its exit, which take up to a quarter of a brief one.
#define FILLING_SHARE 0.75
// A knock-on wait may be this many times as long as its cause, as each is measured with the default noise.
#define SLACK 1.25

// What the two runs have in all, against which each path is judged.
struct judge {
	struct diff *diff;
	double noise, least;
	double work[SIDE_COUNT];   // Time that was not spent waiting for a CPU or for other threads.
	double sleeps_gain;        // The change in the sleeps among that, except for new ones.
	double pacing[SIDE_COUNT]; // Time in the sleeps that fill both runs and set their length.
	double blocked_gain, stackless_gain; // In all blocked time, and in that which has no stack.
};

// Whether threads were in this wait for most of both runs, as a watchdog or a ticker is in its sleep.
static bool fills_both_runs(const struct diff *diff, const struct diff_leaf *leaf)
{
	for (enum diff_side side = 0; side < SIDE_COUNT; side++)
		if ((double)leaf->weight[side] <=
		    FILLING_SHARE * leaf->threads[side] * (double)diff_elapsed_ns(diff, side))
			return false;
	return true;
}

// Whether the wait's length depends on what other threads do. A ticker's sleep lasts until they have
// finished.
static bool waits_for_others(const struct diff *diff, const struct diff_leaf *leaf)
{
	if (leaf->state != STATE_BLOCKED || wait_kind_is_storage(leaf->wait_kind))
		return false;
	return leaf->wait_kind != WAIT_SLEEP ||
	       (diff->sides[SIDE_NEW]->profile->threads.count > 1 && fills_both_runs(diff, leaf));
}

static double size_of(const struct diff_leaf *amount)
{
	return fabs((double)change_delta(amount));
}

// How much of a wait's change may come from how it was recorded.
static double recording_error(const struct judge *judge, const struct diff_leaf *amount)
{
	const struct selection *old = judge->diff->sides[SIDE_OLD], *new = judge->diff->sides[SIDE_NEW];
	double sign = change_delta(amount) > 0 ? 1 : -1, queued = 0;

	// A wait may have got its stack in one run and not in the other. So a change in waits without a stack
	// counts only if all blocked time changed with it.
	if (judge->diff->tree.nodes.items[amount->node].is_label)
		return sign * judge->blocked_gain > size_of(amount) / 2 ? 0 : INFINITY;
	// Without wakers, the delay between a wake-up and getting a CPU may count as part of the wait.
	if (amount->weight[SIDE_OLD] && amount->weight[SIDE_NEW] &&
	    !(old->profile->info.has_wakers && new->profile->info.has_wakers))
		queued = (double)MAX(old->total.state_weight[STATE_RUNNABLE],
				     new->total.state_weight[STATE_RUNNABLE]);
	return fmax(0, -sign * judge->stackless_gain) + queued;
}

// The time that the noise is a share of: the path's own, in the run where it is smaller. But two kinds of
// running time depend on the machine, can change a hundredfold, and are held against all running time. One is
// time without a stack, as while a hypervisor held the CPU. The other is switching, which costs more when
// threads are on different CPUs.
static double noise_base(const struct diff *diff, const struct diff_leaf *amount)
{
	if (amount->state == STATE_RUNNING && (diff->tree.nodes.items[amount->node].is_label ||
					       fabs(amount->switching_gain) > size_of(amount) / 2))
		return (double)MIN(diff->sides[SIDE_OLD]->total.state_weight[STATE_RUNNING],
				   diff->sides[SIDE_NEW]->total.state_weight[STATE_RUNNING]);
	return (double)MIN(amount->weight[SIDE_OLD], amount->weight[SIDE_NEW]);
}

// How much the path's time may differ between two runs of one program.
static double usual_difference(const struct judge *judge, const struct diff_leaf *amount)
{
	double usual = judge->noise * noise_base(judge->diff, amount);
	uint64_t count = amount->count[SIDE_OLD];

	if (amount->state != STATE_BLOCKED)
		return usual;
	if (wait_kind_is_storage(amount->wait_kind))
		return usual * DEVICE_NOISE;
	// How often a poller sleeps does depend on the machine's speed, so the number must be the same.
	if (amount->wait_kind == WAIT_SLEEP && count && count == amount->count[SIDE_NEW])
		return fmin(usual, usual * SLEEP_NOISE + (double)count * SLEEP_OVERSHOOT_NS);
	return usual;
}

static bool stands_out(const struct judge *judge, const struct diff_leaf *amount)
{
	bool is_blocked = amount->state == STATE_BLOCKED,
	     is_sleep = is_blocked && amount->wait_kind == WAIT_SLEEP;
	double smaller = noise_base(judge->diff, amount);
	// A program sleeps because it was told to, so even a short sleep in a new place is no accident.
	double least = is_sleep && judge->diff->sides[SIDE_NEW]->counter == WALL_TIME
			       ? (smaller ? LEAST_NS : LEAST_NEW_SLEEP_NS)
			       : judge->least;

	if (is_blocked)
		least += recording_error(judge, amount);
	return size_of(amount) >= least &&
	       size_of(amount) > usual_difference(judge, amount) + DEVIATIONS * sqrt(amount->variance);
}

static void add_amount(struct diff_leaf *sum, const struct diff_leaf *part)
{
	for (enum diff_side side = 0; side < SIDE_COUNT; side++) {
		sum->weight[side] += part->weight[side];
		sum->count[side] += part->count[side];
		sum->threads[side] = MAX(sum->threads[side], part->threads[side]);
		sum->longest_ns[side] = MAX(sum->longest_ns[side], part->longest_ns[side]);
	}
	sum->idle_weight += part->idle_weight;
	sum->switching_gain += part->switching_gain;
	sum->variance += part->variance;
}

// `named_at` is that of struct diff_leaf for each node, and so far set only where a change stands out.
static void assign_leaves(struct diff_tree *tree, uint8_t state, uint8_t wait_kind, uint32_t *named_at)
{
	for (size_t node = 1; node < tree->nodes.count; node++)
		if (!named_at[node] && !tree->nodes.items[node].is_label)
			named_at[node] = named_at[tree->nodes.items[node].caller];
	vector_for_each (leaf, &tree->leaves)
		if (leaf->state == state && leaf->wait_kind == wait_kind)
			leaf->named_at = named_at[leaf->node];
}

// Goes from the leaves to the root. A node whose change does not stand out adds its time to its caller's, so
// each change is named at the deepest function where it does. Kernel frames are never named.
static void find_changes(const struct judge *judge, uint8_t state, uint8_t wait_kind)
{
	struct diff *diff = judge->diff;
	const struct diff_node *nodes = diff->tree.nodes.items;
	AUTO_FREE struct diff_leaf *rest = allocate(diff->tree.nodes.count, sizeof(*rest));
	AUTO_FREE uint32_t *named_at = allocate(diff->tree.nodes.count, sizeof(*named_at));

	vector_for_each (leaf, &diff->tree.leaves)
		if (leaf->state == state && leaf->wait_kind == wait_kind)
			add_amount(&rest[leaf->node], leaf);
	for (size_t node = diff->tree.nodes.count; node-- > 0;) {
		struct diff_leaf amount = rest[node];

		if (!amount.weight[SIDE_OLD] && !amount.weight[SIDE_NEW])
			continue;
		amount.node = node;
		amount.state = state;
		amount.wait_kind = wait_kind;
		if (!nodes[node].is_kernel && stands_out(judge, &amount)) {
			named_at[node] = amount.named_at = node + 1;
			vector_push(&diff->changes,
				    (struct change){.amount = amount,
						    .is_cause = !waits_for_others(diff, &amount)});
		} else if (node && !nodes[node].is_label) {
			add_amount(&rest[nodes[node].caller], &amount);
		}
	}
	assign_leaves(&diff->tree, state, wait_kind, named_at);
}

// The sum of how much longer threads queued for CPUs, or with `sign` -1 shorter. The two runs' threads are
// matched in the order of their starts.
static double queueing_change(const struct diff *diff, int sign)
{
	const struct selection *more = diff->sides[sign > 0], *less = diff->sides[sign < 0];
	double sum = 0;

	for (size_t i = 0; i < more->profile->threads.count; i++)
		sum += (double)saturating_sub(
			more->threads[i].state_weight[STATE_RUNNABLE],
			i < less->profile->threads.count ? less->threads[i].state_weight[STATE_RUNNABLE] : 0);
	return sum;
}

static bool goes_with(const struct change *change, int sign)
{
	return change_delta(&change->amount) * (double)sign > 0;
}

static double size_for_each_thread(const struct diff_leaf *amount)
{
	return size_of(amount) / MAX(amount->threads[SIDE_OLD], amount->threads[SIDE_NEW]);
}

// What could have made waits for other threads longer, or with `sign` -1 shorter.
struct explanation {
	int sign;
	double causes, work, queueing; // Changes in that direction.
	// The share of all the waits' change that was only traded for queueing: a thread that gets a CPU
	// sooner blocks sooner.
	double traded_share;
	double waits; // The longest wait that the rest explain. It delays the threads that wait for its
		      // thread.
};

static bool explains(const struct explanation *by, const struct change *change)
{
	return (1 - by->traded_share) * size_for_each_thread(&change->amount) <=
	       SLACK * (fmax(by->causes, by->work) + by->queueing + by->waits) + (by->causes ? LEAST_NS : 0);
}

// How much longer a single sleep became, if that is most of the change. It is 0 for a ticker or a poller,
// which only sleeps more often.
static double lengthening(const struct diff_leaf *amount, int sign)
{
	double change_ns = (double)saturating_sub(amount->longest_ns[sign > 0], amount->longest_ns[sign < 0]);

	return change_ns > size_for_each_thread(amount) / 2 ? change_ns : 0;
}

// Whether sleep `a` is likelier than `b` to set the run's length: it lengthened more, or else it is an
// earlier thread's, whose nodes have lower numbers.
static bool leads(const struct diff_leaf *a, const struct diff_leaf *b, int sign)
{
	return (COMPARE(lengthening(a, sign), lengthening(b, sign)) ?: COMPARE(b->node, a->node)) > 0;
}

// Of the unexplained sleeps that fill both runs, the one that the others most likely follow, or NULL.
static struct change *find_pacing_sleep(struct diff *diff, const struct explanation *by)
{
	struct change *best = NULL;

	vector_for_each (change, &diff->changes) {
		const struct diff_leaf *amount = &change->amount;

		if (change->is_cause || amount->wait_kind != WAIT_SLEEP || !goes_with(change, by->sign) ||
		    explains(by, change))
			continue;
		if (!best || leads(amount, &best->amount, by->sign))
			best = change;
	}
	return best;
}

static double traded_share(const struct diff *diff, int sign)
{
	uint64_t less_queueing = saturating_sub(diff->sides[sign < 0]->total.state_weight[STATE_RUNNABLE],
						diff->sides[sign > 0]->total.state_weight[STATE_RUNNABLE]);
	double more_waiting = 0;

	vector_for_each (change, &diff->changes)
		if (!change->is_cause && goes_with(change, sign))
			more_waiting += size_of(&change->amount);
	return fmin(1, SLACK * (double)less_queueing / fmax(more_waiting, 1));
}

// The largest change, for each thread, among the waits that noise alone explains.
static double longest_explained_wait(const struct diff *diff, const struct explanation *by)
{
	double longest = 0;

	vector_for_each (change, &diff->changes)
		if (!by->causes && !change->is_cause && goes_with(change, by->sign) && explains(by, change))
			longest = fmax(longest, size_for_each_thread(&change->amount));
	return longest;
}

// Marks a wait for other threads as a knock-on effect if a notable change explains it, and drops it if noise
// in work and queueing does.
static void explain_waits(struct judge *judge, int sign)
{
	struct diff *diff = judge->diff;
	struct explanation by = {.sign = sign,
				 .work = fmax(0, sign * (judge->work[SIDE_NEW] - judge->work[SIDE_OLD])),
				 .queueing = queueing_change(diff, sign),
				 .traded_share = traded_share(diff, sign)};
	size_t kept = 0;

	vector_for_each (change, &diff->changes)
		if (change->is_cause && goes_with(change, sign))
			by.causes += size_of(&change->amount);
	for (struct change *pacing; (pacing = find_pacing_sleep(diff, &by));) {
		pacing->is_cause = true;
		by.causes += size_for_each_thread(&pacing->amount);
		for (enum diff_side side = 0; side < SIDE_COUNT; side++)
			judge->pacing[side] += (double)pacing->amount.weight[side];
	}
	by.waits = longest_explained_wait(diff, &by);
	vector_for_each (change, &diff->changes) {
		if (!change->is_cause && goes_with(change, sign)) {
			change->knock_on = explains(&by, change);
			if (change->knock_on && !by.causes)
				continue;
		}
		diff->changes.items[kept++] = *change;
	}
	diff->changes.count = kept;
}

static int compare_changes(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	return COMPARE(a->knock_on, b->knock_on) ?: COMPARE(size_of(&b->amount), size_of(&a->amount)) ?: COMPARE(a->amount.node, b->amount.node);
}

static void add_work(struct judge *judge, const struct diff_leaf *amount)
{
	if (amount->state != STATE_RUNNING &&
	    (amount->state != STATE_BLOCKED || waits_for_others(judge->diff, amount)))
		return;
	for (enum diff_side side = 0; side < SIDE_COUNT; side++)
		judge->work[side] += (double)amount->weight[side];
	if (amount->wait_kind == WAIT_SLEEP && amount->weight[SIDE_OLD])
		judge->sleeps_gain += (double)change_delta(amount);
}

// A sleep is work unless it fills both runs. That is decided without its kernel frames, which may differ.
static void add_up_work(struct judge *judge)
{
	const struct diff_tree *tree = &judge->diff->tree;
	AUTO_FREE struct diff_leaf *sleeps = allocate(tree->nodes.count, sizeof(*sleeps));

	vector_for_each (leaf, &tree->leaves) {
		uint32_t node = leaf->node;

		if (leaf->wait_kind != WAIT_SLEEP) {
			add_work(judge, leaf);
			continue;
		}
		while (tree->nodes.items[node].is_kernel)
			node = tree->nodes.items[node].caller;
		sleeps[node].state = STATE_BLOCKED;
		sleeps[node].wait_kind = WAIT_SLEEP;
		add_amount(&sleeps[node], leaf);
	}
	for (size_t node = 0; node < tree->nodes.count; node++)
		add_work(judge, &sleeps[node]);
}

// Whether the selection is all of every thread's wall time.
static bool is_whole_run(const struct selection *selection)
{
	return selection->counter == WALL_TIME && selection->query->view == VIEW_WALL &&
	       !query_is_filtered(selection->query);
}

// The run's elapsed time, less the longest that any thread queued for a CPU: about what it would have taken
// on an idle machine. If its threads did more work than that in parallel, it is their work.
static double run_length(const struct judge *judge, enum diff_side side)
{
	const struct selection *selection = judge->diff->sides[side];
	uint64_t queued_ns = 0;

	if (selection->counter != WALL_TIME)
		return (double)selection->total.weight;
	for (size_t i = 0; is_whole_run(selection) && i < selection->profile->threads.count; i++)
		queued_ns = MAX(queued_ns, selection->threads[i].state_weight[STATE_RUNNABLE]);
	return fmax((double)saturating_sub(diff_elapsed_ns(judge->diff, side), queued_ns),
		    judge->work[side] + judge->pacing[side]);
}

// How much longer the new run took. Where only part of the time is compared, how much that part grew.
static double duration_change(const struct diff *diff)
{
	const struct selection *old = diff->sides[SIDE_OLD], *new = diff->sides[SIDE_NEW];

	if (is_whole_run(new))
		return (double)diff_elapsed_ns(diff, SIDE_NEW) - (double)diff_elapsed_ns(diff, SIDE_OLD);
	return (double)new->total.weight - (double)old->total.weight;
}

// The changes' gains less their losses, bounded by what the runs' totals show. Time also moves between paths
// without costing anything, and then a gain may stand out while the matching loss is spread too thinly to.
static double growth(const struct judge *judge)
{
	const struct diff *diff = judge->diff;
	double longer = duration_change(diff), work = judge->work[SIDE_NEW] - judge->work[SIDE_OLD];
	double causes = 0, waits = 0;

	vector_for_each (change, &diff->changes)
		if (!change->knock_on)
			*(change->is_cause ? &causes : &waits) += (double)change_delta(&change->amount);
	// Many threads wait at once, and their waits cost only the time by which they delay the run's end.
	waits = waits > 0 ? fmin(waits, fmax(0, longer - fmax(0, work)))
			  : fmax(waits, fmin(0, longer - fmin(0, work)));
	// A thread that is preempted on its way to sleep spends part of its sleep queueing, so a calmer
	// machine shows more sleep. That costs nothing unless the run got longer.
	if (longer <= 0)
		return fmin(causes + waits, fmax(0, work - judge->sleeps_gain));
	return fmin(causes + waits, fmax(longer, work + judge->pacing[SIDE_NEW] - judge->pacing[SIDE_OLD]));
}

struct diff *diff_new(const struct selection *old, const struct selection *new, double noise_percent)
{
	struct diff *diff = NEW(struct diff);
	struct judge judge = {.diff = diff, .noise = noise_percent / 100};

	diff->sides[SIDE_OLD] = old;
	diff->sides[SIDE_NEW] = new;
	for (enum diff_side side = 0; side < SIDE_COUNT; side++)
		diff_tree_add(&diff->tree, side, diff->sides[side]);
	add_up_work(&judge);
	vector_for_each (leaf, &diff->tree.leaves) {
		double gain = leaf->state == STATE_BLOCKED ? (double)change_delta(leaf) : 0;

		judge.blocked_gain += gain;
		judge.stackless_gain += diff->tree.nodes.items[leaf->node].is_label ? gain : 0;
	}
	judge.least = fmax(LEAST_SHARE * fmax(run_length(&judge, SIDE_OLD), run_length(&judge, SIDE_NEW)),
			   new->in_ns ? LEAST_NS : 1);
	find_changes(&judge, STATE_RUNNING, WAIT_OTHER);
	for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++)
		find_changes(&judge, STATE_BLOCKED, kind);
	// Queueing for a CPU tells of the machine's load, so it is compared only when asked for.
	if (new->query->states & 1U << STATE_RUNNABLE)
		find_changes(&judge, STATE_RUNNABLE, WAIT_OTHER);
	explain_waits(&judge, 1);
	explain_waits(&judge, -1);
	vector_sort(&diff->changes, compare_changes);

	double percent = 100 / fmax(run_length(&judge, SIDE_OLD), 1);
	diff->growth_percent = growth(&judge) * percent;
	diff->work_growth_percent = (judge.work[SIDE_NEW] - judge.work[SIDE_OLD]) * percent;
	return diff;
}

void diff_free(struct diff *diff)
{
	if (!diff)
		return;
	diff_tree_free(&diff->tree);
	vector_free(&diff->changes);
	free(diff);
}
