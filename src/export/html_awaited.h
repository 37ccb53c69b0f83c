// The page's table of what was waited for: files, sockets, pipes, locks, CPUs, and why tasks were parked.
#pragma once

#include "analysis/summary/task_waits.h"
#include "export/html_writer.h"

// Both are indexes into the page's strings.
struct awaited {
	uint32_t kind, text;
};

// A zeroed one is empty. Rows are numbered from 1, and 0 is "nothing known".
struct awaited_table {
	VECTOR(struct awaited) rows;
	struct id_map row_of_strings, row_of_target, row_of_lock;
};

uint32_t awaited_by_slice(struct awaited_table *table, struct html_writer *writer, const struct slice *slice);
uint32_t awaited_by_task(struct awaited_table *table, struct html_writer *writer,
			 const struct task_waits *tasks, const struct task_wait *wait);
bool awaited_table_write(const struct awaited_table *table, struct html_writer *writer, struct error *err);
void awaited_table_free(struct awaited_table *table);
