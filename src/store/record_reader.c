// One checker for each kind of row.
#include "store/record_reader.h"

#include "base/number.h"
#include "store/column_table.h"
#include "store/format.h"
#include "store/reader.h"

// Times stay far enough from the top of 64 bits that views can add two, or take them as signed.
#define TIME_MAX_NS (UINT64_C(1) << 62)

enum {
	ROW_BYTES = 96,       // About what a row of any kind takes in memory.
	STACK_ROW_BYTES = 32, // Measured. A recursive program makes these by the million.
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

// The first release stored no abilities. These are what its back ends had.
static uint32_t first_release_abilities(const char *backend)
{
	static const struct {
		const char *backend;
		uint32_t abilities;
	} known[] = {
		{"bpf", ABILITY_RUNNING_STACKS | ABILITY_KERNEL_WAIT_STACKS | ABILITY_EXIT_WAKERS},
		{"perf", ABILITY_RUNNING_STACKS},
		{"perf.data", ABILITY_RUNNING_STACKS | ABILITY_PERF_SAMPLES},
	};

	for (size_t i = 0; i < COUNT_OF(known); i++)
		if (strcmp(backend, known[i].backend) == 0)
			return known[i].abilities;
	return 0;
}

// A later release may know more kinds and roles, so two rows may become one entry.
static bool read_target(struct rows *rows, const uint64_t *row)
{
	struct wait_target target = {row[TARGET_KIND], row[TARGET_ROLE] < ROLE_COUNT ? row[TARGET_ROLE] : 0,
				     row[TARGET_NAME], row[TARGET_HOLDER], (int32_t)row[TARGET_PID]};
	bool is_known = row[TARGET_KIND] && row[TARGET_KIND] < FOR_KIND_COUNT;

	if (!is_string(rows, row[TARGET_NAME]) || !is_string(rows, row[TARGET_HOLDER]))
		return false;
	vector_push(&rows->reader->targets, is_known ? catalog_target(rows->catalog, &target) : 0);
	return true;
}

static bool is_target(const struct rows *rows, uint64_t number)
{
	return number <= rows->reader->targets.count;
}

static target_id target_numbered(const struct rows *rows, uint64_t number)
{
	return number ? rows->reader->targets.items[number - 1] : 0;
}

static bool read_info(struct rows *rows, const uint64_t *row)
{
	struct profile_info *info = &rows->profile->info;

	for (unsigned column = INFO_BACKEND; column <= INFO_BOOT_ID; column++)
		if (!is_string(rows, row[column]))
			return false;
	if (!is_string(rows, row[INFO_TRIGGER]) || row[INFO_START] >= TIME_MAX_NS ||
	    row[INFO_END] >= TIME_MAX_NS)
		return false;
	info->backend = row[INFO_BACKEND];
	info->command = row[INFO_COMMAND];
	info->host = row[INFO_HOST];
	info->kernel_release = row[INFO_KERNEL_RELEASE];
	info->boot_id = row[INFO_BOOT_ID];
	info->trigger = row[INFO_TRIGGER];
	info->architecture = MIN(row[INFO_ARCHITECTURE], ARCHITECTURE_UNKNOWN);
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
	info->children_left_out = row[INFO_CHILDREN_LEFT_OUT];
	info->abilities =
		row[INFO_ABILITIES] ?: first_release_abilities(catalog_text(rows->catalog, info->backend));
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
	    !is_string(rows, row[TASK_COMMAND]) || !is_string(rows, row[TASK_CGROUP]) ||
	    !is_string(rows, row[TASK_CONTAINER]) || row[TASK_START] >= TIME_MAX_NS ||
	    row[TASK_END] >= TIME_MAX_NS)
		return false;
	vector_resize(&profile->threads, MAX(profile->threads.count, index + 1));
	profile->threads.items[index] = (struct thread){.pid = (int32_t)row[TASK_PID],
							.tid = (int32_t)row[TASK_TID],
							.parent = row[TASK_PARENT] - 1,
							.name = row[TASK_NAME],
							.command = row[TASK_COMMAND],
							.cgroup = row[TASK_CGROUP],
							.container = row[TASK_CONTAINER],
							.start_ns = row[TASK_START],
							.end_ns = MAX(row[TASK_START], row[TASK_END])};
	return true;
}

// A sleeping thread has a piece of its wait in every flush, so they must not be kept apart.
static void keep_interval(struct rows *rows, const struct interval *interval)
{
	struct profile *profile = rows->profile;
	struct id_map *open_waits = &rows->reader->open_waits;
	uint64_t number = interval->flags & INTERVAL_CONTINUED ? id_map_get(open_waits, interval->thread) : 0;

	if (number && profile_join_piece(rows->catalog, &profile->intervals.items[number - 1], interval)) {
		rows->joined_pieces++;
		return;
	}
	if (sample_thinning_make_room(&rows->reader->thinning, profile))
		id_map_free(open_waits);
	sample_thinning_add(&rows->reader->thinning, profile, interval);
	if (interval->flags & INTERVAL_UNFINISHED)
		id_map_set(open_waits, interval->thread, profile->intervals.count);
}

static bool read_interval(struct rows *rows, const uint64_t *row)
{
	struct profile *profile = rows->profile;
	uint64_t start_ns = rows->previous_end_ns + unzigzag(row[INTERVAL_GAP]);
	bool woken_by_thread = row[INTERVAL_WAKER_KIND] == WAKER_THREAD;

	if (row[INTERVAL_THREAD] >= profile->threads.count || !is_interval(start_ns, row[INTERVAL_LENGTH]) ||
	    !is_string(rows, row[INTERVAL_NAME]) || !is_stack(rows, row[INTERVAL_STACK]) ||
	    row[INTERVAL_COUNTER] > profile->info.counters.count || row[INTERVAL_STATE] >= STATE_COUNT ||
	    (woken_by_thread && row[INTERVAL_WAKER_THREAD] >= profile->threads.count) ||
	    !is_string(rows, row[INTERVAL_WAKER_NAME]) ||
	    row[INTERVAL_WAKER_STACK] >= rows->catalog->stacks.count ||
	    !is_string(rows, row[INTERVAL_SYSCALL]) || row[INTERVAL_LOCK] >= rows->catalog->frames.count ||
	    !is_target(rows, row[INTERVAL_TARGET]))
		return false;
	rows->previous_end_ns = start_ns + row[INTERVAL_LENGTH];
	// A later release may know more kinds of wait and of waker.
	keep_interval(
		rows,
		&(struct interval){
			.start_ns = start_ns,
			.end_ns = rows->previous_end_ns,
			.weight = row[INTERVAL_LENGTH] + unzigzag(row[INTERVAL_EXTRA_WEIGHT]),
			.thread = row[INTERVAL_THREAD],
			.name = row[INTERVAL_NAME],
			.stack = row[INTERVAL_STACK],
			.count = row[INTERVAL_COUNT],
			.counter = row[INTERVAL_COUNTER] - 1,
			.cpu = (int16_t)(row[INTERVAL_CPU] - 1),
			.state = row[INTERVAL_STATE],
			.flags = row[INTERVAL_FLAGS],
			.wait_kind = row[INTERVAL_WAIT_KIND] < WAIT_KIND_COUNT ? row[INTERVAL_WAIT_KIND] : 0,
			.waker_kind =
				row[INTERVAL_WAKER_KIND] < WAKER_KIND_COUNT ? row[INTERVAL_WAKER_KIND] : 0,
			.waker_thread = woken_by_thread ? row[INTERVAL_WAKER_THREAD] : 0,
			.waker_name = row[INTERVAL_WAKER_NAME],
			.waker_stack = row[INTERVAL_WAKER_STACK],
			.syscall = row[INTERVAL_SYSCALL],
			.lock = row[INTERVAL_LOCK],
			.target = target_numbered(rows, row[INTERVAL_TARGET]),
		});
	return true;
}

static bool read_syscall(struct rows *rows, const uint64_t *row)
{
	struct slow_syscall call = {.start_ns = row[CALL_START],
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
	    !is_stack(rows, row[CALL_STACK]) || !is_target(rows, row[CALL_TARGET]))
		return false;
	call.target = target_numbered(rows, row[CALL_TARGET]);
	memcpy(call.state_ns, row + CALL_STATES, sizeof(call.state_ns));
	vector_push(&rows->profile->syscalls, call);
	return true;
}

static bool read_request(struct rows *rows, const uint64_t *row)
{
	uint64_t duration_ns = row[REQUEST_DURATION], threads = rows->profile->threads.count;
	uint64_t blocked_ns = MIN(row[REQUEST_BLOCKED], duration_ns),
		 delay_ns = MIN(row[REQUEST_CALL_DELAY], duration_ns);

	if (!is_string(rows, row[REQUEST_GROUP]) || !is_interval(row[REQUEST_START], duration_ns) ||
	    !row[REQUEST_COUNT] || row[REQUEST_COUNT] > UINT32_MAX || row[REQUEST_THREAD] > threads ||
	    row[REQUEST_LAST_THREAD] > threads || !is_target(rows, row[REQUEST_CALL_TARGET]))
		return false;
	vector_push(&rows->profile->requests,
		    (struct request){
			    .start_ns = row[REQUEST_START],
			    .duration_ns = duration_ns,
			    .runnable_ns = MIN(row[REQUEST_RUNNABLE], duration_ns - blocked_ns),
			    .blocked_ns = blocked_ns,
			    .call_start_ns = row[REQUEST_CALL_TARGET] ? row[REQUEST_START] + delay_ns : 0,
			    .call_ns = MIN(row[REQUEST_CALL_DURATION], duration_ns - delay_ns),
			    .call_target = target_numbered(rows, row[REQUEST_CALL_TARGET]),
			    .group = row[REQUEST_GROUP],
			    .thread = row[REQUEST_THREAD] - 1,
			    .last_thread = row[REQUEST_LAST_THREAD] - 1,
			    .count = row[REQUEST_COUNT],
			    .flags = row[REQUEST_FLAGS],
		    });
	return true;
}

static const struct row_kind {
	const char *name;
	bool (*read)(struct rows *rows, const uint64_t *row);
	unsigned column_count;
	bool is_repeated; // Its rows mostly replace or repeat earlier ones.
} row_kinds[] = {
	[RECORD_MODULES] = {"module", read_module, MODULE_COLUMNS, false},
	[RECORD_FRAMES] = {"frame", read_frame, KEY_COLUMNS, false},
	[RECORD_SYMBOLS] = {"symbol", read_symbol, SYMBOL_COLUMNS, false},
	[RECORD_STACKS] = {"stack", read_stack, NODE_COLUMNS, false},
	[RECORD_INFO] = {"description", read_info, INFO_COLUMNS, true},
	[RECORD_COUNTERS] = {"event", read_counter, COUNTER_COLUMNS, true},
	[RECORD_NOTES] = {"note", read_note, NOTE_COLUMNS, true},
	[RECORD_THREADS] = {"thread", read_thread, TASK_COLUMNS, false},
	[RECORD_INTERVALS] = {"span", read_interval, INTERVAL_COLUMNS, false},
	[RECORD_SLOW_SYSCALLS] = {"system call", read_syscall, CALL_COLUMNS, false},
	[RECORD_TARGETS] = {"target", read_target, TARGET_COLUMNS, false},
	[RECORD_REQUESTS] = {"request", read_request, REQUEST_COLUMNS, false},
};

static bool spend(struct record_reader *reader, bool is_kept, uint64_t count, uint64_t bytes_each,
		  struct error *err)
{
	uint64_t *allowance = is_kept ? &reader->memory_bytes : &reader->waste_bytes;

	reader->over_limit = count > *allowance / bytes_each;
	if (reader->over_limit && is_kept)
		return fail(err, "it needs more than half of the memory that dwell can have here; read it "
				 "where there is more, or record with --rotate or a lower --user-depth");
	if (reader->over_limit)
		return fail(err, "it unpacks to far more than a recording of its size can hold");
	*allowance -= count * bytes_each;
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

	// In what a recorder writes, each row takes at least a byte before compression.
	if (!spend(reader, !kind->is_repeated && table.rows_left <= in.size, table.rows_left,
		   kind->read == read_stack ? STACK_ROW_BYTES : ROW_BYTES, err))
		return false;
	while (table_next(&table))
		if (!kind->read(&rows, table.row))
			return fail(err, "an invalid %s", kind->name);
	reader->memory_bytes += rows.joined_pieces * (ROW_BYTES + unpacked_bytes_each - PIECE_COST_BYTES);
	return !table.failed || fail(err, "an invalid %s table", kind->name);
}

static bool read_strings(struct record_reader *reader, struct cursor in, struct error *err)
{
	struct catalog *catalog = reader->profile->catalog;

	while (cursor_left(&in)) {
		size_t next_id = catalog->strings.values.count;

		if (!spend(reader, true, 1, ROW_BYTES, err))
			return false;
		if (catalog_string(catalog, cursor_string(&in)) != next_id)
			return fail(err, "an invalid string");
	}
	return true;
}

bool records_read(struct record_reader *reader, struct cursor chunk, struct error *err)
{
	while (cursor_left(&chunk)) {
		size_t start = chunk.position;
		uint64_t kind = cursor_uleb(&chunk);
		const struct row_kind *table =
			kind < COUNT_OF(row_kinds) && row_kinds[kind].read ? &row_kinds[kind] : NULL;
		struct cursor in = cursor_slice(&chunk, cursor_uleb(&chunk));

		reader->at_end = kind == RECORD_END;
		if (in.failed)
			return fail(err, "a record longer than its chunk");
		bool is_kept = in.size > 1 && (kind == RECORD_STRINGS || (table && !table->is_repeated));
		if (!spend(reader, is_kept, chunk.position - start, 1, err))
			return false;
		if (kind == RECORD_STRINGS && !read_strings(reader, in, err))
			return false;
		if (table && !read_table(reader, table, in, err))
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
	vector_free(&reader->targets);
	id_map_free(&reader->notes);
	id_map_free(&reader->open_waits);
	sample_thinning_free(&reader->thinning);
}
