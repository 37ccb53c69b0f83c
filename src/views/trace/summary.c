// Writes the summary of slow system calls, as text or JSON.
#include "base/number.h"
#include "base/text.h"
#include "views/trace/trace_output.h"

enum { PATH_FUNCTIONS_SHOWN = 8 };

static const struct {
	unsigned percent;
	const char *key;
} percentiles[] = {{50, "p50_ns"}, {90, "p90_ns"}, {99, "p99_ns"}};

static void write_row_json(const struct trace_output *output, const struct syscall_row *row)
{
	struct json json = {.out = output->out};

	json_object(&json, NULL);
	json_string(&json, "syscall", catalog_text(output->profile->catalog, row->syscall));
	json_unsigned(&json, "calls", row->durations.count);
	json_unsigned(&json, "errors", row->errors);
	json_unsigned(&json, "total_ns", row->durations.total);
	for (size_t i = 0; i < COUNT_OF(percentiles); i++)
		json_unsigned(&json, percentiles[i].key,
			      histogram_percentile(&row->durations, percentiles[i].percent));
	json_unsigned(&json, "max_ns", row->durations.most);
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

static void print_row(const struct trace_output *output, const struct syscall_row *row)
{
	FILE *out = output->out;

	fprintf(out, "%s%9s %7s %9s", row->stack ? "" : output->colour.bold,
		format_count(row->durations.count).text, format_count(row->errors).text,
		format_duration(row->durations.total).text);
	for (size_t i = 0; i < COUNT_OF(percentiles); i++)
		fprintf(out, " %9s",
			format_duration(histogram_percentile(&row->durations, percentiles[i].percent)).text);
	fprintf(out, " %9s  ", format_duration(row->durations.most).text);
	if (row->stack)
		print_path(output, row->stack);
	else
		fprintf(out, "%s%s", catalog_text(output->profile->catalog, row->syscall),
			output->colour.reset);
	fputc('\n', out);
}

void trace_summary_write(struct syscall_summary *summary, const struct trace_output *output)
{
	syscall_summary_sort(summary);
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
