// Writes a large made-up recording of a busy server, for timing the commands that read one.
// Usage: make_recording FILE SAMPLES THREADS
#include <fcntl.h>

#include "base/number.h"
#include "base/text.h"
#include "store/writer.h"

enum {
	FUNCTIONS = 5000,
	CALL_SITES = 4, // In each function.
	STACKS = 50000,
	DEPTH_MAX = 60,
	THREADS_PER_PROCESS = 50,
};

struct maker {
	struct catalog *catalog;
	struct profile_sink sink;
	unsigned short seed[3];
	frame_id frames[FUNCTIONS][CALL_SITES];
	stack_id stacks[STACKS];
	uint32_t thread_count;
};

static uint32_t below(struct maker *maker, uint32_t limit)
{
	return nrand48(maker->seed) % limit;
}

static string_id numbered(struct maker *maker, const char *prefix, unsigned number)
{
	AUTO_FREE char *text = format_string("%s%u", prefix, number);

	return catalog_string(maker->catalog, text);
}

static void make_stacks(struct maker *maker)
{
	struct catalog *catalog = maker->catalog;
	module_id module =
		catalog_module(catalog, &(struct module){.path = catalog_string(catalog, "/usr/bin/server")});
	static uint8_t depths[STACKS];

	for (unsigned i = 0; i < FUNCTIONS * CALL_SITES; i++) {
		struct symbol symbol = {numbered(maker, "server::Handler::step_", i / CALL_SITES),
					numbered(maker, "src/part_", i / 100), 10 + i % 100};
		frame_id frame =
			catalog_frame(catalog, (struct frame_key){0x1000 + i * 40, module, 0, FRAME_USER});

		catalog_name_frame(catalog, frame, &symbol, 1);
		maker->frames[i / CALL_SITES][i % CALL_SITES] = frame;
	}
	maker->stacks[0] = catalog_stack(catalog, 0, maker->frames[0][0]);
	for (unsigned i = 1; i < STACKS; i++) {
		unsigned parent = below(maker, i), syscalls = 1 + below(maker, 5);

		while (depths[parent] + syscalls > DEPTH_MAX)
			parent = below(maker, i);
		depths[i] = depths[parent] + syscalls;
		maker->stacks[i] = maker->stacks[parent];
		while (syscalls--)
			maker->stacks[i] = catalog_stack(
				catalog, maker->stacks[i],
				maker->frames[below(maker, FUNCTIONS)][below(maker, CALL_SITES)]);
	}
}

// A few stacks are hot, and there is a long tail.
static stack_id pick_stack(struct maker *maker)
{
	return maker->stacks[below(maker, 1 + below(maker, 1 + below(maker, STACKS)))];
}

static void make_wait(struct maker *maker, struct interval *interval)
{
	static const char *const syscalls[] = {"futex", "futex", "epoll_wait", "fdatasync",
					       "clock_nanosleep"};
	unsigned choice = below(maker, COUNT_OF(syscalls));

	interval->state = STATE_BLOCKED;
	interval->flags = INTERVAL_EXACT;
	interval->weight = NS_PER_MS + below(maker, 8 * NS_PER_MS);
	interval->syscall = catalog_string(maker->catalog, syscalls[choice]);
	interval->waker_kind = choice < 2    ? WAKER_THREAD
			       : choice == 2 ? WAKER_NETWORK
			       : choice == 3 ? WAKER_DISK
					     : WAKER_TIMER;
	if (interval->waker_kind == WAKER_THREAD) {
		interval->waker_thread = interval->thread + 1 + below(maker, 8);
		if (interval->waker_thread >= maker->thread_count)
			interval->waker_thread = 0;
		interval->waker_stack = maker->stacks[below(maker, 100)];
	}
}

// Returns when the thread ends.
static uint64_t make_thread(struct maker *maker, uint32_t index, uint64_t start_ns, uint64_t samples)
{
	uint32_t leader = index - index % THREADS_PER_PROCESS;
	struct thread thread = {.pid = 1000 + leader,
				.tid = 1000 + index,
				.parent = !index            ? NO_THREAD
					  : index == leader ? 0
							    : leader,
				.name = numbered(maker, "worker-", index),
				.start_ns = start_ns,
				.end_ns = start_ns};

	maker->sink.thread(maker->sink.context, index, &thread);
	for (uint64_t i = 0; i < samples; i++) {
		struct interval interval = {.start_ns = thread.end_ns,
					    .weight = NS_PER_MS - 20000 + below(maker, 40000),
					    .thread = index,
					    .name = thread.name,
					    .stack = pick_stack(maker),
					    .count = 1,
					    .counter = WALL_TIME,
					    .cpu = (int16_t)((index + i / 64) % 64)};
		unsigned dice = below(maker, 10);

		if (dice < 2)
			make_wait(maker, &interval);
		else if (dice == 2)
			interval.state = STATE_RUNNABLE;
		thread.end_ns = interval.end_ns = interval.start_ns + interval.weight;
		maker->sink.interval(maker->sink.context, &interval);
	}
	maker->sink.thread(maker->sink.context, index, &thread);
	return thread.end_ns;
}

static int compare_ends(const void *a, const void *b)
{
	return COMPARE(((const struct interval *)a)->end_ns, ((const struct interval *)b)->end_ns);
}

int main(int argc, char **argv)
{
	static struct maker maker = {.seed = {1, 2, 3}};
	uint64_t samples, threads;
	struct error err;

	if (argc != 4 || !parse_number(argv[2], 1, UINT32_MAX, &samples) ||
	    !parse_number(argv[3], 1, 1 << 20, &threads)) {
		fputs("Usage: make_recording FILE SAMPLES THREADS\n", stderr);
		return 2;
	}
	AUTO(profile) struct profile *profile = profile_new();
	struct profile_info *info = &profile->info;
	*info = (struct profile_info){.backend = catalog_string(profile->catalog, "bpf"),
				      .command = catalog_string(profile->catalog, "server --made-up"),
				      .start_ns = NS_PER_S,
				      .period_ns = NS_PER_MS,
				      .wait_threshold_ns = NS_PER_MS,
				      .stacks = samples,
				      .complete_stacks = samples,
				      .user_captures = samples,
				      .has_wall_time = true,
				      .has_wakers = true,
				      .finished = true};
	maker.catalog = profile->catalog;
	maker.sink = profile_sink(profile);
	maker.thread_count = threads;
	make_stacks(&maker);
	for (uint32_t i = 0; i < threads; i++) {
		uint64_t end_ns = make_thread(&maker, i, info->start_ns, (samples + i) / threads);

		info->end_ns = MAX(info->end_ns, end_ns);
	}
	vector_sort(&profile->intervals, compare_ends); // The order in which a recorder writes them.
	AUTO_CLOSE int fd = open(argv[1], O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	if (fd < 0 ? fail_errno(&err, "creating %s", argv[1]) : store_write_profile(fd, profile, &err))
		return 0;
	fprintf(stderr, "%s\n", err.message);
	return 1;
}
