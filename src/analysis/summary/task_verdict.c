// Chooses the waits of parked tasks that are worth a sentence, and words it.
#include "analysis/summary/task_verdict.h"

#include "analysis/summary/overview.h"
#include "analysis/summary/place_text.h"
#include "base/number.h"
#include "base/text.h"

enum {
	// As for threads: three findings at most, each with this share of the time that is not idle.
	WAITS_NAMED = 3,
	FINDING_PERCENT = 15,
	// A sample stands for 50 ms or more, so one or two may be brief waits that were caught by chance.
	SIGHTINGS_MIN = 3,
};

// Below a tenth of one thread's time, the verdict calls threads idle too.
#define MEAN_TASKS_MIN 0.1

static bool is_substantial(const struct task_waits *tasks, const struct task_wait *wait)
{
	return wait->sightings >= SIGHTINGS_MIN && task_waits_mean(tasks, wait->weight) >= MEAN_TASKS_MIN;
}

static enum wait_kind wait_kind_of_reason(enum task_reason reason)
{
	if (reason == TASK_REASON_ACCEPT || reason == TASK_REASON_READ || reason == TASK_REASON_WRITE)
		return WAIT_PIPE_OR_SOCKET;
	return reason == TASK_REASON_SLEEP   ? WAIT_SLEEP
	       : reason == TASK_REASON_MUTEX ? WAIT_LOCK
					     : WAIT_OTHER;
}

// "waiting for a mutex in main.get, called from main.serve"
static char *wait_text(const struct task_waits *tasks, const struct task_wait *wait)
{
	AUTO_FREE char *place = place_of_branches(tasks->selection, wait->branches.items,
						  wait->branches.count, wait->is_in_library)
					.text;

	return format_string("%s %s", wait->is_in_library ? "waiting" : task_reason_phrase(wait->reason),
			     place);
}

static void add_finding(struct task_verdict *verdict, const struct overview *overview,
			const struct task_wait *wait)
{
	const struct task_waits *tasks = overview->tasks;
	struct finding finding = {
		.weight = wait->weight,
		.state = STATE_BLOCKED,
		.wait_kind = wait_kind_of_reason(wait->reason),
		.call_site = paths_add_function(overview->selection->paths,
						tasks->selection->paths->functions.items[wait->call_site]),
		.text = wait_text(tasks, wait),
		.is_of_tasks = true};
	AUTO_FREE char *earlier = verdict->sentence;
	AUTO_FREE char *mean = task_waits_mean_text(tasks, wait);

	verdict->sentence = format_string("%s%s %s were %s", earlier ?: "On average", earlier ? ";" : "",
					  mean, finding.text);
	vector_push(&verdict->findings, finding);
}

static bool passes_through(const struct paths *paths, path_id path, function_id function)
{
	while (path && paths->nodes.items[path].function != function)
		path = paths->nodes.items[path].caller;
	return path;
}

// A mutex keeps no record of its holder. But a task that waits for something else under the function that
// locks it has probably got past the lock.
static char *holder_clause(const struct task_waits *tasks, const struct task_wait *locking,
			   const struct task_verdict *verdict)
{
	vector_for_each (wait, &tasks->all) {
		if (wait->reason == TASK_REASON_MUTEX || wait->standing == TASK_IDLE ||
		    !is_substantial(tasks, wait) ||
		    !passes_through(tasks->selection->paths, wait->branches.items[0].collapsed,
				    locking->call_site))
			continue;
		AUTO_FREE char *mean = task_waits_mean_text(tasks, wait);
		AUTO_FREE char *text = wait_text(tasks, wait);

		if (strcmp(text, verdict->findings.items[verdict->findings.count - 1].text) == 0)
			return format_string(" The last were perhaps holding that mutex.");
		return format_string(" Meanwhile %s were %s, perhaps holding that mutex.", mean, text);
	}
	return NULL;
}

// A task's stack does not say which socket it waits on, but the thread that polls for all tasks may.
static char *peer_clause(const struct overview *overview, const struct task_wait *wait)
{
	if (!wait->is_in_library && wait->reason != TASK_REASON_READ && wait->reason != TASK_REASON_WRITE)
		return NULL;
	vector_for_each (row, &overview->rows.all) {
		const struct target_total *first = row->targets.items;

		if (row->class != ROW_IDLE || row->wait_kind != WAIT_POLL || !row->targets.count ||
		    first->target.role != ROLE_AWAITING_REPLY || first->weight < row->tally.weight / 2)
			continue;
		AUTO_FREE char *phrase = target_phrase(overview->selection->profile->catalog, &first->target);
		AUTO_FREE char *safe = text_safe(phrase, NULL);

		return format_string(" Meanwhile the poller was mostly waiting for %s.", safe);
	}
	return NULL;
}

// A program whose threads do nothing may still be waiting for something, so "idle" must not be the last word.
static char *unclear_sentence(const struct overview *overview)
{
	const struct task_waits *tasks = overview->tasks;

	vector_for_each (wait, &tasks->all) {
		if (wait->standing != TASK_UNCLEAR || !is_substantial(tasks, wait))
			continue;
		AUTO_FREE char *mean = task_waits_mean_text(tasks, wait);
		AUTO_FREE char *text = wait_text(tasks, wait);
		AUTO_FREE char *peer = peer_clause(overview, wait);

		return format_string(
			"On average %s were %s; nothing shows whether that was idle or held work up.%s", mean,
			text, peer ?: "");
	}
	return NULL;
}

struct task_verdict task_verdict_find(const struct overview *overview, bool are_threads_idle)
{
	const struct task_waits *tasks = overview->tasks;
	const struct task_wait *first = NULL;
	struct task_verdict verdict = {0};

	if (!tasks)
		return verdict;
	uint64_t least = scale(tasks->weights[TASK_HELD_UP] + overview->active_weight, FINDING_PERCENT, 100);

	verdict.leads = tasks->weights[TASK_HELD_UP] > overview->active_weight;
	vector_for_each (wait, &tasks->all) {
		// Where such waits outweigh all else, the heaviest is named however thinly they are spread.
		if (wait->standing != TASK_HELD_UP || !is_substantial(tasks, wait) ||
		    verdict.findings.count == WAITS_NAMED ||
		    (wait->weight < least && (!verdict.leads || first)))
			continue;
		add_finding(&verdict, overview, wait);
		first = first ?: wait;
	}
	if (!first)
		return (struct task_verdict){.sentence =
						     are_threads_idle ? unclear_sentence(overview) : NULL};

	AUTO_FREE char *clauses = verdict.sentence;
	AUTO_FREE char *meanwhile = first->reason == TASK_REASON_MUTEX ? holder_clause(tasks, first, &verdict)
								       : peer_clause(overview, first);

	verdict.sentence = format_string("%s.%s", clauses, meanwhile ?: "");
	return verdict;
}
