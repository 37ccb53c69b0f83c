// Groups slow system calls by name and calling path.
#include "analysis/summary/syscall_summary.h"

#include "analysis/summary/syscall_text.h"
#include "base/number.h"

static uint64_t row_key(string_id syscall, path_id path)
{
	return (uint64_t)syscall << 32 | path;
}

static void add_to_row(struct syscall_summary *summary, path_id path, const struct slow_syscall *call)
{
	uint64_t key = row_key(call->syscall, path);

	if (!id_map_get(&summary->index, key)) {
		vector_push(&summary->rows,
			    (struct syscall_row){.syscall = call->syscall, .stack = path ? call->stack : 0});
		id_map_set(&summary->index, key, summary->rows.count);
	}

	struct syscall_row *row = &summary->rows.items[id_map_get(&summary->index, key) - 1];
	row->errors += syscall_errno(call) != 0;
	histogram_add(&row->durations, call->duration_ns);
}

void syscall_summary_add(struct syscall_summary *summary, struct paths *paths,
			 const struct slow_syscall *call)
{
	path_id path = paths_of_stack(paths, call->stack);

	add_to_row(summary, 0, call);
	// Where in the kernel a call was seen is no part of its calling path.
	add_to_row(summary, paths->nodes.items[path].user_leaf ?: path, call);
}

static int compare_rows(const void *left, const void *right)
{
	const struct syscall_row *a = left, *b = right;

	if (a->syscall != b->syscall)
		return COMPARE(b->syscall_total_ns, a->syscall_total_ns) ?: COMPARE(a->syscall, b->syscall);
	return COMPARE(b->durations.total, a->durations.total) ?: COMPARE(a->stack, b->stack);
}

void syscall_summary_sort(struct syscall_summary *summary)
{
	vector_for_each (row, &summary->rows)
		row->syscall_total_ns =
			summary->rows.items[id_map_get(&summary->index, row_key(row->syscall, 0)) - 1]
				.durations.total;
	vector_sort(&summary->rows, compare_rows);
}

void syscall_summary_free(struct syscall_summary *summary)
{
	vector_for_each (row, &summary->rows)
		histogram_free(&row->durations);
	vector_free(&summary->rows);
	id_map_free(&summary->index);
}
