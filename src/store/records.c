// One checker for each kind of row.
#include "store/records.h"

#include "base/number.h"
#include "store/format.h"
#include "store/reader.h"
#include "store/table.h"

// Times stay far enough from the top of 64 bits that views can add two, or take them as signed.
#define TIME_MAX_NS (UINT64_C(1) << 62)

enum {
	ROW_BYTES = 96, // About what a row of any kind takes in memory.
	// A piece of a wait joins the one before, so it takes no memory and only a little time.
	PIECE_COST_BYTES = 2,
	PIECE_UNPACKED_BYTES_MAX = 32,
};

struct rows {
	struct record_reader *reader;
	struct profile *profile;
	struct catalog *catalog;
	uint64_t previous_end_ns;
	uint64_t joined_pieces;
};

static bool is_string(const struct rows *rows, uint64_t id)
{
	return id < rows->catalog->strings.values.count;
}

static bool is_stack(const struct rows *rows, uint64_t id)
{
	return id && id < rows->catalog->stacks.count;
}

static bool is_interval(uint64_t start_ns, uint64_t length_ns)
{
	return start_ns < TIME_MAX_NS && length_ns < TIME_MAX_NS - start_ns;
}

static bool read_module(struct rows *rows, const uint64_t *row)
{
	struct module module = {.path = row[MODULE_PATH],
				.instance = row[MODULE_INSTANCE],
				.build_id.size = row[MODULE_BUILD_ID_SIZE]};
	size_t next_id = rows->catalog->modules.count;

	memcpy(module.build_id.bytes, row + MODULE_BUILD_ID, BUILD_ID_MAX);
	return is_string(rows, row[MODULE_PATH]) && row[MODULE_BUILD_ID_SIZE] <= BUILD_ID_MAX &&
	       catalog_module(rows->catalog, &module) == next_id;
}

static bool read_frame(struct rows *rows, const uint64_t *row)
{
	struct frame_key key = {row[KEY_ADDRESS], row[KEY_MODULE], row[KEY_GENERATION], row[KEY_KIND]};
	bool address_is_string = key.kind == FRAME_LABEL || (key.kind == FRAME_KERNEL && !key.module);
	size_t next_id = rows->catalog->frames.count;

	return row[KEY_KIND] < FRAME_KIND_COUNT && row[KEY_MODULE] < rows->catalog->modules.count &&
	       (!address_is_string || is_string(rows, key.address)) &&
	       (key.kind != FRAME_TRUNCATED || key.address < WALK_END_COUNT) &&
	       catalog_frame(rows->catalog, key) == next_id;
}

static bool read_symbol(struct rows *rows, const uint64_t *row)
{
	struct record_reader *reader = rows->reader;

	if (!row[SYMBOL_FRAME] || row[SYMBOL_FRAME] >= rows->catalog->frames.count ||
	    row[SYMBOL_COUNT] > STORE_INLINE_DEPTH_MAX || !is_string(rows, row[SYMBOL_FUNCTION]) ||
	    !is_string(rows, row[SYMBOL_FILE]))
		return false;
	vector_push(&reader->symbols,
		    (struct symbol){row[SYMBOL_FUNCTION], row[SYMBOL_FILE], row[SYMBOL_LINE]});
	if (reader->symbols.count >= row[SYMBOL_COUNT]) {
		catalog_name_frame(rows->catalog, row[SYMBOL_FRAME], reader->symbols.items,
				   row[SYMBOL_COUNT]);
		reader->symbols.count = 0;
	}
	return true;
}

static bool read_stack(struct rows *rows, const uint64_t *row)
{
	struct record_reader *reader = rows->reader;
	size_t next_id = rows->catalog->stacks.count;

	if (!row[NODE_DISTANCE] || row[NODE_DISTANCE] > next_id || !row[NODE_FRAME] ||
	    row[NODE_FRAME] >= rows->catalog->frames.count)
		return false;
	stack_id caller = next_id - row[NODE_DISTANCE];
	uint32_t depth = caller ? reader->depths.items[caller - 1] + 1 : 1;
	vector_push(&reader->depths, depth);
	return depth <= STORE_STACK_DEPTH_MAX &&
	       catalog_stack(rows->catalog, caller, row[NODE_FRAME]) == next_id;
}

static bool read_info(struct rows *rows, const uint64_t *row)
{
	struct profile_info *info = &rows->profile->info;

	for (unsigned column = INFO_BACKEND; column <= INFO_BOOT_ID; column++)
		if (!is_string(rows, row[column]))
			return false;
	if (row[INFO_START] >= TIME_MAX_NS || row[INFO_END] >= TIME_MAX_NS)
		return false;
	info->backend = row[INFO_BACKEND];
	info->command = row[INFO_COMMAND];
	info->host = row[INFO_HOST];
	info->kernel_release = row[INFO_KERNEL_RELEASE];
	info->boot_id = row[INFO_BOOT_ID];
	info->start_ns = row[INFO_START];
	info->end_ns = MAX(row[INFO_START], row[INFO_END]);
	info->start_unix_ns = row[INFO_START_UNIX];
	info->period_ns = row[INFO_PERIOD];
	info->wait_threshold_ns = row[INFO_WAIT_THRESHOLD];
	info->stacks = row[INFO_STACKS];
	info->complete_stacks = row[INFO_COMPLETE_STACKS];
	info->user_captures = row[INFO_USER_CAPTURES];
	info->lost_records = row[INFO_LOST_RECORDS];
	info->has_wall_time = row[INFO_HAS_WALL_TIME];
	info->has_wakers = row[INFO_HAS_WAKERS];
	rows->reader->has_info = true;
	return true;
}

static bool read_counter(struct rows *rows, const uint64_t *row)
{
	struct profile_info *info = &rows->profile->info;
	uint64_t index = row[COUNTER_INDEX];

	if (index > info->counters.count || index >= WALL_TIME || !is_string(rows, row[COUNTER_NAME]))
		return false;
	vector_resize(&info->counters, MAX(info->counters.count, index + 1));
	info->counters.items[index] = (struct counter){row[COUNTER_NAME], row[COUNTER_SAMPLES]};
	return true;
}

static bool read_note(struct rows *rows, const uint64_t *row)
{
	if (!is_string(rows, row[NOTE_TEXT]))
		return false;
	if (!id_map_get(&rows->reader->notes, row[NOTE_TEXT]))
		vector_push(&rows->profile->info.notes, row[NOTE_TEXT]);
	id_map_set(&rows->reader->notes, row[NOTE_TEXT], true);
	return true;
}

static bool read_thread(struct rows *rows, const uint64_t *row)
{
	struct profile *profile = rows->profile;
	uint64_t index = row[TASK_INDEX];

	if (index > profile->threads.count || !is_string(rows, row[TASK_NAME]) ||
	    row[TASK_START] >= TIME_MAX_NS || row[TASK_END] >= TIME_MAX_NS)
		return false;
	vector_resize(&profile->threads, MAX(profile->threads.count, index + 1));
	profile->threads.items[index] = (struct thread){.pid = (int32_t)row[TASK_PID],
							.tid = (int32_t)row[TASK_TID],
							.parent = row[TASK_PARENT] - 1,
							.name = row[TASK_NAME],
							.start_ns = row[TASK_START],
							.end_ns = MAX(row[TASK_START], row[TASK_END])};
	return true;
}

// A sleeping thread has a piece of its wait in every flush, so they must not be kept apart.
static void keep_span(struct rows *rows, const struct span *span)
{
	struct profile *profile = rows->profile;
	struct id_map *open_waits = &rows->reader->open_waits;
	uint64_t number = span->flags & SPAN_CONTINUED ? id_map_get(open_waits, span->thread) : 0;

	if (number && profile_join_piece(rows->catalog, &profile->spans.items[number - 1], span)) {
		rows->joined_pieces++;
		return;
	}
	vector_push(&profile->spans, *span);
	if (span->flags & SPAN_UNFINISHED)
		id_map_set(open_waits, span->thread, profile->spans.count);
}

static bool read_span(struct rows *rows, const uint64_t *row)
{
	struct profile *profile = rows->profile;
	uint64_t start_ns = rows->previous_end_ns + unzigzag(row[SPAN_GAP]);
	bool woken_by_thread = row[SPAN_WAKER_KIND] == WAKER_THREAD;

	if (row[SPAN_THREAD] >= profile->threads.count || !is_interval(start_ns, row[SPAN_LENGTH]) ||
	    !is_string(rows, row[SPAN_NAME]) || !is_stack(rows, row[SPAN_STACK]) ||
	    row[SPAN_COUNTER] > profile->info.counters.count || row[SPAN_STATE] >= STATE_COUNT ||
	    (woken_by_thread && row[SPAN_WAKER_THREAD] >= profile->threads.count) ||
	    !is_string(rows, row[SPAN_WAKER_NAME]) || row[SPAN_WAKER_STACK] >= rows->catalog->stacks.count ||
	    !is_string(rows, row[SPAN_SYSCALL]) || row[SPAN_LOCK] >= rows->catalog->frames.count)
		return false;
	rows->previous_end_ns = start_ns + row[SPAN_LENGTH];
	// A later release may know more kinds of wait and of waker.
	keep_span(rows,
		  &(struct span){
			  .start_ns = start_ns,
			  .end_ns = rows->previous_end_ns,
			  .weight = row[SPAN_LENGTH] + unzigzag(row[SPAN_EXTRA_WEIGHT]),
			  .thread = row[SPAN_THREAD],
			  .name = row[SPAN_NAME],
			  .stack = row[SPAN_STACK],
			  .count = row[SPAN_COUNT],
			  .counter = row[SPAN_COUNTER] - 1,
			  .cpu = (int16_t)(row[SPAN_CPU] - 1),
			  .state = row[SPAN_STATE],
			  .flags = row[SPAN_FLAGS],
			  .wait_kind = row[SPAN_WAIT_KIND] < WAIT_KIND_COUNT ? row[SPAN_WAIT_KIND] : 0,
			  .waker_kind = row[SPAN_WAKER_KIND] < WAKER_KIND_COUNT ? row[SPAN_WAKER_KIND] : 0,
			  .waker_thread = woken_by_thread ? row[SPAN_WAKER_THREAD] : 0,
			  .waker_name = row[SPAN_WAKER_NAME],
			  .waker_stack = row[SPAN_WAKER_STACK],
			  .syscall = row[SPAN_SYSCALL],
			  .lock = row[SPAN_LOCK],
		  });
	return true;
}

static bool read_call(struct rows *rows, const uint64_t *row)
{
	struct call call = {.start_ns = row[CALL_START],
			    .duration_ns = row[CALL_DURATION],
			    .result = (int64_t)unzigzag(row[CALL_RESULT]),
			    .thread = row[CALL_THREAD],
			    .name = row[CALL_NAME],
			    .syscall = row[CALL_SYSCALL],
			    .arguments = row[CALL_ARGUMENTS],
			    .stack = row[CALL_STACK],
			    .flags = row[CALL_FLAGS]};

	if (row[CALL_THREAD] >= rows->profile->threads.count ||
	    !is_interval(call.start_ns, call.duration_ns) || !is_string(rows, row[CALL_NAME]) ||
	    !is_string(rows, row[CALL_SYSCALL]) || !is_string(rows, row[CALL_ARGUMENTS]) ||
	    !is_stack(rows, row[CALL_STACK]))
		return false;
	memcpy(call.state_ns, row + CALL_STATES, sizeof(call.state_ns));
	vector_push(&rows->profile->calls, call);
	return true;
}

static const struct row_kind {
	const char *name;
	unsigned column_count;
	bool (*read)(struct rows *rows, const uint64_t *row);
} row_kinds[] = {
	[RECORD_MODULES] = {"module", MODULE_COLUMNS, read_module},
	[RECORD_FRAMES] = {"frame", KEY_COLUMNS, read_frame},
	[RECORD_SYMBOLS] = {"symbol", SYMBOL_COLUMNS, read_symbol},
	[RECORD_STACKS] = {"stack", NODE_COLUMNS, read_stack},
	[RECORD_INFO] = {"description", INFO_COLUMNS, read_info},
	[RECORD_COUNTERS] = {"event", COUNTER_COLUMNS, read_counter},
	[RECORD_NOTES] = {"note", NOTE_COLUMNS, read_note},
	[RECORD_THREADS] = {"thread", TASK_COLUMNS, read_thread},
	[RECORD_SPANS] = {"span", SPAN_COLUMNS, read_span},
	[RECORD_CALLS] = {"system call", CALL_COLUMNS, read_call},
};

bool records_spend(struct record_reader *reader, uint64_t count, uint64_t bytes_each, struct error *err)
{
	reader->over_limit = count > reader->allowance_bytes / bytes_each;
	if (reader->over_limit)
		return fail(err, "it unpacks to far more than a recording of its size can hold");
	reader->allowance_bytes -= count * bytes_each;
	return true;
}

static bool read_table(struct record_reader *reader, const struct row_kind *kind, struct cursor in,
		       struct error *err)
{
	struct rows rows = {
		.reader = reader, .profile = reader->profile, .catalog = reader->profile->catalog};
	struct table table = table_open(in, kind->column_count);
	uint64_t unpacked_bytes_each =
		MIN(cursor_left(&in) / MAX(table.rows_left, 1), PIECE_UNPACKED_BYTES_MAX);

	if (!records_spend(reader, table.rows_left, ROW_BYTES, err))
		return false;
	while (table_next(&table))
		if (!kind->read(&rows, table.row))
			return fail(err, "an invalid %s", kind->name);
	reader->allowance_bytes += rows.joined_pieces * (ROW_BYTES + unpacked_bytes_each - PIECE_COST_BYTES);
	return !table.failed || fail(err, "an invalid %s table", kind->name);
}

static bool read_strings(struct record_reader *reader, struct cursor in, struct error *err)
{
	struct catalog *catalog = reader->profile->catalog;

	while (cursor_left(&in)) {
		size_t next_id = catalog->strings.values.count;

		if (!records_spend(reader, 1, ROW_BYTES, err))
			return false;
		if (catalog_string(catalog, cursor_string(&in)) != next_id)
			return fail(err, "an invalid string");
	}
	return true;
}

bool records_read(struct record_reader *reader, struct cursor chunk, struct error *err)
{
	while (cursor_left(&chunk)) {
		uint64_t kind = cursor_uleb(&chunk);
		struct cursor in = cursor_slice(&chunk, cursor_uleb(&chunk));

		reader->at_end = kind == RECORD_END;
		if (in.failed)
			return fail(err, "a record longer than its chunk");
		if (kind == RECORD_STRINGS && !read_strings(reader, in, err))
			return false;
		if (kind < COUNT_OF(row_kinds) && row_kinds[kind].read &&
		    !read_table(reader, &row_kinds[kind], in, err))
			return false;
	}
	return true;
}

// A parent may come after its child, so these links can be checked only now.
static void drop_impossible_parents(struct profile *profile)
{
	struct thread *threads = profile->threads.items;
	size_t count = profile->threads.count;
	AUTO_FREE uint32_t *reached_from = allocate(count, sizeof(*reached_from));

	for (uint32_t first = 0; first < count; first++) {
		for (uint32_t i = first; i != NO_THREAD && !reached_from[i]; i = threads[i].parent) {
			reached_from[i] = first + 1;
			if (threads[i].parent >= count || reached_from[threads[i].parent] == first + 1)
				threads[i].parent = NO_THREAD;
		}
	}
}

struct profile *records_finish(struct record_reader *reader)
{
	struct profile *profile = TAKE(reader->profile);

	drop_impossible_parents(profile);
	profile_finish(profile);
	profile->info.finished = reader->at_end;
	if (!reader->at_end)
		vector_for_each (thread, &profile->threads)
			profile->info.end_ns = MAX(profile->info.end_ns, thread->end_ns);
	return profile;
}

void record_reader_free(struct record_reader *reader)
{
	profile_free(reader->profile);
	vector_free(&reader->depths);
	vector_free(&reader->symbols);
	id_map_free(&reader->notes);
	id_map_free(&reader->open_waits);
}
