// The report's lists of running functions, waits, their causes, locks and slow calls.
#include "analysis/summary/syscall_text.h"
#include "base/number.h"
#include "views/report/text_report.h"

enum {
	LOCKS_SHOWN = 3,
	TARGETS_SHOWN = 5,
	CALLS_SHOWN = 5,
	BLOCKERS_SHOWN = 3,
	PATHS_SHOWN = 3,   // Of a wait that takes much of the time.
	MUCH_PERCENT = 10, // Of the time, or for a path, of its row.
	LITTLE_PERCENT = 1,
};

static const struct function *function_of(const struct text_report *report, function_id id)
{
	return &report->selection->paths->functions.items[id];
}

static void print_name(const struct text_report *report, const struct profile_row *row)
{
	fputs(report->colour.bold, report->out);
	report_function(report, row->call_site ?: row->function);
	fputs(report->colour.reset, report->out);
	if (row->call_site) {
		fputs(" (", report->out);
		report_function(report, row->function);
		fputc(')', report->out);
	} else if (row->caller) {
		fputs(" under ", report->out);
		report_function(report, row->caller);
	}
}

static void print_running(const struct text_report *report, const struct profile_row *row)
{
	const struct function *function = function_of(report, row->function);

	// An interpreted function's name has its file already.
	bool has_binary =
		*function->module && !(function->kind == FUNCTION_JIT && function->is_of_interpreter);

	// JIT code has no binary but its process's perf map, which says less than a source file.
	const char *home =
		function->kind == FUNCTION_JIT && *function->file ? function->file : function->module;

	print_name(report, row);
	if (function->named && (has_binary || function->kind == FUNCTION_KERNEL)) {
		fputs(" (", report->out);
		report_text(report, function->kind == FUNCTION_KERNEL ? "kernel" : module_short_name(home),
			    report->width / 4);
		fputs(function->inlined ? ", inlined)" : ")", report->out);
	}
	if (row->kernel_weight && reaches(row->kernel_weight, row->tally.weight, MUCH_PERCENT))
		fprintf(report->out, ", %s in the kernel",
			format_share(row->kernel_weight, row->tally.weight).text);
	if (row->kernel_function_weight > row->tally.weight / 2) {
		fputs(", mostly in ", report->out);
		report_function(report, row->kernel_function);
	}
	fputc('\n', report->out);
}

static void print_tally(const struct text_report *report, const struct tally *tally)
{
	// Outside the wall view a wait is cut up, and counts once for each thread that it held up.
	if (report->selection->query->view == VIEW_WALL) {
		const char *bound = tally->uncounted_weight > tally->weight / 10 ? "at least " : "";

		if (tally->count)
			fprintf(report->out, ", %s%s wait%s", bound, format_count(tally->count).text,
				plural(tally->count));
		// Below the mean, it is clear that a longer wait was among the sampled ones.
		if (tally->count > 1 && tally->longest_ns == tally_longest_at_least(tally))
			fprintf(report->out, ", longest %s", format_duration(tally->longest_ns).text);
	}
	if (tally->threads > 1)
		fprintf(report->out, ", %s threads", format_count(tally->threads).text);
	fputc('\n', report->out);
}

static void print_wait(const struct text_report *report, const struct profile_row *row)
{
	bool is_queue = row->wait_kind == WAIT_CPU_QUEUE;

	fprintf(report->out, "%s%s%s", is_queue ? report->colour.yellow : report->colour.blue,
		wait_kind_name(row->wait_kind), report->colour.reset);
	if (!wait_kind_is_imposed(row->wait_kind)) {
		fputs(": ", report->out);
		print_name(report, row);
	}
	print_tally(report, &row->tally);
}

static void print_branches(const struct text_report *report, const struct profile_row *row, size_t limit)
{
	for (size_t i = 0; i < MIN(row->branch_count, limit); i++) {
		const struct branch *branch = &row->branches[i];
		bool says_nothing = report->selection->paths->nodes.items[branch->collapsed].depth == 1 &&
				    report->overview->thread_groups.thread_count == 1;
		char lead[sizeof(struct short_text) + 1] = "";

		if (says_nothing || ((i || wait_kind_is_imposed(row->wait_kind)) &&
				     !reaches(branch->weight, row->tally.weight, MUCH_PERCENT)))
			continue;
		if (!reaches(branch->weight, row->tally.weight, 100 - LITTLE_PERCENT))
			snprintf(lead, sizeof(lead), "%s ",
				 format_share(branch->weight, row->tally.weight).text);
		report_path(report, lead, branch->name,
			    !reaches(branch->name_lead, branch->weight, 100 - MUCH_PERCENT) ? " and others"
											    : "",
			    branch->collapsed);
	}
}

static void print_target(const struct text_report *report, const struct wait_target *target, size_t used)
{
	AUTO_FREE char *phrase = target_phrase(report->catalog, target);

	report_text(report, phrase, saturating_sub(report->width, used));
}

static void print_row_targets(const struct text_report *report, const struct profile_row *row, size_t limit)
{
	for (size_t i = 0; i < MIN(row->targets.count, limit); i++) {
		const struct target_total *total = &row->targets.items[i];

		if (!reaches(total->weight, row->tally.weight, report->limit ? 0 : MUCH_PERCENT / 2))
			continue;

		int used = fprintf(report->out, "%*s", ROW_INDENT, "");
		if (!reaches(total->weight, row->tally.weight, 100 - LITTLE_PERCENT))
			used += fprintf(report->out, "%s ",
					format_share(total->weight, row->tally.weight).text);
		used += fprintf(report->out, "for ");
		print_target(report, &total->target, (size_t)used);
		fputc('\n', report->out);
	}
}

static void print_class_heading(const struct text_report *report, enum row_class class)
{
	uint64_t weight = report->overview->rows.class_weight[class];

	if (class == ROW_IDLE)
		report_heading(report, "Idle: %s of waiting for work, left out of the shares",
			       report_weight(report, weight).text);
	else if (report->selection->counter != WALL_TIME)
		report_heading(report, "Functions");
	else
		report_heading(report, "%s: %s, %s", class == ROW_RUNNING ? "Running" : "Waiting",
			       report_weight(report, weight).text,
			       format_share(weight, report->overview->active_weight).text);
}

static void print_profile_row(const struct text_report *report, const struct profile_row *row)
{
	uint64_t weight = row->tally.weight, whole = report->overview->active_weight;
	bool is_much = row->class == ROW_WAIT && row->wait_kind != WAIT_CPU_QUEUE &&
		       reaches(weight, whole, MUCH_PERCENT);

	if (row->class == ROW_IDLE)
		report_amount(report, report_weight(report, weight));
	else
		report_row(report, weight, whole);
	if (row->class == ROW_RUNNING)
		print_running(report, row);
	else
		print_wait(report, row);
	print_row_targets(report, row,
			  report->limit
				  ?: reaches(weight, whole, MUCH_PERCENT) && row->class == ROW_WAIT
				     ? PATHS_SHOWN
				     : 1);
	if (row->wait_kind == WAIT_CPU_QUEUE && !row->targets.count && reaches(weight, whole, MUCH_PERCENT))
		fprintf(report->out, "%*s%sready to run, but the CPUs were busy or a quota was used up%s\n",
			ROW_INDENT, "", report->colour.dim, report->colour.reset);
	print_branches(report, row, is_much || report->limit ? PATHS_SHOWN : 1);
}

static void print_class(const struct text_report *report, enum row_class class)
{
	static const size_t usual[ROW_CLASS_COUNT] = {6, 5, 5};
	const struct profile_rows *rows = &report->overview->rows;
	size_t limit = report->limit ?: usual[class] * (report->selection->counter == WALL_TIME ? 1 : 2),
	       shown = 0, rest = 0;
	uint64_t weight = rows->class_weight[class], whole = report->overview->active_weight;

	if (!weight || (class == ROW_IDLE && !report->limit && !reaches(weight, whole, LITTLE_PERCENT)))
		return;
	print_class_heading(report, class);
	vector_for_each (row, &rows->all) {
		bool is_slight = shown && !reaches(2 * row->tally.weight, whole, LITTLE_PERCENT) &&
				 !reaches(weight, whole, MUCH_PERCENT);

		if (row->class != class)
			continue;
		if (shown == limit || (!report->limit && is_slight)) {
			rest++;
			continue;
		}
		print_profile_row(report, row);
		weight -= row->tally.weight;
		shown++;
	}
	if (rest && class != ROW_IDLE && reaches(weight, whole, LITTLE_PERCENT)) {
		report_row(report, weight, whole);
		fprintf(report->out, "%s more\n", format_count(rest).text);
	}
}

void print_profile_rows(const struct text_report *report)
{
	const uint64_t *weights = report->overview->rows.class_weight;
	bool waits_lead = weights[ROW_WAIT] > weights[ROW_RUNNING];

	print_class(report, waits_lead ? ROW_WAIT : ROW_RUNNING);
	print_class(report, waits_lead ? ROW_RUNNING : ROW_WAIT);
	print_class(report, ROW_IDLE);
}

void print_targets(const struct text_report *report)
{
	const target_total_list *targets = &report->overview->rows.targets;

	for (size_t i = 0; i < MIN(targets->count, report->limit ?: TARGETS_SHOWN); i++) {
		const struct target_total *total = &targets->items[i];
		uint64_t whole = report->overview->active_weight;

		if (!report->limit && !reaches(total->weight, whole, LITTLE_PERCENT))
			break;
		if (!i)
			report_heading(report, "Waited for");
		report_row(report, total->weight, whole);
		print_target(report, &total->target, ROW_INDENT);
		print_tally(report, &(struct tally){.weight = total->weight, .count = total->count});
	}
}

static void print_cause(const struct text_report *report, const struct blame_summary *cause)
{
	report_amount(report, report_weight(report, cause->weight));
	if (cause->row && cause->row->wait_kind == WAIT_STOPPED) {
		fputs("stopped, waiting for\n", report->out);
	} else if (cause->row && cause->row->wait_kind == WAIT_GIL) {
		fputs("waiting for the GIL, held by\n", report->out);
	} else if (cause->row && cause->row->wait_kind == WAIT_SAFEPOINT) {
		fputs("paused, waiting for\n", report->out);
	} else if (cause->row) {
		fputs("in ", report->out);
		print_name(report, cause->row);
		fputs(", waiting for\n", report->out);
	} else {
		fputs("of ", report->out);
		report_text(report,
			    catalog_text(report->catalog, report->selection->profile->threads.items[0].name),
			    report->width / 2);
		fputs("'s critical path lay in other threads\n", report->out);
	}
	for (size_t i = 0; i < MIN(cause->blockers.count, report->limit ?: BLOCKERS_SHOWN); i++) {
		const struct blocker *blocker = &cause->blockers.items[i];
		AUTO_FREE char *lead =
			format_string("%s ", format_share(blocker->weight, cause->weight).text);
		AUTO_FREE char *remark = format_string(" (mostly %s)", state_name(blocker->state));

		if (!i || reaches(blocker->weight, cause->weight, MUCH_PERCENT / 2))
			report_path(report, lead, blocker->name, remark, blocker->collapsed);
	}
}

void print_causes(const struct text_report *report)
{
	bool has_heading = false;

	vector_for_each (cause, &report->overview->causes.all) {
		if (!cause->weight)
			continue;
		if (!has_heading)
			report_heading(report, "Who kept whom waiting");
		has_heading = true;
		print_cause(report, cause);
	}
}

void print_locks(const struct text_report *report)
{
	struct overview *overview = report->overview;

	for (size_t i = 0; i < MIN(overview->rows.locks.count, report->limit ?: LOCKS_SHOWN); i++) {
		const struct lock_waits *lock = &overview->rows.locks.items[i];
		AUTO_FREE char *name = lock_name(report->catalog, lock->lock);

		if (!lock->held_up_weight ||
		    (!report->limit &&
		     !reaches(lock->held_up_weight, overview->active_weight, LITTLE_PERCENT)))
			break;
		if (!i)
			report_heading(report, "Locks");
		report_amount(report, report_weight(report, lock->held_up_weight));
		report_text(report, name, report->width / 2);
		print_tally(report, &lock->tally);
		report_path(report, "", lock->heaviest.name, "",
			    collapsed_path_of_wait(&overview->collapsed_paths, lock->heaviest.path));
	}
}

void print_syscalls(const struct text_report *report)
{
	struct overview *overview = report->overview;
	size_t count = overview->syscalls.count - overview->idle_syscalls;
	size_t shown = MIN(count, report->limit ?: CALLS_SHOWN);
	AUTO_FREE char *idle = overview->idle_syscalls
				       ? format_string(" (and %s that waited for work)",
						       format_count(overview->idle_syscalls).text)
				       : copy_string("");

	if (overview->syscalls.count)
		report_heading(report, "Slow system calls: %s%s%s", format_count(count).text, idle,
			       shown < count ? ", of which the slowest are" : "");
	for (size_t i = 0; i < shown; i++) {
		const struct slow_syscall *call = overview->syscalls.items[i];
		AUTO_FREE char *text = syscall_text(report->catalog, call);
		path_id path = paths_of_stack(report->selection->paths, call->stack);

		report_amount(report, format_duration(call->duration_ns));
		report_text(report, text, report->width * 2 / 3);
		fprintf(report->out, " at %.3f s\n",
			(double)saturating_sub(call->start_ns, report->selection->profile->info.start_ns) /
				NS_PER_S);
		if (call->target) {
			int used = fprintf(report->out, "%*sfor ", ROW_INDENT, "");

			print_target(report, &report->catalog->targets.items[call->target], (size_t)used);
			fputc('\n', report->out);
		}
		report_path(report, "", call->name, "",
			    collapsed_path_of_wait(&overview->collapsed_paths, path));
	}
}
