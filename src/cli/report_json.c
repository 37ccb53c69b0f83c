// Writes an overview as JSON. dwell-report(1) lists the members.
#include "cli/report_json.h"

#include "base/json.h"
#include "base/number.h"
#include "cli/call_json.h"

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

static void write_path(struct writer *writer, const char *key, path_id path)
{
	const struct paths *paths = writer->selection->paths;

	json_array(&writer->json, key);
	for (; path; path = paths->nodes.items[path].caller)
		json_string(&writer->json, NULL, path_function(paths, path)->name);
	json_end_array(&writer->json);
}

static void write_header(struct writer *writer)
{
	const struct profile_info *info = &writer->profile->info;
	const struct selection *selection = writer->selection;
	struct json *json = &writer->json;

	write_text(writer, "backend", info->backend);
	write_text(writer, "command", info->command);
	write_text(writer, "host", info->host);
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
	json_unsigned(json, "idle_weight", writer->overview->hotspots.class_weight[HOTSPOT_IDLE]);
	json_unsigned(json, "lost_records", info->lost_records);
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
	json_unsigned(json, "start_ns", excess(thread->start_ns, writer->profile->info.start_ns));
	json_unsigned(json, "wall_ns",
		      is_whole_life ? excess(thread->end_ns, thread->start_ns) : total->weight);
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

	json_for_each (crew, &writer->overview->crews.processes, json, "processes") {
		json_signed(json, "pid", crew->id);
		json_string(json, "name", crew->name);
		json_unsigned(json, "weight", crew->total.weight);
		if (writer->selection->counter == WALL_TIME)
			states_write_json(json, crew->total.state_weight);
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
	json_unsigned(json, "complete_weight", writer->overview->gaps.whole_weight);
	json_for_each (gap, &writer->overview->gaps.all, json, "incomplete") {
		json_string(json, "reason", gap->reason);
		json_string(json, "binary", gap->binary);
		json_string(json, "fix", gap->fix);
		json_unsigned(json, "weight", gap->weight);
	}
	json_end_object(json);
}

static void write_tally(struct json *json, const struct tally *tally, bool is_wait)
{
	json_unsigned(json, "weight", tally->weight);
	json_unsigned(json, "count", tally->count);
	json_unsigned(json, "threads", tally->threads);
	if (is_wait)
		json_unsigned(json, "longest_ns", tally->longest_ns);
}

static void write_hotspot(struct writer *writer, const struct hotspot *hotspot)
{
	struct json *json = &writer->json;

	json_object(json, NULL);
	json_string(json, "function", function_of(writer, hotspot->function)->name);
	json_string(json, "binary", function_of(writer, hotspot->function)->module);
	write_tally(json, &hotspot->tally, hotspot->class != HOTSPOT_RUNNING);
	if (hotspot->class == HOTSPOT_RUNNING) {
		json_unsigned(json, "kernel_weight", hotspot->kernel_weight);
	} else {
		json_string(json, "kind", wait_kind_name(hotspot->wait_kind));
		json_bool(json, "idle", hotspot->class == HOTSPOT_IDLE);
	}
	json_array(json, "paths");
	for (size_t i = 0; i < MIN(hotspot->branch_count, BRANCHES_SHOWN); i++) {
		json_object(json, NULL);
		write_text(writer, "comm", hotspot->branches[i].name);
		json_unsigned(json, "weight", hotspot->branches[i].weight);
		write_path(writer, "path", hotspot->branches[i].outline);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

static void write_hotspots(struct writer *writer, const char *key, bool running)
{
	size_t written = 0;

	json_array(&writer->json, key);
	vector_for_each (hotspot, &writer->overview->hotspots.all)
		if ((hotspot->class == HOTSPOT_RUNNING) == running && written++ < writer->limit)
			write_hotspot(writer, hotspot);
	json_end_array(&writer->json);
}

static void write_locks(struct writer *writer)
{
	const struct hotspots *hotspots = &writer->overview->hotspots;
	struct json *json = &writer->json;

	json_array(json, "locks");
	for (size_t i = 0; i < MIN(hotspots->locks.count, writer->limit); i++) {
		const struct lock_waits *lock = &hotspots->locks.items[i];
		AUTO_FREE char *name = lock_name(writer->profile->catalog, lock->lock);

		json_object(json, NULL);
		json_string(json, "name", name);
		write_tally(json, &lock->tally, true);
		json_unsigned(json, "idle_weight", lock->idle_weight);
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_cause(struct writer *writer, const struct cause *cause)
{
	struct json *json = &writer->json;

	json_object(json, NULL);
	json_string(json, "function",
		    cause->hotspot ? function_of(writer, cause->hotspot->function)->name : NULL);
	json_unsigned(json, "weight", cause->weight);
	json_array(json, "culprits");
	for (size_t i = 0; i < MIN(cause->culprits.count, writer->limit); i++) {
		const struct culprit *culprit = &cause->culprits.items[i];

		json_object(json, NULL);
		write_text(writer, "comm", culprit->name);
		json_string(json, "state", state_name(culprit->state));
		json_unsigned(json, "weight", culprit->weight);
		write_path(writer, "path", culprit->outline);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

static void write_call(struct writer *writer, const struct call *call)
{
	struct json *json = &writer->json;

	json_object(json, NULL);
	json_unsigned(json, "start_ns", excess(call->start_ns, writer->profile->info.start_ns));
	call_write_json(json, writer->profile, call);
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

void report_write_json(FILE *out, struct overview *overview, size_t limit, const tree_rows *tree,
		       const line_times *lines)
{
	struct writer writer = {
		{.out = out}, overview, overview->selection, overview->selection->profile, limit};

	json_object(&writer.json, NULL);
	write_header(&writer);
	write_threads(&writer);
	write_processes(&writer);
	write_stacks(&writer);
	write_hotspots(&writer, "functions", true);
	write_hotspots(&writer, "waits", false);
	write_locks(&writer);
	json_array(&writer.json, "causes");
	vector_for_each (cause, &overview->causes.all)
		write_cause(&writer, cause);
	json_end_array(&writer.json);
	json_array(&writer.json, "calls");
	for (size_t i = 0; i < MIN(overview->calls.count, limit); i++)
		write_call(&writer, overview->calls.items[i]);
	json_end_array(&writer.json);
	if (tree)
		write_tree(&writer, tree);
	if (lines)
		write_lines(&writer, lines);
	json_end_object(&writer.json);
}
