// Chooses what is worth saying about an overview, and words it.
#include "analysis/summary/verdict.h"

#include "analysis/summary/blame_verdict.h"
#include "analysis/summary/busy_pool.h"
#include "analysis/summary/overview.h"
#include "analysis/summary/place_text.h"
#include "analysis/summary/runtime_stalls.h"
#include "analysis/summary/task_verdict.h"
#include "base/number.h"
#include "base/text.h"

// A reader takes in three or four findings. These shares, of the time that is not idle, keep it to that.
enum {
	FINDING_PERCENT = 15,
	// A service's rare stall matters more than its share says, so the first wait needs less.
	FIRST_WAIT_PERCENT = 3,
	WAITS_NAMED = 3,
	PLACE_PERCENT = 5,
	NEARLY_ALL_PERCENT = 90,
	TARGETS_NAMED = 2,
};

static struct short_text share_of_time(const struct overview *overview, uint64_t weight)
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

static struct place place_of_row(const struct overview *overview, const struct profile_row *row)
{
	// For other waits the phrase says as much as the call's name would.
	bool names_leaf = wait_kind_is_storage(row->wait_kind) || row->wait_kind == WAIT_OTHER ||
			  (row->wait_kind == WAIT_PIPE_OR_SOCKET && !row->targets.count);

	return place_of_branches(overview->selection, row->branches, row->branch_count, names_leaf);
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

	struct place place = place_of_branches(overview->selection, branches.items, branches.count, true);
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

		if (!weights[kind] || !reaches(weights[kind], overview->active_weight, 2 * FINDING_PERCENT))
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

static void find_findings(struct verdict *verdict, const struct overview *overview)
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

static void say_trigger(struct verdict *verdict, const struct overview *overview)
{
	const struct profile *profile = overview->selection->profile;

	if (profile->info.trigger)
		vector_push(&verdict->sentences,
			    text_safe(catalog_text(profile->catalog, profile->info.trigger), NULL));
}

static void say_children_left_out(struct verdict *verdict, const struct overview *overview)
{
	uint32_t count = overview->selection->profile->info.children_left_out;

	if (count)
		vector_push(&verdict->sentences,
			    format_string("%s child process%s left out, and the work may be there: record "
					  "with --children.",
					  format_count(count).text, count == 1 ? " was" : "es were"));
}

static void say_requests(struct verdict *verdict, const struct overview *overview)
{
	if (overview->parked_cause)
		vector_push(&verdict->sentences,
			    format_string("These requests were mostly %s, on no thread. The threads' time "
					  "below is what those did meanwhile.",
					  overview->parked_cause));
	vector_for_each (latency, &overview->latency.explained) {
		const struct slow_tier *tier = &latency->tiers[0];
		const struct explained_cause *cause = tier->causes.items;
		char *sentence = request_group_text(overview->selection->profile->catalog, latency->group);

		if (latency->group->is_pipelined) {
			append_format(&sentence,
				      ". They are pipelined, so these are not single requests' times");
		} else if (tier->causes.count) {
			append_format(&sentence, ". The slowest");
			if (tier->count > 1)
				append_format(&sentence, " %s each", format_count(tier->count).text);
			append_format(&sentence, " spent %s more %s",
				      format_duration(cause->own.time.extra_ns).text, cause->own.text);
			if (cause->behind.text)
				append_format(&sentence, ", %s", cause->behind.text);
			if (tier->shares_thread)
				append_format(&sentence,
					      ", though some of that may have been for other requests on "
					      "the same thread");
		}
		append_format(&sentence, ". See dwell latency.");
		vector_push(&verdict->sentences, sentence);
	}
}

// Where less than a tenth of one thread's time is not idle, shares of that little would mislead on their own.
static bool is_mostly_idle(const struct overview *overview)
{
	uint64_t length_ns = overview->selection->to_ns - overview->selection->from_ns;

	return overview->active_weight < MIN(length_ns, overview->selection->total.weight) / 10;
}

// `whose` tells the threads' time from that of tasks, where a sentence on those has come first.
static void say_findings(struct verdict *verdict, const struct overview *overview, const char *whose)
{
	const struct profile_row *idle = overview->rows.all.items;
	char *sentence = NULL;

	if (is_mostly_idle(overview) && idle->class == ROW_IDLE) {
		// Where tasks do the waiting, the place of an idle thread is only their scheduler.
		AUTO_FREE char *place = overview->tasks ? copy_string("") : place_of_row(overview, idle).text;

		append_format(
			&sentence, "%s of the time was idle, waiting for work%s%s",
			format_share(overview->rows.class_weight[ROW_IDLE], overview->selection->total.weight)
				.text,
			*place ? ", most of all " : "", place);
	}
	vector_for_each (finding, &verdict->findings) {
		struct short_text share = share_of_time(overview, finding->weight);

		if (finding != verdict->findings.items)
			append_format(&sentence, "; %s %s", share.text, finding->text);
		else if (sentence)
			append_format(&sentence, ". Of the other %s, %s was spent %s",
				      format_duration(overview->active_weight).text, share.text,
				      finding->text);
		else
			append_format(&sentence, "%s of the %stime was spent %s", share.text, whose,
				      finding->text);
	}
	if (!sentence)
		return;
	append_format(&sentence, ".");
	vector_push(&verdict->sentences, sentence);
}

// Of the heaviest wait that has a finding and that other threads ended.
static const struct blame_summary *leading_cause(const struct overview *overview)
{
	vector_for_each (cause, &overview->causes.all)
		if (cause->row && cause->blockers.count &&
		    (!wait_kind_is_imposed(cause->row->wait_kind) ||
		     wait_kind_is_runtimes(cause->row->wait_kind)) &&
		    reaches(cause->row->tally.weight, overview->active_weight, FINDING_PERCENT))
			return cause;
	return NULL;
}

// As in a build, where one file may take most of the compilers' time.
static void say_busiest_process(struct verdict *verdict, const struct overview *overview)
{
	const struct thread_groups *groups = &overview->thread_groups;
	const struct thread_group *busiest = groups->processes.items;
	uint64_t running = overview->rows.class_weight[ROW_RUNNING];

	if (groups->process_count < 2 || busiest->members > 1 ||
	    overview->selection->query->view != VIEW_WALL || running < overview->active_weight / 4 ||
	    busiest->total.state_weight[STATE_RUNNING] <= running / 2 ||
	    busiest->id == overview->selection->profile->threads.items[0].pid)
		return;

	AUTO_FREE char *label = thread_group_label(groups, busiest, VERDICT_LABEL_WIDTH);
	AUTO_FREE char *safe = text_safe(label, NULL);
	vector_push(&verdict->sentences,
		    format_string("%s of the running time was in one process, %d: %s.",
				  format_share(busiest->total.state_weight[STATE_RUNNING], running).text,
				  busiest->id, safe));
}

static void say_threads(struct verdict *verdict, const struct overview *overview, const char *whose)
{
	const struct blame_summary *cause = leading_cause(overview);

	find_findings(verdict, overview);
	say_findings(verdict, overview, whose);
	if (cause)
		say_blame(verdict, overview, cause);
	say_busiest_process(verdict, overview);
}

static void say_threads_and_tasks(struct verdict *verdict, const struct overview *overview)
{
	struct task_verdict tasks = task_verdict_find(overview, is_mostly_idle(overview));

	if (tasks.leads)
		vector_push(&verdict->sentences, tasks.sentence);
	// Threads that have nothing to run because their tasks are held up are not waiting for work.
	if (!tasks.leads || !is_mostly_idle(overview))
		say_threads(verdict, overview, tasks.leads ? "threads' " : "");
	if (tasks.leads) {
		vector_append(&tasks.findings, verdict->findings.items, verdict->findings.count);
		verdict->findings.count = 0;
	} else if (tasks.sentence) {
		vector_push(&verdict->sentences, tasks.sentence);
	}
	vector_append(&verdict->findings, tasks.findings.items, tasks.findings.count);
	vector_free(&tasks.findings);
}

struct verdict verdict_find(const struct overview *overview)
{
	struct verdict verdict = {.text = copy_string("")};

	if (overview->selection->counter != WALL_TIME || !overview->rows.all.count)
		return verdict;
	say_trigger(&verdict, overview);
	say_children_left_out(&verdict, overview);
	say_requests(&verdict, overview);
	say_threads_and_tasks(&verdict, overview);
	say_runtime_stalls(&verdict, overview);
	say_busy_pool(&verdict, overview);
	vector_for_each (sentence, &verdict.sentences)
		append_format(&verdict.text, "%s%s", *verdict.text ? " " : "", *sentence);
	return verdict;
}

char *verdict_main_cause(const struct overview *overview)
{
	const struct finding *first = overview->verdict.findings.items;
	const struct blame_summary *cause = leading_cause(overview);
	struct verdict blame = {0};

	if (overview->parked_cause)
		return format_string("%s.", overview->parked_cause);
	if (!overview->verdict.findings.count)
		return NULL;
	if (cause && cause->row->call_site == first->call_site)
		say_blame(&blame, overview, cause);

	char *text = NULL;
	// A busy machine's queue for a CPU may outweigh what the thread needed the CPU for.
	vector_for_each (finding, &overview->verdict.findings) {
		if (overview->verdict.findings.count > 1 && !finding->is_of_tasks)
			append_format(&text, "%s%s ", text ? "; " : "",
				      share_of_time(overview, finding->weight).text);
		else if (text)
			append_format(&text, "; ");
		append_format(&text, "%s", finding->text);
	}
	append_format(&text, ".");
	vector_for_each (sentence, &blame.sentences)
		append_format(&text, " %s", *sentence);
	verdict_free(&blame);
	return text;
}

void verdict_free(struct verdict *verdict)
{
	vector_for_each (finding, &verdict->findings)
		free(finding->text);
	vector_for_each (sentence, &verdict->sentences)
		free(*sentence);
	vector_free(&verdict->findings);
	vector_free(&verdict->sentences);
	free(verdict->text);
}
