// Chooses the rows that are worth a finding, and words each.
#include "analysis/summary/findings.h"

#include "base/number.h"

// The shares are of the time that is not idle.
enum {
	// A service's rare stall matters more than its share says, so the first wait needs less.
	FIRST_WAIT_PERCENT = 3,
	WAITS_NAMED = 3,
	PLACE_PERCENT = 5,
	NEARLY_ALL_PERCENT = 90,
	TARGETS_NAMED = 2,
};

struct short_text share_of_time(const struct overview *overview, uint64_t weight)
{
	return format_share(weight, overview->active_weight);
}

static const char *futex_phrase(const struct profile_row *wait)
{
	uint64_t half = wait->tally.weight / 2;

	if (wait->on_mutex > half)
		return "waiting for a lock";
	if (wait->timed_out > half)
		return "waiting for a timeout";
	return wait->woken_by_threads > half ? "waiting for another thread"
					     : "waiting for a lock or condition";
}

static const char *wait_phrase(const struct overview *overview, const struct profile_row *wait)
{
	if (wait->contended > wait->tally.weight / 2 && !wait_kind_is_runtimes(wait->wait_kind))
		return "contending for a lock or shared resource";
	if (wait->wait_kind == WAIT_LOCK)
		return futex_phrase(wait);
	if (wait->wait_kind == WAIT_POLL && wait->timed_out > wait->tally.weight / 2)
		return "waiting for a timeout";
	if (wait->wait_kind == WAIT_OTHER &&
	    overview->selection->paths->functions.items[wait->function].kind == FUNCTION_LABEL)
		return "in waits that have no stack";
	return wait_kind_phrase(wait->wait_kind);
}

static char *target_text(const struct overview *overview, const struct wait_target *target)
{
	const struct catalog *catalog = overview->selection->profile->catalog;
	AUTO_FREE char *phrase =
		target->kind == FOR_CPU_QUOTA
			? format_string("a CPU while throttled by the quota of the cgroup %s",
					catalog_text(catalog, target->name))
			: target_phrase(catalog, target);

	return text_safe(phrase, NULL);
}

static char *process_text(const struct overview *overview, string_id process)
{
	const char *name = catalog_text(overview->selection->profile->catalog, process);

	return text_safe(*name ? name : "another process", NULL);
}

// "behind gzip"
static char *queue_cause_text(const struct overview *overview, const struct wait_target *target)
{
	AUTO_FREE char *safe = process_text(overview, target->name);

	if (target->kind == FOR_CPU_WAKE_UP)
		return copy_string("while an idle one woke up");
	return format_string(
		"%s %s", target->kind == FOR_CPU_QUOTA ? "throttled by the quota of the cgroup" : "behind",
		safe);
}

// A file lock has a target for each of its holders.
static bool are_one_lock(const struct wait_target *a, const struct wait_target *b)
{
	return a->kind == FOR_FILE_LOCK && b->kind == FOR_FILE_LOCK && a->name == b->name;
}

// "the lock on /run/job, held by cron (60%) and backup (30%)", or NULL if the waits were not nearly all for
// one file lock.
static char *shared_lock_text(const struct overview *overview, const struct profile_row *wait)
{
	const struct wait_target *lock = &wait->targets.items[0].target;
	AUTO_FREE char *holders = NULL;
	uint64_t weight = 0;
	size_t named = 0;

	vector_for_each (total, &wait->targets) {
		if (!are_one_lock(lock, &total->target))
			continue;
		weight += total->weight;
		if (named == TARGETS_NAMED)
			continue;

		AUTO_FREE char *holder = process_text(overview, total->target.holder);
		append_format(&holders, "%s%s (%s)", named++ ? " and " : "", holder,
			      share_of_time(overview, total->weight).text);
	}
	if (!holders || !reaches(weight, wait->tally.weight, NEARLY_ALL_PERCENT))
		return NULL;

	AUTO_FREE char *path =
		text_safe(catalog_text(overview->selection->profile->catalog, lock->name), NULL);
	return format_string("the lock on %s, held by %s", path, holders);
}

// What nearly all of a row's waits were for, or NULL. A file says less than the kind of wait does.
static char *sole_target_text(const struct overview *overview, const struct profile_row *wait)
{
	const struct target_total *first = wait->targets.items;

	if (!wait->targets.count || first->target.kind == FOR_FILE)
		return NULL;
	return reaches(first->weight, wait->tally.weight, NEARLY_ALL_PERCENT)
		       ? target_text(overview, &first->target)
		       : shared_lock_text(overview, wait);
}

// ", for /data/a (60%) and /data/b (9%)"
static void append_targets(char **text, const struct overview *overview, const struct profile_row *wait)
{
	for (size_t i = 0; i < MIN(wait->targets.count, TARGETS_NAMED); i++) {
		const struct target_total *total = &wait->targets.items[i];
		bool is_queue = is_for_cpu(total->target.kind);
		bool is_same_lock = i && are_one_lock(&total[-1].target, &total->target);
		AUTO_FREE char *name = is_queue       ? queue_cause_text(overview, &total->target)
				       : is_same_lock ? process_text(overview, total->target.holder)
						      : target_text(overview, &total->target);

		if (!reaches(total->weight, wait->tally.weight, i ? PLACE_PERCENT : FINDING_PERCENT))
			break;
		append_format(text, "%s %s", i ? " and" : is_queue ? "," : ", for", name);
		if (!reaches(total->weight, wait->tally.weight, 99))
			append_format(text, " (%s)", share_of_time(overview, total->weight).text);
	}
}

struct place place_of_row(const struct overview *overview, const struct profile_row *row)
{
	// For other waits the phrase says as much as the call's name would.
	bool names_leaf = wait_kind_is_storage(row->wait_kind) || row->wait_kind == WAIT_OTHER ||
			  (row->wait_kind == WAIT_PIPE_OR_SOCKET && !row->targets.count);

	return place_among(overview->selection, &overview->rows, row->branches, row->branch_count,
			   names_leaf);
}

static struct finding wait_finding(const struct overview *overview, const struct profile_row *wait)
{
	struct finding finding = {.weight = wait->tally.weight,
				  .state = wait->wait_kind == WAIT_CPU_QUEUE ? STATE_RUNNABLE : STATE_BLOCKED,
				  .wait_kind = wait->wait_kind};
	struct place place = place_of_row(overview, wait);
	AUTO_FREE char *place_text = place.text;
	AUTO_FREE char *target = sole_target_text(overview, wait);

	append_format(&finding.text, "%s%s", target ? "waiting for " : "",
		      target ?: wait_phrase(overview, wait));
	// A thread is stopped, or kept from a CPU, wherever it happens to be.
	if (place.weight > finding.weight / 2 && !wait_kind_is_imposed(wait->wait_kind)) {
		finding.call_site = place.call_site;
		append_format(&finding.text, "%s %s", target && strchr(target, ',') ? "," : "", place_text);
	}
	if (!target)
		append_targets(&finding.text, overview, wait);
	return finding;
}

static struct finding running_finding(const struct overview *overview)
{
	struct finding finding = {.weight = overview->rows.class_weight[ROW_RUNNING], .state = STATE_RUNNING};
	AUTO(vector) VECTOR(struct branch) branches = {0};

	vector_for_each (row, &overview->rows.all)
		if (row->class == ROW_RUNNING)
			vector_append(&branches, row->branches, row->branch_count);

	struct place place =
		place_among(overview->selection, &overview->rows, branches.items, branches.count, true);
	AUTO_FREE char *place_text = place.text;
	if (!place.call_site || !reaches(place.weight, finding.weight, 2 * PLACE_PERCENT)) {
		append_format(&finding.text, "running");
		return finding;
	}
	finding.call_site = place.call_site;
	if (reaches(place.weight, finding.weight, 100 - PLACE_PERCENT)) {
		finding.weight = place.weight;
		append_format(&finding.text, "running %s", place_text);
	} else {
		append_format(&finding.text, "running (%s %s)", share_of_time(overview, place.weight).text,
			      place_text);
	}
	return finding;
}

// For waits that are spread so thinly that no call site is worth a finding, though their kind is.
static void add_scattered_waits(struct verdict *verdict, const struct overview *overview)
{
	uint64_t weights[WAIT_KIND_COUNT] = {0};
	const struct profile_row *heaviest[WAIT_KIND_COUNT] = {NULL};

	vector_for_each (row, &overview->rows.all) {
		if (row->class != ROW_WAIT)
			continue;
		weights[row->wait_kind] += row->tally.weight;
		heaviest[row->wait_kind] = heaviest[row->wait_kind] ?: row;
	}
	vector_for_each (finding, &verdict->findings)
		weights[finding->wait_kind] -= finding->state == STATE_RUNNING ? 0 : finding->weight;
	for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++) {
		struct finding finding = {.weight = weights[kind], .state = STATE_BLOCKED, .wait_kind = kind};

		if (!heaviest[kind] || !weights[kind] ||
		    !reaches(weights[kind], overview->active_weight, 2 * FINDING_PERCENT))
			continue;
		append_format(&finding.text, "%s in many other places",
			      wait_phrase(overview, heaviest[kind]));
		vector_push(&verdict->findings, finding);
	}
}

static int compare_findings(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	return COMPARE(b->weight, a->weight) ?: COMPARE(a->state, b->state) ?: strcmp(a->text, b->text);
}

void find_findings(struct verdict *verdict, const struct overview *overview)
{
	uint64_t whole = overview->active_weight, running = overview->rows.class_weight[ROW_RUNNING];
	uint64_t queued = overview->selection->total.state_weight[STATE_RUNNABLE];
	size_t waits = 0;

	vector_for_each (row, &overview->rows.all) {
		bool is_queue = row->wait_kind == WAIT_CPU_QUEUE;

		if (row->class != ROW_WAIT || (!is_queue && waits == WAITS_NAMED) ||
		    !reaches(row->tally.weight, whole,
			     waits || is_queue ? FINDING_PERCENT : FIRST_WAIT_PERCENT))
			continue;
		vector_push(&verdict->findings, wait_finding(overview, row));
		waits += !is_queue;
	}
	add_scattered_waits(verdict, overview);
	// Running time matters beyond its share where threads queue for CPUs, or where it fills half of one.
	if (running && (!verdict->findings.count || reaches(running, whole, FINDING_PERCENT) ||
			(running + queued > whole / 2) ||
			running > (overview->selection->to_ns - overview->selection->from_ns) / 2))
		vector_push(&verdict->findings, running_finding(overview));
	vector_sort(&verdict->findings, compare_findings);
}
