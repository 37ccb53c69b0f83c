// Encodes slices. web/dataset.js reads them, and names the columns.
#include "export/html_slices.h"

#include "analysis/waits/idle.h"
#include "export/coarsen_slices.h"
#include "export/slice_categories.h"
#include "store/format.h"

enum {
	// Times are most of a page's size. Above this many slices they are rounded to a sixteenth of a
	// typical slice, which is less than a pixel until few slices are in view.
	FINE_SLICES_MAX = 100000,
	UNITS_PER_SLICE = 16,
};

// The flags that are the page's own. It also has these two of enum interval_flag.
enum { SLICE_EXACT = 1, SLICE_CUT_SHORT = INTERVAL_BEGAN_EARLIER | INTERVAL_UNFINISHED, SLICE_IDLE = 8 };

struct encoder {
	struct html_writer *writer;
	struct awaited_table *awaited;
	const struct selection *selection;
	const uint8_t *judgements;
	bool is_of_tasks;
	struct task_waits *tasks; // May be NULL.
	uint64_t unit_ns;
	uint64_t previous_end; // Of the last slice written, in units.
	string_id previous_name;
	uint32_t name_index; // Of that name.
};

// A mark is the row of what was waited for, and in its lowest bit whether the wait is idle.
static struct marked_slice marked_slice(const struct encoder *encoder, size_t index)
{
	struct slice slice = selection_slice(encoder->selection, index);
	const struct task_wait *wait = encoder->tasks ? task_wait_at(encoder->tasks, slice.stack) : NULL;
	uint32_t row = wait ? awaited_by_task(encoder->awaited, encoder->writer, encoder->tasks, wait)
			    : awaited_by_slice(encoder->awaited, encoder->writer, &slice);
	bool is_idle = wait ? wait->standing == TASK_IDLE : encoder->judgements[index] == JUDGED_IDLE;

	return (struct marked_slice){slice, row << 1 | is_idle};
}

// For a waker that is no thread in the recording.
static uint32_t outside_waker(struct html_writer *writer, const struct interval *interval)
{
	if (!interval->waker_kind || interval->waker_kind == WAKER_THREAD)
		return 0;
	return html_text(writer, waker_name(writer->profile, interval));
}

static void add_slice(struct encoder *encoder, const struct marked_slice *marked)
{
	static const struct interval none;
	struct html_writer *writer = encoder->writer;
	const struct slice *slice = &marked->slice;
	// An interval's details show only on the timeline, and the page has none for blame.
	const struct interval *interval =
		slice->interval && encoder->selection->query->view != VIEW_BLAME ? slice->interval : &none;
	uint64_t start = html_time(writer, slice->start_ns) / encoder->unit_ns,
		 end = html_time(writer, slice->end_ns) / encoder->unit_ns;
	unsigned flags = (interval != &none && is_exact_wait(slice) ? SLICE_EXACT : 0) |
			 (interval->flags & SLICE_CUT_SHORT) | (marked->mark & 1 ? SLICE_IDLE : 0);

	if (!writer->table.row_count || slice->name != encoder->previous_name)
		encoder->name_index = html_thread_name(writer, slice->name);
	HTML_ADD_ROW(writer, slice->thread, encoder->name_index,
		     zigzag((uint64_t)slice->waiter - slice->thread), zigzag(start - encoder->previous_end),
		     zigzag(end - start - slice->weight / encoder->unit_ns), slice->weight,
		     html_node(writer, slice->stack),
		     encoder->is_of_tasks ? CATEGORY_BLOCKED + WAIT_OTHER : category_of(slice), slice->count,
		     flags, html_string(writer, interval->syscall), marked->mark >> 1,
		     interval->waker_kind == WAKER_THREAD ? interval->waker_thread + 1 : 0,
		     outside_waker(writer, interval), html_node(writer, interval->waker_stack));
	encoder->previous_end = end;
	encoder->previous_name = slice->name;
}

// The nanoseconds in one unit of the page's times.
static uint64_t choose_unit(const struct selection *selection, size_t count, uint64_t merged_ns)
{
	uint64_t typical_ns = selection->profile->info.period_ns ?: NS_PER_MS;

	if (count <= FINE_SLICES_MAX)
		return 1;
	if (selection->in_ns)
		typical_ns = MIN(typical_ns, selection->total.weight / count);
	return 1 + MAX(typical_ns, merged_ns) / UNITS_PER_SLICE;
}

// Returns the length of the stretches.
static uint64_t add_merged_slices(struct encoder *encoder, size_t wanted)
{
	const struct selection *selection = encoder->selection;
	AUTO(vector) marked_slice_list slices = {0};

	vector_reserve(&slices, selection->picks.count);
	for (size_t i = 0; i < selection->picks.count; i++)
		vector_push(&slices, marked_slice(encoder, i));

	uint64_t merged_ns = coarsen(&slices, wanted, selection->to_ns - selection->from_ns);
	encoder->unit_ns = choose_unit(selection, slices.count, merged_ns);
	vector_for_each (slice, &slices)
		add_slice(encoder, slice);
	return merged_ns;
}

struct slice_table html_add_slices(struct html_writer *writer, struct awaited_table *awaited,
				   const struct selection *selection, const uint8_t *judgements,
				   size_t wanted)
{
	bool is_of_tasks = strcmp(selection->event, TASKS_EVENT_NAME) == 0;
	struct encoder encoder = {.writer = writer,
				  .awaited = awaited,
				  .selection = selection,
				  .judgements = judgements,
				  .is_of_tasks = is_of_tasks,
				  .tasks = is_of_tasks ? task_waits_new(selection) : NULL,
				  .unit_ns = choose_unit(selection, selection->picks.count, 0)};
	uint64_t merged_ns = 0;

	writer->table.delta_columns = 1 << 0 | 1 << 1; // The thread and its name.
	if (selection->picks.count > wanted) {
		merged_ns = add_merged_slices(&encoder, wanted);
	} else {
		for (size_t i = 0; i < selection->picks.count; i++) {
			struct marked_slice slice = marked_slice(&encoder, i);

			add_slice(&encoder, &slice);
		}
	}
	task_waits_free(encoder.tasks);
	return (struct slice_table){writer->table.row_count, encoder.unit_ns, merged_ns};
}

bool html_add_holes(struct html_writer *writer, const struct selection *selection, struct error *err)
{
	const struct interval *wait = NULL; // The thread's latest exact one, until it is written.
	uint64_t sampled_until_ns = 0;
	uint32_t thread = NO_THREAD;

	writer->table.delta_columns = 1 << 0 | 1 << 1; // The thread and the start.
	for (size_t i = 0; selection && i < selection->profile->intervals.count; i++) {
		const struct interval *interval = &selection->profile->intervals.items[i];

		if (interval->counter != WALL_TIME || interval->end_ns <= selection->from_ns ||
		    interval->start_ns >= selection->to_ns || !selection->threads[interval->thread].weight)
			continue;
		if (interval->thread != thread) {
			thread = interval->thread;
			sampled_until_ns = 0;
			wait = NULL;
		}
		if (interval->flags & INTERVAL_EXACT)
			wait = interval;
		else
			sampled_until_ns = MAX(sampled_until_ns, interval->end_ns);
		if (wait && wait->start_ns < sampled_until_ns && wait->end_ns > interval->start_ns) {
			HTML_ADD_ROW(writer, thread, html_time(writer, wait->start_ns),
				     wait->end_ns - wait->start_ns);
			wait = NULL;
		}
	}
	return html_end_table(writer, "holes", err);
}
