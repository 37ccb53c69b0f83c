// Chooses the sentences that are worth saying about an overview, and puts them in order.
#include "analysis/summary/verdict.h"

#include "analysis/summary/blame_verdict.h"
#include "analysis/summary/busy_pool.h"
#include "analysis/summary/findings.h"
#include "analysis/summary/runtime_stalls.h"
#include "analysis/summary/task_verdict.h"
#include "base/number.h"
#include "base/text.h"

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
