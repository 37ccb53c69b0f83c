// Runs the analyses of a report.
#include "analysis/summary/overview.h"

#include "analysis/waits/idle.h"
#include "base/number.h"

static int compare_syscalls(const void *left, const void *right)
{
	const struct slow_syscall *a = *(const struct slow_syscall *const *)left,
				  *b = *(const struct slow_syscall *const *)right;

	return COMPARE(b->duration_ns, a->duration_ns) ?: COMPARE(a->start_ns, b->start_ns);
}

// Whether idle waits fill most of the call.
static bool is_idle_call(const struct overview *overview, const struct slow_syscall *call)
{
	const struct selection *selection = overview->selection;
	size_t low = selection->first_slice[call->thread], end = selection->first_slice[call->thread + 1];
	uint64_t idle_ns = 0;

	for (size_t high = end; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (selection_slice(selection, middle).start_ns < call->start_ns)
			low = middle + 1;
		else
			high = middle;
	}
	// A wait that was open when the recording began may seem to start before its call.
	for (size_t i = low - (low > selection->first_slice[call->thread]); i < end; i++) {
		struct slice slice = selection_slice(selection, i);
		uint64_t overlap_ns = saturating_sub(MIN(slice.end_ns, call->start_ns + call->duration_ns),
						     MAX(slice.start_ns, call->start_ns));

		if (slice.start_ns >= call->start_ns + call->duration_ns)
			break;
		idle_ns += overview->rows.judgements[i] == JUDGED_IDLE ? MIN(overlap_ns, slice.weight) : 0;
	}
	return idle_ns > saturating_sub(MIN(call->start_ns + call->duration_ns, selection->to_ns),
					MAX(call->start_ns, selection->from_ns)) /
				 2;
}

static void find_syscalls(struct overview *overview)
{
	const struct selection *selection = overview->selection;
	AUTO(vector) VECTOR(const struct slow_syscall *) idle = {0};

	vector_for_each (call, &selection->profile->syscalls) {
		if (!selection_allows_syscall(selection, call))
			continue;
		if (is_idle_call(overview, call))
			vector_push(&idle, call);
		else
			vector_push(&overview->syscalls, call);
	}
	vector_sort(&overview->syscalls, compare_syscalls);
	vector_sort(&idle, compare_syscalls);
	vector_append(&overview->syscalls, idle.items, idle.count);
	overview->idle_syscalls = idle.count;
}

// The threads of requests that were parked waited for other work meanwhile, which is no cause.
static void find_parked_cause(struct overview *overview)
{
	AUTO(latency) struct latency latency = latency_find(overview->selection, &overview->collapsed_paths,
							    (struct latency_options){.groups = 1});
	const struct slow_tier *tier = latency.explained.count ? latency.explained.items->tiers : NULL;

	if (tier && tier->count > overview->selection->requests.count / 2 && tier->causes.count &&
	    tier->causes.items->own.time.parking)
		overview->parked_cause = TAKE(tier->causes.items->own.text);
}

// Under --slower-than or another view, the rest of the report is about the requests or their causes already.
static void find_requests(struct overview *overview)
{
	enum { GROUPS_IN_VERDICT = 2 };
	const struct selection *selection = overview->selection;

	if (selection->counter != WALL_TIME || selection->query->view != VIEW_WALL)
		return;
	if (selection->query->only_requests) {
		find_parked_cause(overview);
		return;
	}
	overview->latency = latency_find(selection, &overview->collapsed_paths,
					 (struct latency_options){.groups = GROUPS_IN_VERDICT});
	vector_for_each (total, &overview->targets.blocked)
		overview->could_time_requests |=
			!profile_times_requests(selection->profile) &&
			(role_awaits_work(total->target.role) || total->target.role == ROLE_OWING_REPLY);
}

struct overview *overview_new(const struct selection *selection, struct overview_options options)
{
	struct overview *overview = NEW(struct overview);

	overview->selection = selection;
	overview->collapsed_paths.paths = selection->paths;
	overview->thread_groups = thread_groups_find(selection, options.few);
	if (options.only_thread_groups)
		return overview;
	overview->rows = profile_rows_find(selection, &overview->collapsed_paths);
	overview->targets = target_totals_find(selection);
	overview->incomplete = incomplete_stacks_find(selection);
	overview->active_weight = selection->total.weight - overview->rows.class_weight[ROW_IDLE];
	if (options.causes)
		overview->causes = blame_summaries_find(selection, &overview->collapsed_paths,
							&overview->rows, options.causes);
	find_syscalls(overview);
	overview->tasks = task_waits_new(selection);
	find_requests(overview);
	overview->verdict = verdict_find(overview);
	return overview;
}

void overview_free(struct overview *overview)
{
	if (!overview)
		return;
	collapsed_paths_free(&overview->collapsed_paths);
	thread_groups_free(&overview->thread_groups);
	profile_rows_free(&overview->rows);
	blame_summaries_free(&overview->causes);
	target_totals_free(&overview->targets);
	incomplete_stacks_free(&overview->incomplete);
	vector_free(&overview->syscalls);
	task_waits_free(overview->tasks);
	latency_free(&overview->latency);
	free(overview->parked_cause);
	verdict_free(&overview->verdict);
	free(overview);
}
