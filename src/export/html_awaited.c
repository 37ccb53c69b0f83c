// Puts what was waited for into the report's words. Things that read alike are one row.
#include "export/html_awaited.h"

static uint32_t add_row(struct awaited_table *table, struct html_writer *writer, const char *kind,
			const char *text)
{
	struct awaited row = {html_text(writer, kind), html_text(writer, text)};
	uint64_t key = (uint64_t)row.kind << 32 | row.text;

	if (!id_map_get(&table->row_of_strings, key)) {
		vector_push(&table->rows, row);
		id_map_set(&table->row_of_strings, key, table->rows.count);
	}
	return id_map_get(&table->row_of_strings, key);
}

static uint32_t target_row(struct awaited_table *table, struct html_writer *writer, target_id id)
{
	if (!id_map_get(&table->row_of_target, id)) {
		struct wait_target target = writer->profile->catalog->targets.items[id];

		target.pid = 0; // As in the report, a build's thousand compilers are all `cc1`.
		AUTO_FREE char *text = target_phrase(writer->profile->catalog, &target);
		const char *kind = is_for_cpu(target.kind) ? "CPU" : target_kind_name(target.kind);

		id_map_set(&table->row_of_target, id, add_row(table, writer, kind, text));
	}
	return id_map_get(&table->row_of_target, id);
}

static uint32_t lock_row(struct awaited_table *table, struct html_writer *writer, frame_id lock)
{
	if (!id_map_get(&table->row_of_lock, lock)) {
		AUTO_FREE char *name = lock_name(writer->profile->catalog, lock);

		id_map_set(&table->row_of_lock, lock, add_row(table, writer, "lock", name));
	}
	return id_map_get(&table->row_of_lock, lock);
}

uint32_t awaited_by_slice(struct awaited_table *table, struct html_writer *writer, const struct slice *slice)
{
	const struct interval *interval = slice->interval;

	// Outside the wall view, a slice may be in another state than the interval that it came from.
	if (slice->state != interval->state)
		return 0;
	if (interval->target)
		return target_row(table, writer, interval->target);
	return interval->lock ? lock_row(table, writer, interval->lock) : 0;
}

uint32_t awaited_by_task(struct awaited_table *table, struct html_writer *writer,
			 const struct task_waits *tasks, const struct task_wait *wait)
{
	AUTO_FREE char *text = format_string("%s in %s", task_reason_phrase(wait->reason),
					     tasks->selection->paths->functions.items[wait->call_site].name);

	return add_row(table, writer, task_standing_name(wait->standing), text);
}

bool awaited_table_write(const struct awaited_table *table, struct html_writer *writer, struct error *err)
{
	vector_for_each (row, &table->rows)
		HTML_ADD_ROW(writer, row->kind, row->text);
	return html_end_table(writer, "awaited", err);
}

void awaited_table_free(struct awaited_table *table)
{
	vector_free(&table->rows);
	id_map_free(&table->row_of_strings);
	id_map_free(&table->row_of_target);
	id_map_free(&table->row_of_lock);
}
