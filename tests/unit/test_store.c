// The recording file: round trips, damage and limits.
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <xxhash.h>
#include <zstd.h>

#include "base/file.h"
#include "base/number.h"
#include "store/column_table.h"
#include "store/format.h"
#include "store/reader.h"
#include "store/record_reader.h"
#include "store/sample_thinning.h"
#include "store/writer.h"
#include "support/unit.h"

#define SAME(a, b, field) assert_int_equal((a)->field, (b)->field)

static uint64_t below(uint64_t limit)
{
	return ((uint64_t)mrand48() << 32 ^ (uint32_t)mrand48()) % limit;
}

// Of any magnitude.
static uint64_t any(unsigned bits)
{
	return below(UINT64_MAX) >> (64 - 1 - below(bits));
}

static string_id any_string(struct catalog *catalog)
{
	char text[] = {(char)below(256), (char)below(256), (char)below(4), 0};

	return catalog_string(catalog, text);
}

static stack_id any_stack(struct catalog *catalog)
{
	struct module module = {any_string(catalog), {.size = below(BUILD_ID_MAX + 1)}, any(32)};
	struct symbol symbols[3];

	for (size_t i = 0; i < module.build_id.size; i++)
		module.build_id.bytes[i] = below(256);
	for (size_t i = 0; i < COUNT_OF(symbols); i++)
		symbols[i] = (struct symbol){any_string(catalog), any_string(catalog), any(32)};
	frame_id frame = catalog_frame(
		catalog, (struct frame_key){any(64), catalog_module(catalog, &module), any(32), FRAME_USER});
	// Frames get their names late, and some twice.
	catalog_name_frame(catalog, 1 + below(frame), symbols, below(COUNT_OF(symbols) + 1));
	return catalog_stack(catalog, below(catalog->stacks.count), frame);
}

static target_id any_target(struct catalog *catalog)
{
	if (below(9))
		return below(catalog->targets.count);
	return catalog_target(catalog, &(struct wait_target){1 + below(FOR_KIND_COUNT - 1), below(ROLE_COUNT),
							     any_string(catalog), any_string(catalog),
							     (int32_t)any(32)});
}

static void add_anything(struct profile *profile, struct profile_sink file)
{
	struct catalog *catalog = profile->catalog;
	uint32_t index = below(MIN(profile->threads.count + 1, 20));
	// Each later than the last, so that both profiles must sort them alike.
	uint64_t start_ns = profile->info.end_ns += 1 + any(40);
	stack_id stack = catalog->stacks.count > 1 && below(9) ? 1 + below(catalog->stacks.count - 1)
							       : any_stack(catalog);
	struct thread thread = {.pid = (int32_t)any(32),
				.tid = (int32_t)any(32),
				.parent = index ? below(index) : NO_THREAD,
				.name = any_string(catalog),
				.command = any_string(catalog),
				.cgroup = any_string(catalog),
				.container = any_string(catalog),
				.start_ns = start_ns,
				.end_ns = start_ns + any(40)};
	struct interval interval = {start_ns,
				    start_ns + any(50),
				    any(64),
				    index,
				    thread.name,
				    stack,
				    any(32),
				    below(2) ? 0 : WALL_TIME,
				    (int16_t)any(16),
				    below(STATE_COUNT),
				    below(INTERVAL_CONTINUED),
				    below(WAIT_KIND_COUNT),
				    below(WAKER_KIND_COUNT),
				    0,
				    any_string(catalog),
				    below(stack),
				    any_string(catalog),
				    below(catalog->frames.count),
				    any_target(catalog)};
	struct slow_syscall call = {start_ns,
				    any(50),
				    {any(50), 0, any(50), any(9)},
				    (int64_t)any(64),
				    index,
				    thread.name,
				    any_string(catalog),
				    any_string(catalog),
				    stack,
				    any_target(catalog),
				    INTERVAL_UNFINISHED};
	bool announces = index == profile->threads.count || !below(50), syscalls = !below(10);

	interval.waker_thread = interval.waker_kind == WAKER_THREAD ? below(index + 1) : 0;
	profile->info.counters.items[0].samples++;
	for (int i = 0; i < 2; i++) {
		struct profile_sink sink = i ? file : profile_sink(profile);

		if (announces)
			sink.thread(sink.context, index, &thread);
		sink.interval(sink.context, &interval);
		if (syscalls)
			sink.call(sink.context, &call);
	}
}

static struct profile *write_anything(int fd, size_t intervals, unsigned flushes)
{
	struct profile *profile = profile_new();
	AUTO(store_writer)
	struct store_writer *writer = store_writer_new(fd, profile->catalog, &profile->info);

	vector_push(&profile->info.counters,
		    (struct counter){.name = catalog_string(profile->catalog, "cycles")});
	for (size_t i = 0; i < intervals; i++) {
		add_anything(profile, store_writer_sink(writer));
		if (below(intervals) < flushes)
			assert_true(store_writer_flush(writer, NULL));
	}
	profile_note(profile->catalog, &profile->info, "A note.");
	profile->info.command = any_string(profile->catalog);
	profile->info.lost_records = any(64);
	profile->info.finished = profile->info.has_wakers = true;
	profile->info.abilities = ABILITY_EXIT_WAKERS;
	assert_true(store_writer_flush(writer, NULL));
	profile_finish(profile);
	return profile;
}

static struct profile *read_back(int fd, struct error *err)
{
	lseek(fd, STORE_MAGIC_SIZE, SEEK_SET);
	return store_read(fd, 0, (struct progress){0}, err);
}

static void assert_same_catalog(const struct catalog *a, const struct catalog *b)
{
	SAME(a, b, strings.values.count);
	SAME(a, b, modules.count);
	SAME(a, b, frames.count);
	SAME(a, b, stacks.count);
	SAME(a, b, targets.count);
	assert_memory_equal(a->targets.items, b->targets.items, a->targets.count * sizeof(*a->targets.items));
	for (string_id i = 0; i < a->strings.values.count; i++)
		assert_string_equal(catalog_text(a, i), catalog_text(b, i));
	for (size_t i = 0; i < a->modules.count; i++) {
		SAME(a, b, modules.items[i].path);
		SAME(a, b, modules.items[i].instance);
		assert_memory_equal(&a->modules.items[i].build_id, &b->modules.items[i].build_id,
				    sizeof(struct build_id));
	}
	for (size_t i = 0; i < a->frames.count; i++) {
		const struct frame *left = &a->frames.items[i], *right = &b->frames.items[i];

		assert_memory_equal(&left->key, &right->key,
				    offsetof(struct frame_key, kind) + sizeof(left->key.kind));
		SAME(left, right, looked_up);
		SAME(left, right, symbol_count);
		for (uint32_t j = 0; j < left->symbol_count; j++)
			assert_memory_equal(&a->symbols.items[left->first_symbol + j],
					    &b->symbols.items[right->first_symbol + j],
					    sizeof(struct symbol));
	}
	assert_memory_equal(a->stacks.items, b->stacks.items, a->stacks.count * sizeof(*a->stacks.items));
}

static void assert_same_profile(const struct profile *a, const struct profile *b)
{
	assert_same_catalog(a->catalog, b->catalog);
	SAME(a, b, info.command);
	SAME(a, b, info.end_ns);
	SAME(a, b, info.lost_records);
	SAME(a, b, info.has_wakers);
	SAME(a, b, info.abilities);
	SAME(a, b, info.finished);
	SAME(a, b, info.notes.count);
	SAME(a, b, info.counters.items[0].samples);
	SAME(a, b, threads.count);
	SAME(a, b, intervals.count);
	SAME(a, b, syscalls.count);
	for (size_t i = 0; i < a->threads.count; i++) {
		assert_memory_equal(&a->threads.items[i], &b->threads.items[i],
				    offsetof(struct thread, container) + sizeof(string_id));
		SAME(a, b, threads.items[i].start_ns);
		SAME(a, b, threads.items[i].end_ns);
		assert_memory_equal(a->threads.items[i].state_ns, b->threads.items[i].state_ns,
				    sizeof(a->threads.items[i].state_ns));
	}
	// Neither of these has padding before its last member.
	for (size_t i = 0; i < a->intervals.count; i++)
		assert_memory_equal(&a->intervals.items[i], &b->intervals.items[i],
				    offsetof(struct interval, target) + sizeof(target_id));
	for (size_t i = 0; i < a->syscalls.count; i++)
		assert_memory_equal(&a->syscalls.items[i], &b->syscalls.items[i],
				    offsetof(struct slow_syscall, flags) + 1);
}

static void any_profile_comes_back_the_same(void **state)
{
	(void)state;
	for (long seed = 0; seed < 50; seed++) {
		AUTO_CLOSE int streamed = memfd_create("streamed", 0), whole = memfd_create("whole", 0);

		srand48(seed);
		AUTO(profile)
		struct profile *original = write_anything(streamed, seed ? 1 + below(500) : 100000, seed % 8);
		assert_true(store_write_profile(whole, original, NULL));
		for (int i = 0; i < 2; i++) {
			AUTO(profile) struct profile *copy = read_back(i ? whole : streamed, NULL);

			assert_non_null(copy);
			assert_same_profile(original, copy);
		}
	}
}

// Returns how many intervals are left.
static size_t assert_marked_as_damaged(int fd)
{
	struct error err = {0};
	AUTO(profile) struct profile *profile = read_back(fd, &err);

	assert_true(profile ? !profile->info.finished && profile->info.notes.count : *err.message);
	return profile ? profile->intervals.count : 0;
}

static void damage_at_any_byte_keeps_what_came_before(void **state)
{
	AUTO_CLOSE int fd = memfd_create("file", 0);
	size_t kept = SIZE_MAX, steps = 0;

	(void)state;
	srand48(1);
	profile_free(write_anything(fd, 20, 8));
	for (off_t size = lseek(fd, 0, SEEK_END) - 1; size >= STORE_MAGIC_SIZE; size--) {
		uint8_t byte;

		assert_int_equal(pread(fd, &byte, 1, size), 1);
		byte ^= 1 << size % 8;
		assert_int_equal(pwrite(fd, &byte, 1, size), 1);
		size_t after_flip = assert_marked_as_damaged(fd);
		assert_int_equal(ftruncate(fd, size), 0);
		assert_int_equal(assert_marked_as_damaged(fd), after_flip);
		assert_true(after_flip <= kept);
		steps += after_flip < kept;
		kept = after_flip;
	}
	assert_true(steps > 3);
}

static void append_record(int fd, uint64_t kind, const void *content, size_t size)
{
	AUTO(vector) byte_vector chunk = {0};
	char packed[4096];

	bytes_add_uleb(&chunk, kind);
	bytes_add_sized(&chunk, content, size);
	size_t packed_size = ZSTD_compress(packed, sizeof(packed), chunk.items, chunk.count, 1);
	struct chunk_header header = {packed_size, chunk.count,
				      XXH3_64bits_withSeed(packed, packed_size, chunk.count)};
	lseek(fd, 0, SEEK_END);
	assert_true(file_write_all(fd, &header, sizeof(header), NULL) &&
		    file_write_all(fd, packed, packed_size, NULL));
}

static int small_recording(void)
{
	int fd = memfd_create("file", 0);

	profile_free(write_anything(fd, 5, 0));
	return fd;
}

static void later_kinds_and_columns_are_skipped(void **state)
{
	AUTO_CLOSE int fd = small_recording();

	(void)state;
	append_record(fd, 1000, "anything", 8);
	append_record(fd, RECORD_NOTES, (uint8_t[]){1, 0, 1, 1, 99, 2, 0xff, 0xff}, 8);
	append_record(fd, RECORD_END, "", 0);
	AUTO(profile) struct profile *profile = read_back(fd, NULL);
	assert_true(profile->info.finished);
	assert_string_equal(catalog_text(profile->catalog, profile->info.notes.items[1]), "cycles");
}

static void a_newer_version_is_refused_by_name(void **state)
{
	AUTO_CLOSE int fd = small_recording();
	struct error err;

	(void)state;
	assert_int_equal(pwrite(fd, &(uint32_t){7}, 4, STORE_MAGIC_SIZE), 4);
	assert_null(read_back(fd, &err));
	assert_non_null(strstr(err.message, "version 7"));
}

static void bombs_are_refused(void **state)
{
	AUTO_CLOSE int rows = small_recording(), zeros = small_recording();
	AUTO_FREE void *nothing = allocate(60 << 20, 1);
	struct error err;

	(void)state;
	append_record(rows, RECORD_INTERVALS, "\xff\xff\xff\x7f", 4);
	for (int i = 0; i < 5; i++)
		append_record(zeros, 1000, nothing, 60 << 20);
	for (int i = 0; i < 2; i++) {
		assert_null(read_back(i ? zeros : rows, &err));
		assert_non_null(strstr(err.message, "unpacks to far more"));
	}
}

// Each node takes under a hundredth of a byte in the file.
static void deep_recursion_opens_wherever_there_is_the_memory(void **state)
{
	enum { CALLERS = 750, DEPTH = 4000 };
	AUTO(profile) struct profile *profile = profile_new();
	AUTO_CLOSE int fd = memfd_create("recursion", 0);
	frame_id again = catalog_label(profile->catalog, "again");
	struct error err;

	(void)state;
	for (uint64_t caller = 0; caller < CALLERS; caller++) {
		stack_id stack =
			catalog_stack(profile->catalog, 0,
				      catalog_frame(profile->catalog, (struct frame_key){.kind = FRAME_USER,
											 .address = caller}));

		for (int depth = 0; depth < DEPTH; depth++)
			stack = catalog_stack(profile->catalog, stack, again);
	}
	assert_true(store_write_profile(fd, profile, NULL));
	assert_in_range(lseek(fd, 0, SEEK_END), 0, CALLERS * DEPTH / 100);
	AUTO(profile) struct profile *copy = read_back(fd, &err);
	assert_non_null(copy);
	assert_int_equal(copy->catalog->stacks.count, profile->catalog->stacks.count);
}

static void what_does_not_fit_in_memory_is_refused_with_advice(void **state)
{
	// One record of stacks: three rows, and two plain columns.
	static const uint8_t chunk[] = {RECORD_STACKS, 11, 3, 0, 3, 1, 1, 1, 0, 3, 1, 1, 1};
	AUTO(record_reader) struct record_reader reader = {
		.profile = profile_new(), .memory_bytes = 100, .waste_bytes = 1 << 20};
	struct error err;

	(void)state;
	assert_false(records_read(&reader, cursor_over(chunk, sizeof(chunk)), &err));
	assert_true(reader.over_limit);
	assert_non_null(strstr(err.message, "--rotate"));
}

static void absurd_depth_and_loops_of_parents_do_not_get_through(void **state)
{
	AUTO(profile) struct profile *profile = profile_new();
	AUTO_CLOSE int loop = memfd_create("loop", 0), deep = memfd_create("deep", 0);
	stack_id stack = 0;

	(void)state;
	vector_append(&profile->threads, ((struct thread[]){{.parent = 1}, {.parent = 0}, {.parent = 9}}), 3);
	assert_true(store_write_profile(loop, profile, NULL));
	AUTO(profile) struct profile *copy = read_back(loop, NULL);
	assert_int_equal(copy->threads.items[0].parent, 1);
	assert_int_equal(copy->threads.items[1].parent, NO_THREAD);
	assert_int_equal(copy->threads.items[2].parent, NO_THREAD);

	for (int i = 0; i <= STORE_STACK_DEPTH_MAX; i++)
		stack = catalog_stack(profile->catalog, stack, catalog_label(profile->catalog, "again"));
	assert_true(store_write_profile(deep, profile, NULL));
	struct error err;
	assert_null(read_back(deep, &err));
	assert_non_null(strstr(err.message, "stack"));
}

static void a_write_error_sticks(void **state)
{
	AUTO(profile) struct profile *profile = profile_new();
	AUTO_CLOSE int fd = open("/dev/full", O_WRONLY), roomy = memfd_create("roomy", 0);
	AUTO(store_writer)
	struct store_writer *writer = store_writer_new(fd, profile->catalog, &profile->info);
	struct error err;

	(void)state;
	assert_false(store_writer_flush(writer, NULL));
	assert_int_equal(dup2(roomy, fd), fd);
	assert_false(store_writer_flush(writer, &err));
	assert_int_equal(err.code, ENOSPC);
	assert_int_equal(lseek(roomy, 0, SEEK_END), 0);
}

static void sleepers_of_a_long_recording_take_one_interval_each(void **state)
{
	enum { THREADS = 10000, FLUSHES = 400, PIECE_NS = 250000000 };
	AUTO(profile) struct profile *head = profile_new();
	AUTO_CLOSE int fd = memfd_create("recording", MFD_CLOEXEC);
	AUTO(store_writer) struct store_writer *writer = store_writer_new(fd, head->catalog, &head->info);
	struct profile_sink file = store_writer_sink(writer);
	struct interval piece = {
		.weight = PIECE_NS,
		.stack = catalog_stack(head->catalog, 0, catalog_kernel_function(head->catalog, "sleep")),
		.counter = WALL_TIME,
		.state = STATE_BLOCKED};
	struct error err;

	(void)state;
	for (uint32_t index = 0; index < THREADS; index++)
		file.thread(file.context, index,
			    &(struct thread){.tid = (int32_t)index + 1, .parent = NO_THREAD});
	for (int flush = 0; flush < FLUSHES; flush++) {
		piece.start_ns = piece.end_ns;
		piece.end_ns += PIECE_NS;
		piece.flags = INTERVAL_EXACT | INTERVAL_UNFINISHED | (flush ? INTERVAL_CONTINUED : 0);
		for (piece.thread = 0; piece.thread < THREADS; piece.thread++)
			file.interval(file.context, &piece);
		assert_true(store_writer_flush(writer, &err));
	}
	lseek(fd, STORE_MAGIC_SIZE, SEEK_SET);
	AUTO(profile) struct profile *profile = store_read(fd, 0, (struct progress){0}, &err);
	assert_non_null(profile);
	assert_int_equal(profile->intervals.capacity, THREADS);
	vector_for_each (interval, &profile->intervals)
		assert_int_equal(interval->weight, piece.end_ns);
}

static void thinning_keeps_totals_and_exact_waits_and_does_not_favour_a_stack(void **state)
{
	enum { ROUNDS = 50000, SAMPLES_MAX = 20000 };
	AUTO(profile) struct profile *profile = profile_new();
	struct sample_thinning thinning = {.samples_max = SAMPLES_MAX};
	uint64_t weights[4] = {0}, now_ns = 0;
	size_t waits = 0;

	(void)state;
	vector_resize(&profile->threads, 1);
	// A light and a heavy sample take turns, a rhythm that taking every other one would lock on to.
	for (uint32_t i = 0; i < 3 * ROUNDS; i++) {
		struct interval interval = {.start_ns = now_ns,
					    .weight = (1 + i % 3) * NS_PER_MS,
					    .stack = 1 + i % 3,
					    .counter = WALL_TIME,
					    .state = i % 3 == 2 ? STATE_BLOCKED : STATE_RUNNING,
					    .flags = i % 3 == 2 ? INTERVAL_EXACT : 0};

		interval.end_ns = now_ns += interval.weight;
		sample_thinning_make_room(&thinning, profile);
		sample_thinning_add(&thinning, profile, &interval);
	}
	sample_thinning_free(&thinning);
	vector_for_each (interval, &profile->intervals) {
		weights[interval->stack] += interval->weight / NS_PER_MS;
		waits += interval->flags == INTERVAL_EXACT;
		assert_true(interval->start_ns < interval->end_ns);
	}
	assert_int_equal(waits, ROUNDS);
	assert_in_range(profile->intervals.count - waits, SAMPLES_MAX / 4, SAMPLES_MAX);
	assert_int_equal(weights[1] + weights[2], 3 * ROUNDS);
	assert_in_range(weights[1], ROUNDS - ROUNDS / 20, ROUNDS + ROUNDS / 20);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(thinning_keeps_totals_and_exact_waits_and_does_not_favour_a_stack),
		cmocka_unit_test(any_profile_comes_back_the_same),
		cmocka_unit_test(damage_at_any_byte_keeps_what_came_before),
		cmocka_unit_test(later_kinds_and_columns_are_skipped),
		cmocka_unit_test(a_newer_version_is_refused_by_name),
		cmocka_unit_test(bombs_are_refused),
		cmocka_unit_test(deep_recursion_opens_wherever_there_is_the_memory),
		cmocka_unit_test(what_does_not_fit_in_memory_is_refused_with_advice),
		cmocka_unit_test(absurd_depth_and_loops_of_parents_do_not_get_through),
		cmocka_unit_test(a_write_error_sticks),
		cmocka_unit_test(sleepers_of_a_long_recording_take_one_interval_each),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
