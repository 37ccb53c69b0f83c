// A recording as a page. web/recording.js reads these tables, and names their columns.
#include "analysis/summary/command_text.h"
#include "analysis/summary/syscall_text.h"
#include "export/export.h"
#include "export/html_datasets.h"
#include "export/slice_categories.h"
#include "store/format.h"

enum { LABEL_WIDTH = 30 }; // About what fits beside a row of the timeline.

struct page {
	struct html_writer *writer;
	const struct overview *overview;
	const struct datasets *datasets;
};

static bool add_syscalls(const struct page *page, struct error *err)
{
	struct html_writer *writer = page->writer;
	size_t count = page->overview->syscalls.count;

	for (size_t i = 0; i < count; i++) {
		const struct slow_syscall *call = page->overview->syscalls.items[i];
		AUTO_FREE char *text = syscall_text(writer->profile->catalog, call);

		HTML_ADD_ROW(writer, call->thread, html_time(writer, call->start_ns), call->duration_ns,
			     html_node(writer, call->stack), html_text(writer, text),
			     i >= count - page->overview->idle_syscalls, page->datasets->call_bins[i]);
	}
	return html_end_table(writer, "calls", err);
}

static bool add_requests(const struct page *page, struct error *err)
{
	struct html_writer *writer = page->writer;

	writer->table.delta_columns = 1 << 0; // The start.
	vector_for_each (each, &page->datasets->requests) {
		const struct request *request = *each;

		HTML_ADD_ROW(writer, html_time(writer, request->start_ns), request->duration_ns,
			     (uint32_t)(request->thread + 1), (uint32_t)(request->last_thread + 1),
			     html_string(writer, request->group), request->count,
			     (request->flags & REQUEST_UNFINISHED) != 0);
	}
	return html_end_table(writer, "requests", err);
}

// A command line may hold secrets, so the page has none of a process that its filters leave out.
static bool add_threads(const struct page *page, struct error *err)
{
	struct html_writer *writer = page->writer;
	const struct profile *profile = writer->profile;
	const bool *idle = page->datasets->idle_threads;

	for (uint32_t i = 0; i < profile->threads.count; i++) {
		const struct thread *thread = &profile->threads.items[i];
		bool has_command = thread->command && thread->tid == thread->pid &&
				   query_allows(writer->chosen->query, profile, i, thread->name);
		const char *name = catalog_text(profile->catalog, thread->name),
			   *command = has_command ? catalog_text(profile->catalog, thread->command) : "";
		AUTO_FREE char *label = has_command ? command_text(name, command, "", LABEL_WIDTH) : NULL;

		HTML_ADD_ROW(writer, zigzag(thread->pid), zigzag(thread->tid), (uint32_t)(thread->parent + 1),
			     html_text(writer, name), html_text(writer, command),
			     html_text(writer, label ?: name), html_time(writer, thread->start_ns),
			     html_time(writer, thread->end_ns), idle && idle[i]);
	}
	return html_end_table(writer, "threads", err);
}

static void describe_info(struct json *json, const struct page *page)
{
	const struct selection *chosen = page->writer->chosen;
	const struct profile_info *info = &chosen->profile->info;
	const struct catalog *catalog = chosen->profile->catalog;

	json_string(json, "command", catalog_text(catalog, info->command));
	json_string(json, "backend", catalog_text(catalog, info->backend));
	json_string(json, "host", catalog_text(catalog, info->host));
	json_unsigned(json, "startUnixMs", info->start_unix_ns / NS_PER_MS);
	json_unsigned(json, "fromNs", html_time(page->writer, chosen->from_ns));
	json_unsigned(json, "toNs", html_time(page->writer, chosen->to_ns));
	json_unsigned(json, "threadCount", page->overview->thread_groups.thread_count);
	json_unsigned(json, "weight", chosen->total.weight);
	json_unsigned(json, "wholeWeight", page->overview->incomplete.whole_weight);
	json_unsigned(json, "lostNs", chosen->total.state_weight[STATE_LOST]);
	json_unsigned(json, "lostRecords", info->lost_records);
	json_bool(json, "finished", info->finished);
	json_bool(json, "filtered", query_is_filtered(chosen->query));
	json_array(json, "notes");
	vector_for_each (note, &info->notes)
		json_string(json, NULL, catalog_text(catalog, *note));
	json_end_array(json);
}

static void describe_verdict(struct json *json, const struct verdict *verdict)
{
	json_array(json, "verdict");
	vector_for_each (sentence, &verdict->sentences)
		json_string(json, NULL, *sentence);
	json_end_array(json);
	json_for_each (finding, &verdict->findings, json, "findings") {
		json_string(json, "text", finding->text);
		json_unsigned(json, "category",
			      category_of(&(struct slice){.state = finding->state,
							  .wait_kind = finding->wait_kind}));
		json_unsigned(json, "callSite", finding->call_site);
		json_bool(json, "isOfTasks", finding->is_of_tasks);
	}
}

static void describe(struct json *json, const void *context)
{
	const struct page *page = context;

	json_string(json, "kind", "recording");
	describe_info(json, page);
	describe_verdict(json, &page->overview->verdict);
	json_array(json, "categories");
	for (unsigned i = 0; i < CATEGORY_COUNT; i++) {
		json_object(json, NULL);
		json_string(json, "name", category_name(i));
		json_string(json, "state", state_name(category_state(i)));
		json_end_object(json);
	}
	json_end_array(json);
	datasets_describe(page->datasets, json);
	json_array(json, "strings");
	vector_for_each (string, &page->writer->strings.values)
		json_string(json, NULL, string->bytes);
	json_end_array(json);
}

bool export_html(FILE *out, const struct selection *selection, struct error *err)
{
	AUTO(overview)
	struct overview *overview = overview_new(
		selection, (struct overview_options){.few = FEW_THREADS, .causes = CAUSES_SHOWN});
	AUTO(html_writer) struct html_writer writer = html_writer_make(out, selection);
	AUTO(datasets) struct datasets datasets = {0};
	struct page page = {&writer, overview, &datasets};

	page_begin(out);
	return datasets_write(&datasets, &writer, overview, err) && add_syscalls(&page, err) &&
	       add_requests(&page, err) && add_threads(&page, err) && html_add_shared_tables(&writer, err) &&
	       page_end(out, describe, &page, err);
}
