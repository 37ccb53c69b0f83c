// Counts, totals and percentiles for each system call and each of its calling paths.
#include "analysis/call_text.h"
#include "base/number.h"
#include "base/text.h"
#include "cli/trace_output.h"

enum {
	SIGNIFICANT_BITS = 8, // Of a duration in a histogram, so that percentiles are within 0.4%.
	PATH_FUNCTIONS_SHOWN = 8,
};

static const struct {
	unsigned percent;
	const char *key;
} percentiles[] = {{50, "p50_ns"}, {90, "p90_ns"}, {99, "p99_ns"}};

struct summary_row {
	string_id syscall;
	stack_id stack; // One with this calling path; 0 in the row for all paths.
	uint64_t calls, errors, total_ns, shortest_ns, longest_ns;
	uint64_t syscall_total_ns; // Of all paths, for sorting.
	struct id_map histogram;   // From a rounded duration to its count.
};

static uint64_t round_duration(uint64_t ns)
{
	unsigned dropped = excess(64 - __builtin_clzll(ns | 1), SIGNIFICANT_BITS);

	return dropped ? ns >> dropped << dropped | UINT64_C(1) << (dropped - 1) : ns;
}

static uint64_t row_key(string_id syscall, path_id path)
{
	return (uint64_t)syscall << 32 | path;
}

static void add_to_row(struct trace_summary *summary, path_id path, const struct call *call)
{
	uint64_t key = row_key(call->syscall, path), rounded = round_duration(call->duration_ns);

	if (!id_map_get(&summary->index, key)) {
		vector_push(&summary->rows, (struct summary_row){.syscall = call->syscall,
								 .stack = path ? call->stack : 0,
								 .shortest_ns = UINT64_MAX});
		id_map_set(&summary->index, key, summary->rows.count);
	}

	struct summary_row *row = &summary->rows.items[id_map_get(&summary->index, key) - 1];

	row->calls++;
	row->errors += call_errno(call) != 0;
	row->total_ns += call->duration_ns;
	row->shortest_ns = MIN(row->shortest_ns, call->duration_ns);
	row->longest_ns = MAX(row->longest_ns, call->duration_ns);
	id_map_set(&row->histogram, rounded, id_map_get(&row->histogram, rounded) + 1);
}

void trace_summary_add(struct trace_summary *summary, struct paths *paths, const struct call *call)
{
	path_id path = paths_of_stack(paths, call->stack);

	add_to_row(summary, 0, call);
	// Where in the kernel a call was seen is no part of its calling path.
	add_to_row(summary, paths->nodes.items[path].user_leaf ?: path, call);
}

void trace_summary_free(struct trace_summary *summary)
{
	vector_for_each (row, &summary->rows)
		id_map_free(&row->histogram);
	vector_free(&summary->rows);
	id_map_free(&summary->index);
}

static int compare_keys(const void *a, const void *b)
{
	return COMPARE(((const struct id_entry *)a)->key, ((const struct id_entry *)b)->key);
}

// By nearest rank.
static uint64_t percentile_ns(const struct summary_row *row, unsigned percent)
{
	AUTO(vector) VECTOR(struct id_entry) buckets = {0};
	uint64_t seen = 0;

	id_map_for_each (entry, &row->histogram)
		vector_push(&buckets, *entry);
	vector_sort(&buckets, compare_keys);
	vector_for_each (bucket, &buckets) {
		seen += bucket->value;
		if (seen < row->calls && seen * 100 >= row->calls * percent)
			return MAX(bucket->key, row->shortest_ns);
	}
	return row->longest_ns;
}

static void write_row_json(const struct trace_output *output, const struct summary_row *row)
{
	struct json json = {.out = output->out};

	json_object(&json, NULL);
	json_string(&json, "syscall", catalog_text(output->profile->catalog, row->syscall));
	json_unsigned(&json, "calls", row->calls);
	json_unsigned(&json, "errors", row->errors);
	json_unsigned(&json, "total_ns", row->total_ns);
	for (size_t i = 0; i < COUNT_OF(percentiles); i++)
		json_unsigned(&json, percentiles[i].key, percentile_ns(row, percentiles[i].percent));
	json_unsigned(&json, "max_ns", row->longest_ns);
	if (row->stack)
		frames_write_json(&json, output->paths, row->stack);
	json_end_object(&json);
}

static void print_path(const struct trace_output *output, stack_id stack)
{
	path_id path = paths_of_stack(output->paths, stack);
	const struct path_node *nodes = output->paths->nodes.items;
	unsigned shown = 0;

	for (path = nodes[path].user_leaf ?: path; path && shown < PATH_FUNCTIONS_SHOWN;
	     path = nodes[path].caller) {
		fputs(shown++ ? " < " : "  ", output->out);
		text_write_safe(output->out, path_function(output->paths, path)->name, NULL);
	}
	fputs(path ? " < ..." : "", output->out);
}

static void print_row(const struct trace_output *output, const struct summary_row *row)
{
	FILE *out = output->out;

	fprintf(out, "%s%9s %7s %9s", row->stack ? "" : output->colour.bold, format_count(row->calls).text,
		format_count(row->errors).text, format_duration(row->total_ns).text);
	for (size_t i = 0; i < COUNT_OF(percentiles); i++)
		fprintf(out, " %9s", format_duration(percentile_ns(row, percentiles[i].percent)).text);
	fprintf(out, " %9s  ", format_duration(row->longest_ns).text);
	if (row->stack)
		print_path(output, row->stack);
	else
		fprintf(out, "%s%s", catalog_text(output->profile->catalog, row->syscall),
			output->colour.reset);
	fputc('\n', out);
}

static int compare_rows(const void *left, const void *right)
{
	const struct summary_row *a = left, *b = right;

	return COMPARE(b->syscall_total_ns, a->syscall_total_ns) ?: COMPARE(a->syscall, b->syscall) ?: COMPARE(b->total_ns, a->total_ns) ?: COMPARE(a->stack, b->stack);
}

void trace_summary_write(struct trace_summary *summary, const struct trace_output *output)
{
	vector_for_each (row, &summary->rows)
		row->syscall_total_ns =
			summary->rows.items[id_map_get(&summary->index, row_key(row->syscall, 0)) - 1]
				.total_ns;
	vector_sort(&summary->rows, compare_rows);
	if (!output->json && summary->rows.count)
		fprintf(output->out, "%9s %7s %9s %9s %9s %9s %9s  %s\n", "calls", "errors", "total", "p50",
			"p90", "p99", "max", "system call, and its calling paths");
	vector_for_each (row, &summary->rows) {
		if (output->json)
			write_row_json(output, row);
		else
			print_row(output, row);
	}
}
