// Writes an overview as JSON. dwell-report(1) lists the members.
#include "views/report/json.h"

#include "base/json.h"
#include "base/number.h"
#include "views/syscall_json.h"
#include "views/target_json.h"

enum { BRANCHES_SHOWN = 5 };

struct writer {
	struct json json;
	struct overview *overview;
	const struct selection *selection;
	const struct profile *profile;
	size_t limit;
};

static void write_text(struct writer *writer, const char *key, string_id text)
{
	json_string(&writer->json, key, catalog_text(writer->profile->catalog, text));
}

static const struct function *function_of(const struct writer *writer, function_id id)
{
	return &writer->selection->paths->functions.items[id];
}

static void write_path_in(struct json *json, const char *key, const struct paths *paths, path_id path)
{
	json_array(json, key);
	for (; path; path = paths->nodes.items[path].caller)
		json_string(json, NULL, path_function(paths, path)->name);
	json_end_array(json);
}

static void write_path(struct writer *writer, const char *key, path_id path)
{
	write_path_in(&writer->json, key, writer->selection->paths, path);
}

static void write_header(struct writer *writer)
{
	const struct profile_info *info = &writer->profile->info;
	const struct selection *selection = writer->selection;
	struct json *json = &writer->json;

	write_text(writer, "backend", info->backend);
	write_text(writer, "command", info->command);
	write_text(writer, "host", info->host);
	json_string(json, "architecture", architecture_name(info->architecture));
	if (info->start_unix_ns)
		json_unsigned(json, "start_unix_ns", info->start_unix_ns);
	json_unsigned(json, "files", info->merged_files ?: 1);
	json_unsigned(json, "runs", info->merged_runs ?: 1);
	json_unsigned(json, "wall_ns", selection->to_ns - selection->from_ns);
	json_bool(json, "finished", info->finished);
	json_bool(json, "has_wall_time", info->has_wall_time);
	json_bool(json, "has_wakers", info->has_wakers);
	json_string(json, "view", view_name(selection->query->view));
	json_string(json, "event", selection->event);
	json_string(json, "unit", selection->in_ns ? "ns" : "count");
	json_unsigned(json, "weight", selection->total.weight);
	json_unsigned(json, "idle_weight", writer->overview->rows.class_weight[ROW_IDLE]);
	json_unsigned(json, "lost_records", info->lost_records);
	json_unsigned(json, "children_left_out", info->children_left_out);
	if (info->trigger)
		write_text(writer, "trigger", info->trigger);
	json_array(json, "notes");
	vector_for_each (note, &info->notes)
		write_text(writer, NULL, *note);
	json_end_array(json);
	json_for_each (counter, &info->counters, json, "events") {
		write_text(writer, "name", counter->name);
		json_unsigned(json, "samples", counter->samples);
	}
}

static void write_thread(struct writer *writer, const struct thread *thread, const struct thread_total *total)
{
	const struct selection *selection = writer->selection;
	bool is_time = selection->counter == WALL_TIME;
	bool is_whole_life =
		!is_time || (selection->query->view == VIEW_WALL && !query_is_filtered(selection->query));
	struct json *json = &writer->json;

	json_object(json, NULL);
	json_signed(json, "pid", thread->pid);
	json_signed(json, "tid", thread->tid);
	write_text(writer, "name", thread->name);
	write_text(writer, "cgroup", writer->profile->threads.items[thread->leader].cgroup);
	write_text(writer, "container", writer->profile->threads.items[thread->leader].container);
	json_unsigned(json, "start_ns", saturating_sub(thread->start_ns, writer->profile->info.start_ns));
	json_unsigned(json, "wall_ns",
		      is_whole_life ? saturating_sub(thread->end_ns, thread->start_ns) : total->weight);
	states_write_json(json, is_time ? total->state_weight : thread->state_ns);
	json_unsigned(json, "weight", total->weight);
	json_end_object(json);
}

static void write_threads(struct writer *writer)
{
	const struct selection *selection = writer->selection;
	bool lists_all = selection->query->view == VIEW_WALL && !query_is_filtered(selection->query);

	json_array(&writer->json, "threads");
	for (size_t i = 0; i < writer->profile->threads.count; i++)
		if (lists_all || selection->threads[i].weight)
			write_thread(writer, &writer->profile->threads.items[i], &selection->threads[i]);
	json_end_array(&writer->json);
}

static void write_processes(struct writer *writer)
{
	struct json *json = &writer->json;

	json_for_each (thread_group, &writer->overview->thread_groups.processes, json, "processes") {
		json_signed(json, "pid", thread_group->id);
		json_string(json, "name", thread_group->name);
		json_string(json, "command", thread_group->command);
		json_unsigned(json, "weight", thread_group->total.weight);
		if (writer->selection->counter == WALL_TIME)
			states_write_json(json, thread_group->total.state_weight);
	}
}

static void write_stacks(struct writer *writer)
{
	const struct profile_info *info = &writer->profile->info;
	struct json *json = &writer->json;

	json_object(json, "stacks");
	json_unsigned(json, "total", info->stacks);
	json_unsigned(json, "complete", info->complete_stacks);
	json_unsigned(json, "user_captures", info->user_captures);
	json_unsigned(json, "complete_weight", writer->overview->incomplete.whole_weight);
	json_for_each (reason, &writer->overview->incomplete.all, json, "incomplete") {
		json_string(json, "reason", reason->reason);
		json_string(json, "binary", reason->binary);
		json_string(json, "fix", reason->fix);
		json_unsigned(json, "weight", reason->weight);
	}
	json_end_object(json);
}

static void write_tally(struct json *json, const struct tally *tally, bool is_wait)
{
	json_unsigned(json, "weight", tally->weight);
	json_unsigned(json, "count", tally->count);
	json_unsigned(json, "threads", tally->threads);
	if (is_wait)
		json_unsigned(json, "longest_ns", tally_longest_at_least(tally));
}

static void write_profile_row(struct writer *writer, const struct profile_row *row)
{
	struct json *json = &writer->json;

	json_object(json, NULL);
	json_string(json, "function", function_of(writer, row->function)->name);
	json_string(json, "binary", function_of(writer, row->function)->module);
	write_tally(json, &row->tally, row->class != ROW_RUNNING);
	if (row->class == ROW_RUNNING) {
		json_unsigned(json, "kernel_weight", row->kernel_weight);
	} else {
		json_string(json, "kind", wait_kind_name(row->wait_kind));
		json_bool(json, "idle", row->class == ROW_IDLE);
		json_string(json, "call_site",
			    row->call_site ? function_of(writer, row->call_site)->name : NULL);
		target_list_write_json(json, "targets", writer->profile->catalog, &row->targets,
				       BRANCHES_SHOWN);
	}
	json_array(json, "paths");
	for (size_t i = 0; i < MIN(row->branch_count, BRANCHES_SHOWN); i++) {
		json_object(json, NULL);
		write_text(writer, "comm", row->branches[i].name);
		json_unsigned(json, "weight", row->branches[i].weight);
		write_path(writer, "path", row->branches[i].collapsed);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

static void write_profile_rows(struct writer *writer, const char *key, bool running)
{
	size_t written = 0;

	json_array(&writer->json, key);
	vector_for_each (row, &writer->overview->rows.all)
		if ((row->class == ROW_RUNNING) == running && written++ < writer->limit)
			write_profile_row(writer, row);
	json_end_array(&writer->json);
}

static void write_task_wait(struct json *json, const struct task_waits *tasks, const struct task_wait *wait)
{
	const struct paths *paths = tasks->selection->paths;

	json_object(json, NULL);
	json_string(json, "reason", task_reason_name(wait->reason));
	json_string(json, "standing", task_standing_name(wait->standing));
	json_string(json, "call_site", paths->functions.items[wait->call_site].name);
	json_string(json, "function", paths->functions.items[wait->function].name);
	json_unsigned(json, "weight", wait->weight);
	json_double(json, "mean_tasks", task_waits_mean(tasks, wait->weight));
	json_array(json, "paths");
	for (size_t i = 0; i < MIN(wait->branches.count, BRANCHES_SHOWN); i++) {
		json_object(json, NULL);
		json_unsigned(json, "weight", wait->branches.items[i].weight);
		write_path_in(json, "path", paths, wait->branches.items[i].collapsed);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

static void write_task_waits(struct writer *writer)
{
	const struct task_waits *tasks = writer->overview->tasks;

	json_array(&writer->json, "task_waits");
	for (size_t i = 0; tasks && i < MIN(tasks->all.count, writer->limit); i++)
		write_task_wait(&writer->json, tasks, &tasks->all.items[i]);
	json_end_array(&writer->json);
}

static void write_locks(struct writer *writer)
{
	const struct profile_rows *rows = &writer->overview->rows;
	struct json *json = &writer->json;

	json_array(json, "locks");
	for (size_t i = 0; i < MIN(rows->locks.count, writer->limit); i++) {
		const struct lock_waits *lock = &rows->locks.items[i];
		AUTO_FREE char *name = lock_name(writer->profile->catalog, lock->lock);

		json_object(json, NULL);
		json_string(json, "name", name);
		write_tally(json, &lock->tally, true);
		json_unsigned(json, "idle_weight", lock->idle_weight);
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_cause(struct writer *writer, const struct blame_summary *cause)
{
	struct json *json = &writer->json;

	json_object(json, NULL);
	json_string(json, "function", cause->row ? function_of(writer, cause->row->function)->name : NULL);
	json_string(json, "call_site",
		    cause->row && cause->row->call_site ? function_of(writer, cause->row->call_site)->name
							: NULL);
	json_unsigned(json, "weight", cause->weight);
	json_array(json, "culprits");
	for (size_t i = 0; i < MIN(cause->blockers.count, writer->limit); i++) {
		const struct blocker *blocker = &cause->blockers.items[i];

		json_object(json, NULL);
		write_text(writer, "comm", blocker->name);
		json_string(json, "state", state_name(blocker->state));
		json_unsigned(json, "weight", blocker->weight);
		write_path(writer, "path", blocker->collapsed);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

static void write_verdict(struct writer *writer)
{
	const struct verdict *verdict = &writer->overview->verdict;
	struct json *json = &writer->json;

	json_object(json, "verdict");
	json_string(json, "text", verdict->text);
	json_for_each (finding, &verdict->findings, json, "findings") {
		json_string(json, "text", finding->text);
		json_string(json, "event", finding->is_of_tasks ? TASKS_EVENT_NAME : WALL_TIME_NAME);
		json_unsigned(json, "weight", finding->weight);
		json_string(json, "state", state_name(finding->state));
		json_string(json, "kind",
			    finding->state == STATE_RUNNING ? NULL : wait_kind_name(finding->wait_kind));
		json_string(json, "call_site",
			    finding->call_site ? function_of(writer, finding->call_site)->name : NULL);
	}
	json_end_object(json);
}

static void write_syscall(struct writer *writer, const struct slow_syscall *call, bool is_idle)
{
	struct json *json = &writer->json;

	json_object(json, NULL);
	json_unsigned(json, "start_ns", saturating_sub(call->start_ns, writer->profile->info.start_ns));
	syscall_write_json(json, writer->profile, call);
	json_bool(json, "idle", is_idle);
	write_path(writer, "stack", paths_of_stack(writer->selection->paths, call->stack));
	json_end_object(json);
}

static void write_tree(struct writer *writer, const tree_rows *tree)
{
	struct json *json = &writer->json;

	json_for_each (row, tree, json, "tree") {
		json_string(json, "function", function_of(writer, row->function)->name);
		json_unsigned(json, "depth", row->depth);
		json_unsigned(json, "weight", row->weight);
		json_unsigned(json, "running_weight", row->running_weight);
		json_unsigned(json, "self_weight", row->self_weight);
	}
}

static void write_lines(struct writer *writer, const line_times *lines)
{
	struct json *json = &writer->json;

	json_for_each (line, lines, json, "lines") {
		write_text(writer, "file", line->file);
		json_unsigned(json, "line", line->line);
		json_unsigned(json, "weight", line->weight);
		json_unsigned(json, "self_weight", line->self_weight);
	}
}

static void write_groups(struct writer *writer, const set_totals *groups)
{
	struct json *json = &writer->json;

	json_for_each (group, groups, json, "groups") {
		json_string(json, "name", group->name);
		json_unsigned(json, "processes", group->processes);
		json_unsigned(json, "weight", group->total.weight);
		if (writer->selection->counter == WALL_TIME)
			states_write_json(json, group->total.state_weight);
	}
}

void report_write_json(FILE *out, struct overview *overview, size_t limit, struct report_extras extras)
{
	struct writer writer = {
		{.out = out}, overview, overview->selection, overview->selection->profile, limit};

	json_object(&writer.json, NULL);
	write_header(&writer);
	write_verdict(&writer);
	write_threads(&writer);
	write_processes(&writer);
	write_stacks(&writer);
	write_profile_rows(&writer, "functions", true);
	write_profile_rows(&writer, "waits", false);
	write_task_waits(&writer);
	write_locks(&writer);
	target_totals_write_json(&writer.json, writer.profile->catalog, &overview->targets, limit);
	json_array(&writer.json, "causes");
	vector_for_each (cause, &overview->causes.all)
		write_cause(&writer, cause);
	json_end_array(&writer.json);
	json_array(&writer.json, "calls");
	for (size_t i = 0; i < MIN(overview->syscalls.count, limit); i++)
		write_syscall(&writer, overview->syscalls.items[i],
			      i >= overview->syscalls.count - overview->idle_syscalls);
	json_end_array(&writer.json);
	if (extras.tree)
		write_tree(&writer, extras.tree);
	if (extras.lines)
		write_lines(&writer, extras.lines);
	if (extras.groups)
		write_groups(&writer, extras.groups);
	json_end_object(&writer.json);
}
