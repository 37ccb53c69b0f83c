// Tells changes from noise, and causes from their knock-on effects.
#include "analysis/diff.h"

#include <math.h>

#include "base/number.h"

#define DEVIATIONS 4.0   // Of sampling error, which a change must pass.
#define LEAST_SHARE 0.01 // Of the run.
#define LEAST_NS 10e6
#define LEAST_NEW_SLEEP_NS 1e6
#define DEVICE_NOISE 4.0 // Disks and other processes vary this many times more than running does.
#define MOST 0.75        // Of a run.
#define SLACK 1.25       // A knock-on wait may be this much longer than its cause.

struct judge {
	struct diff *diff;
	double noise, least;
	double work[SIDE_COUNT];   // Time that was not spent waiting for a CPU or for other threads.
	double pacing[SIDE_COUNT]; // In sleeps that fill both runs, and turned out to be causes.
	double blocked_gain, stackless_gain; // In all blocked time, and in that which has no stack.
};

// As a watchdog's or a ticker's does, which lasts as long as the program.
static bool fills_both_runs(const struct diff *diff, const struct diff_leaf *leaf)
{
	for (enum diff_side side = 0; side < SIDE_COUNT; side++)
		if ((double)leaf->weight[side] <=
		    MOST * leaf->threads[side] * (double)diff_elapsed_ns(diff, side))
			return false;
	return true;
}

// The time of such waits depends on what other threads do.
static bool waits_for_others(const struct diff *diff, const struct diff_leaf *leaf)
{
	if (leaf->state != STATE_BLOCKED || leaf->wait_kind == WAIT_DISK ||
	    leaf->wait_kind == WAIT_PAGE_FAULT)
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

	// A wait may have got its stack in one run and not in the other.
	if (judge->diff->tree.nodes.items[amount->node].is_label)
		return sign * judge->blocked_gain > size_of(amount) / 2 ? 0 : INFINITY;
	// Without wakers, the delay between a wake-up and getting a CPU may count as part of the wait.
	if (amount->weight[SIDE_OLD] && amount->weight[SIDE_NEW] &&
	    !(old->profile->info.has_wakers && new->profile->info.has_wakers))
		queued = (double)MAX(old->total.state_weight[STATE_RUNNABLE],
				     new->total.state_weight[STATE_RUNNABLE]);
	return fmax(0, -sign * judge->stackless_gain) + queued;
}

// Running time without a stack is what no sample stood for, as while a hypervisor held the CPU. So it varies
// with all running time, and not with its own.
static double noise_base(const struct diff *diff, const struct diff_leaf *amount)
{
	if (amount->state == STATE_RUNNING && diff->tree.nodes.items[amount->node].is_label)
		return (double)MIN(diff->sides[SIDE_OLD]->total.state_weight[STATE_RUNNING],
				   diff->sides[SIDE_NEW]->total.state_weight[STATE_RUNNING]);
	return (double)MIN(amount->weight[SIDE_OLD], amount->weight[SIDE_NEW]);
}

static bool stands_out(const struct judge *judge, const struct diff_leaf *amount)
{
	bool is_blocked = amount->state == STATE_BLOCKED,
	     is_sleep = is_blocked && amount->wait_kind == WAIT_SLEEP;
	double smaller = noise_base(judge->diff, amount);
	double noise = judge->noise *
		       (is_blocked && !is_sleep && !waits_for_others(judge->diff, amount) ? DEVICE_NOISE : 1);
	// A program sleeps because it was told to, so even a short sleep in a new place is no accident.
	double least = is_sleep && judge->diff->sides[SIDE_NEW]->counter == WALL_TIME
			       ? (smaller ? LEAST_NS : LEAST_NEW_SLEEP_NS)
			       : judge->least;

	if (is_blocked)
		least += recording_error(judge, amount);
	return size_of(amount) >= least &&
	       size_of(amount) > noise * smaller + DEVIATIONS * sqrt(amount->variance);
}

static void add_amount(struct diff_leaf *sum, const struct diff_leaf *part)
{
	for (enum diff_side side = 0; side < SIDE_COUNT; side++) {
		sum->weight[side] += part->weight[side];
		sum->threads[side] = MAX(sum->threads[side], part->threads[side]);
		sum->longest_ns[side] = MAX(sum->longest_ns[side], part->longest_ns[side]);
	}
	sum->variance += part->variance;
}

// From the leaves up, a node takes over what its callees did not report, so a change is named as deep as it
// can be told from noise. The kernel's frames go to the program's call into it.
static void find_changes(const struct judge *judge, uint8_t state, uint8_t wait_kind)
{
	struct diff *diff = judge->diff;
	const struct diff_node *nodes = diff->tree.nodes.items;
	AUTO_FREE struct diff_leaf *rest = allocate(diff->tree.nodes.count, sizeof(*rest));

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
		if (!nodes[node].is_kernel && stands_out(judge, &amount))
			vector_push(&diff->changes,
				    (struct change){.amount = amount,
						    .is_cause = !waits_for_others(diff, &amount)});
		else if (node && !nodes[node].is_label)
			add_amount(&rest[nodes[node].caller], &amount);
	}
}

// How much longer (or with `sign` -1, shorter) threads queued for CPUs. They are matched in order of birth.
static double queueing_change(const struct diff *diff, int sign)
{
	const struct selection *more = diff->sides[sign > 0], *less = diff->sides[sign < 0];
	double sum = 0;

	for (size_t i = 0; i < more->profile->threads.count; i++)
		sum += (double)excess(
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
	double causes, work, queueing;
};

static bool explains(const struct explanation *by, const struct change *change)
{
	return size_for_each_thread(&change->amount) <=
	       SLACK * (fmax(by->causes, by->work) + by->queueing) + (by->causes ? LEAST_NS : 0);
}

// How much longer a single sleep became. A ticker or poller only sleeps more often.
static double lengthening(const struct diff_leaf *amount, int sign)
{
	double change_ns = (double)excess(amount->longest_ns[sign > 0], amount->longest_ns[sign < 0]);

	return change_ns > size_for_each_thread(amount) / 2 ? change_ns : 0;
}

// Earlier threads have lower nodes.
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

// Drops the waits for other threads that noise in those threads explains, and marks those that changes do.
static void explain_waits(struct judge *judge, int sign)
{
	struct diff *diff = judge->diff;
	struct explanation by = {.sign = sign,
				 .work = fmax(0, sign * (judge->work[SIDE_NEW] - judge->work[SIDE_OLD])),
				 .queueing = queueing_change(diff, sign)};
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
	if (amount->state == STATE_RUNNING ||
	    (amount->state == STATE_BLOCKED && !waits_for_others(judge->diff, amount)))
		for (enum diff_side side = 0; side < SIDE_COUNT; side++)
			judge->work[side] += (double)amount->weight[side];
}

// Whether a sleep is work depends on both runs. As in a change, its kernel frames go to the program's call.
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

// A run's length: its elapsed time, or its threads' work where they did more than that in parallel.
static double run_length(const struct judge *judge, enum diff_side side)
{
	const struct selection *selection = judge->diff->sides[side];

	if (selection->counter != WALL_TIME)
		return (double)selection->total.weight;
	return fmax((double)diff_elapsed_ns(judge->diff, side), judge->work[side] + judge->pacing[side]);
}

struct diff *diff_new(const struct selection *old, const struct selection *new, double noise_percent)
{
	struct diff *diff = NEW(struct diff);
	struct judge judge = {.diff = diff, .noise = noise_percent / 100};
	double growth = 0;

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
	vector_for_each (change, &diff->changes)
		growth += change->knock_on ? 0 : (double)change_delta(&change->amount);
	diff->growth_percent = 100 * growth / fmax(run_length(&judge, SIDE_OLD), 1);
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
