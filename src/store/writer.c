// Turns a catalog's growth and a sink's input into records, and records into chunks.
#include "store/writer.h"

#include <xxhash.h>
#include <zstd.h>

#include "base/file.h"
#include "base/number.h"
#include "store/column_table.h"
#include "store/format.h"
#include "store/reader.h"

enum {
	ROWS_PER_RECORD = 1 << 15,
	CHUNK_BYTES_WANTED = 1 << 20,
	COMPRESSION_LEVEL = 1,
};

struct announcement {
	uint32_t index;
	struct thread thread;
};

struct store_writer {
	int fd;
	struct store_output output; // If set, in place of `fd`.
	const struct catalog *catalog;
	const struct profile_info *info;
	struct {
		size_t strings, modules, frames, named, stacks, targets, notes;
		bool header;
	} written;

	VECTOR(struct announcement) threads;
	VECTOR(struct interval) intervals;
	VECTOR(struct slow_syscall) syscalls;
	VECTOR(struct request) requests;

	enum record_kind kind; // Of `table`.
	struct table_builder table;
	byte_vector record, chunk, packed;
	ZSTD_CCtx *compressor;
	bool failed;
	struct error error;
};

struct store_writer *store_writer_new(int fd, const struct catalog *catalog, const struct profile_info *info)
{
	struct store_writer *writer = NEW(struct store_writer);

	// Entry 0 of each table is "none", which every catalog has.
	*writer = (struct store_writer){
		.fd = fd,
		.catalog = catalog,
		.info = info,
		.written = {.strings = 1, .modules = 1, .frames = 1, .stacks = 1, .targets = 1},
		.compressor = ZSTD_createCCtx()};
	return writer;
}

struct store_writer *store_writer_new_into(struct store_output output, const struct catalog *catalog,
					   const struct profile_info *info)
{
	struct store_writer *writer = store_writer_new(-1, catalog, info);

	writer->output = output;
	return writer;
}

void store_writer_follow(struct store_writer *writer, const struct profile *profile)
{
	writer->catalog = profile->catalog;
	writer->info = &profile->info;
}

void store_writer_free(struct store_writer *writer)
{
	if (!writer)
		return;
	vector_free(&writer->threads);
	vector_free(&writer->intervals);
	vector_free(&writer->syscalls);
	vector_free(&writer->requests);
	table_builder_free(&writer->table);
	vector_free(&writer->record);
	vector_free(&writer->chunk);
	vector_free(&writer->packed);
	ZSTD_freeCCtx(writer->compressor);
	free(writer);
}

static bool write_chunk(struct store_writer *writer, struct error *err)
{
	const byte_vector *chunk = &writer->chunk;
	byte_vector *out = &writer->packed;
	size_t room = ZSTD_compressBound(chunk->count);
	struct chunk_header header;

	if (room > CHUNK_BYTES_MAX)
		return fail(err, "a name is longer than a recording can hold (%d MiB)",
			    CHUNK_BYTES_MAX >> 20);
	if (!writer->compressor)
		return fail(err, "no memory to compress the recording");
	out->count = 0;
	if (!writer->written.header) {
		vector_append(out, STORE_MAGIC, STORE_MAGIC_SIZE);
		vector_append(out, &(uint32_t){STORE_VERSION}, sizeof(uint32_t));
		writer->written.header = true;
	}
	vector_reserve(out, out->count + sizeof(header) + room);
	uint8_t *body = out->items + out->count + sizeof(header);
	size_t size = ZSTD_compressCCtx(writer->compressor, body, room, chunk->items, chunk->count,
					COMPRESSION_LEVEL);
	if (ZSTD_isError(size))
		return fail(err, "compressing the recording: %s", ZSTD_getErrorName(size));
	header = (struct chunk_header){size, chunk->count, XXH3_64bits_withSeed(body, size, chunk->count)};
	memcpy(body - sizeof(header), &header, sizeof(header));
	out->count += sizeof(header) + size;
	if (!writer->output.append)
		return file_write_all(writer->fd, out->items, out->count, err);
	writer->output.append(writer->output.context, out->items, out->count);
	return true;
}

static void end_chunk(struct store_writer *writer)
{
	if (!writer->failed && writer->chunk.count)
		writer->failed = !write_chunk(writer, &writer->error);
	writer->chunk.count = 0;
}

static void end_record(struct store_writer *writer, enum record_kind kind)
{
	bytes_add_uleb(&writer->chunk, kind);
	bytes_add_sized(&writer->chunk, writer->record.items, writer->record.count);
	writer->record.count = 0;
	if (writer->chunk.count >= CHUNK_BYTES_WANTED)
		end_chunk(writer);
}

static void end_table(struct store_writer *writer)
{
	if (!writer->table.row_count)
		return;
	table_encode(&writer->table, &writer->record);
	end_record(writer, writer->kind);
}

static void begin_table(struct store_writer *writer, enum record_kind kind, unsigned column_count,
			uint32_t delta_columns)
{
	end_table(writer);
	writer->kind = kind;
	writer->table.column_count = column_count;
	writer->table.delta_columns = delta_columns;
}

static void add_row(struct store_writer *writer, const uint64_t *row)
{
	if (writer->table.row_count >= ROWS_PER_RECORD)
		end_table(writer);
	table_add_row(&writer->table, row);
}

static void write_strings(struct store_writer *writer)
{
	size_t count = writer->catalog->strings.values.count;

	while (writer->written.strings < count) {
		const char *text = catalog_text(writer->catalog, writer->written.strings++);

		vector_append(&writer->record, text, strlen(text) + 1);
		if (writer->record.count >= CHUNK_BYTES_WANTED || writer->written.strings == count)
			end_record(writer, RECORD_STRINGS);
	}
}

static void write_modules(struct store_writer *writer)
{
	begin_table(writer, RECORD_MODULES, MODULE_COLUMNS, 0);
	while (writer->written.modules < writer->catalog->modules.count) {
		const struct module *module = &writer->catalog->modules.items[writer->written.modules++];
		uint64_t row[MODULE_COLUMNS] = {module->path, module->instance, module->build_id.size};

		memcpy(row + MODULE_BUILD_ID, module->build_id.bytes, BUILD_ID_MAX);
		add_row(writer, row);
	}
}

static void write_frames(struct store_writer *writer)
{
	begin_table(writer, RECORD_FRAMES, KEY_COLUMNS, 1 << KEY_ADDRESS);
	while (writer->written.frames < writer->catalog->frames.count) {
		const struct frame_key *key = &writer->catalog->frames.items[writer->written.frames++].key;

		add_row(writer,
			(uint64_t[KEY_COLUMNS]){key->kind, key->module, key->address, key->generation});
	}
}

static void write_symbols(struct store_writer *writer)
{
	const struct catalog *catalog = writer->catalog;

	begin_table(writer, RECORD_SYMBOLS, SYMBOL_COLUMNS, 1 << SYMBOL_FRAME);
	while (writer->written.named < catalog->named.count) {
		frame_id id = catalog->named.items[writer->written.named++];
		const struct frame *frame = &catalog->frames.items[id];
		uint32_t count = MIN(frame->symbol_count, STORE_INLINE_DEPTH_MAX);

		if (!count)
			add_row(writer, (uint64_t[SYMBOL_COLUMNS]){id});
		for (uint32_t i = frame->symbol_count - count; i < frame->symbol_count; i++) {
			const struct symbol *symbol = &catalog->symbols.items[frame->first_symbol + i];

			add_row(writer, (uint64_t[SYMBOL_COLUMNS]){id, count, symbol->function, symbol->file,
								   symbol->line});
		}
	}
}

static void write_stacks(struct store_writer *writer)
{
	begin_table(writer, RECORD_STACKS, NODE_COLUMNS, 0);
	while (writer->written.stacks < writer->catalog->stacks.count) {
		size_t id = writer->written.stacks++;
		const struct stack_node *node = &writer->catalog->stacks.items[id];

		add_row(writer, (uint64_t[NODE_COLUMNS]){id - node->caller, node->frame});
	}
}

static void write_targets(struct store_writer *writer)
{
	begin_table(writer, RECORD_TARGETS, TARGET_COLUMNS, 0);
	while (writer->written.targets < writer->catalog->targets.count) {
		const struct wait_target *target = &writer->catalog->targets.items[writer->written.targets++];

		add_row(writer, (uint64_t[TARGET_COLUMNS]){target->kind, target->role, target->name,
							   target->holder, (uint32_t)target->pid});
	}
}

static void write_info(struct store_writer *writer)
{
	const struct profile_info *info = writer->info;

	begin_table(writer, RECORD_INFO, INFO_COLUMNS, 0);
	add_row(writer, (uint64_t[INFO_COLUMNS]){info->backend,
						 info->command,
						 info->host,
						 info->kernel_release,
						 info->boot_id,
						 info->start_ns,
						 info->end_ns,
						 info->start_unix_ns,
						 info->period_ns,
						 info->wait_threshold_ns,
						 info->stacks,
						 info->complete_stacks,
						 info->user_captures,
						 info->lost_records,
						 info->has_wall_time,
						 info->has_wakers,
						 info->children_left_out,
						 info->abilities,
						 info->trigger,
						 info->architecture});
	begin_table(writer, RECORD_COUNTERS, COUNTER_COLUMNS, 0);
	for (size_t i = 0; i < info->counters.count; i++)
		add_row(writer, (uint64_t[COUNTER_COLUMNS]){i, info->counters.items[i].name,
							    info->counters.items[i].samples});
	begin_table(writer, RECORD_NOTES, NOTE_COLUMNS, 0);
	while (writer->written.notes < info->notes.count)
		add_row(writer, (uint64_t[NOTE_COLUMNS]){info->notes.items[writer->written.notes++]});
}

static void write_threads(struct store_writer *writer)
{
	begin_table(writer, RECORD_THREADS, TASK_COLUMNS,
		    1 << TASK_INDEX | 1 << TASK_PID | 1 << TASK_TID | 1 << TASK_START | 1 << TASK_END);
	vector_for_each (entry, &writer->threads) {
		const struct thread *thread = &entry->thread;

		add_row(writer, (uint64_t[TASK_COLUMNS]){
					entry->index, (uint32_t)thread->pid, (uint32_t)thread->tid,
					(uint32_t)(thread->parent + 1), thread->name, thread->start_ns,
					thread->end_ns, thread->command, thread->cgroup, thread->container});
	}
	writer->threads.count = 0;
}

static int compare_intervals(const void *left, const void *right)
{
	const struct interval *a = left, *b = right;

	return a->thread != b->thread ? COMPARE(a->thread, b->thread) : COMPARE(a->start_ns, b->start_ns);
}

// No more than ROWS_PER_RECORD are ever buffered, so the first gap of each record counts from 0.
static void write_intervals(struct store_writer *writer)
{
	uint64_t previous_end_ns = 0;

	vector_sort(&writer->intervals, compare_intervals);
	begin_table(writer, RECORD_INTERVALS, INTERVAL_COLUMNS, 1 << INTERVAL_THREAD | 1 << INTERVAL_NAME);
	vector_for_each (interval, &writer->intervals) {
		uint64_t length_ns = saturating_sub(interval->end_ns, interval->start_ns);

		add_row(writer, (uint64_t[INTERVAL_COLUMNS]){
					interval->thread, zigzag(interval->start_ns - previous_end_ns),
					length_ns, zigzag(interval->weight - length_ns), interval->name,
					interval->stack, interval->count, (uint16_t)(interval->counter + 1),
					(uint16_t)(interval->cpu + 1), interval->state, interval->flags,
					interval->wait_kind, interval->waker_kind, interval->waker_thread,
					interval->waker_name, interval->waker_stack, interval->syscall,
					interval->lock, interval->target});
		previous_end_ns = interval->start_ns + length_ns;
	}
	writer->intervals.count = 0;
}

static void write_syscalls(struct store_writer *writer)
{
	_Static_assert(CALL_TARGET - CALL_STATES == STATE_COUNT, "each state needs a column");

	begin_table(writer, RECORD_SLOW_SYSCALLS, CALL_COLUMNS, 1 << CALL_START);
	vector_for_each (call, &writer->syscalls) {
		uint64_t row[CALL_COLUMNS] = {call->thread,         call->start_ns, call->duration_ns,
					      zigzag(call->result), call->name,     call->syscall,
					      call->arguments,      call->stack,    call->flags};

		memcpy(row + CALL_STATES, call->state_ns, sizeof(call->state_ns));
		row[CALL_TARGET] = call->target;
		add_row(writer, row);
	}
	writer->syscalls.count = 0;
}

static void write_requests(struct store_writer *writer)
{
	begin_table(writer, RECORD_REQUESTS, REQUEST_COLUMNS, 1 << REQUEST_START);
	vector_for_each (request, &writer->requests)
		add_row(writer,
			(uint64_t[REQUEST_COLUMNS]){
				request->group, request->start_ns, request->duration_ns, request->count,
				request->flags, (uint32_t)(request->thread + 1),
				(uint32_t)(request->last_thread + 1), request->runnable_ns,
				request->blocked_ns, request->call_target,
				saturating_sub(request->call_start_ns, request->start_ns), request->call_ns});
	writer->requests.count = 0;
}

// In this order, nothing refers to what comes after it.
static void write_pending(struct store_writer *writer, bool is_last)
{
	write_strings(writer);
	write_modules(writer);
	write_frames(writer);
	write_symbols(writer);
	write_stacks(writer);
	write_targets(writer);
	write_info(writer);
	write_threads(writer);
	write_intervals(writer);
	write_syscalls(writer);
	write_requests(writer);
	end_table(writer);
	if (is_last)
		end_record(writer, RECORD_END);
	end_chunk(writer);
}

bool store_writer_flush(struct store_writer *writer, struct error *err)
{
	write_pending(writer, writer->info->finished);
	if (writer->failed && err)
		*err = writer->error;
	return !writer->failed;
}

static void write_if_full(struct store_writer *writer)
{
	if (writer->threads.count + writer->intervals.count + writer->syscalls.count +
		    writer->requests.count >=
	    ROWS_PER_RECORD)
		write_pending(writer, false);
}

static void take_thread(void *context, uint32_t index, const struct thread *thread)
{
	struct store_writer *writer = context;

	vector_push(&writer->threads, (struct announcement){index, *thread});
	write_if_full(writer);
}

static void take_interval(void *context, const struct interval *interval)
{
	struct store_writer *writer = context;

	vector_push(&writer->intervals, *interval);
	write_if_full(writer);
}

static void take_syscall(void *context, const struct slow_syscall *call)
{
	struct store_writer *writer = context;

	vector_push(&writer->syscalls, *call);
	write_if_full(writer);
}

static void take_request(void *context, const struct request *request)
{
	struct store_writer *writer = context;

	vector_push(&writer->requests, *request);
	write_if_full(writer);
}

struct profile_sink store_writer_sink(struct store_writer *writer)
{
	return (struct profile_sink){take_thread, take_interval, take_syscall, take_request, writer};
}

bool store_write_profile(int fd, const struct profile *profile, struct error *err)
{
	AUTO(store_writer)
	struct store_writer *writer = store_writer_new(fd, profile->catalog, &profile->info);

	for (size_t i = 0; i < profile->threads.count; i++)
		take_thread(writer, i, &profile->threads.items[i]);
	vector_for_each (interval, &profile->intervals)
		take_interval(writer, interval);
	vector_for_each (call, &profile->syscalls)
		take_syscall(writer, call);
	vector_for_each (request, &profile->requests)
		take_request(writer, request);
	return store_writer_flush(writer, err);
}
