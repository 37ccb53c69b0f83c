// Takes stack copies of a running program, then times dwell's walker and libunwind's remote one on them.
//
//   unwind_speed SAMPLES ROUNDS COMMAND...    prints a line a round: each one's nanoseconds a frame, and its
//   frames
#include <inttypes.h>
#include <libunwind.h>

#include "base/number.h"
#include "base/vector.h"
#include "model/stack_copy.h"
#include "support/tracee.h"
#include "unwind/cfi_index.h"
#include "unwind/walker.h"

// libunwind exports this for remote users such as perf, but does not declare it.
int UNW_OBJ(dwarf_search_unwind_table)(unw_addr_space_t, unw_word_t, unw_dyn_info_t *, unw_proc_info_t *, int,
				       void *);

enum { WARM_UP_US = 20000, WARM_UP_STOPS = 15, SAMPLE_GAP_US = 500, PEER_CACHE_ENTRIES = 16384 };

struct sample {
	struct registers registers;
	struct stack_piece piece;
};

struct bench {
	VECTOR(struct sample) samples;
	struct address_space space;
	struct walker *walker;
	unw_addr_space_t peer;
	const struct sample *sample;
	// The binary whose tables libunwind is reading, and where it is loaded.
	const struct binary *binary;
	uint64_t bias;
};

static int find_procedure(unw_addr_space_t peer, unw_word_t ip, unw_proc_info_t *info, int wants_rules,
			  void *context)
{
	struct bench *bench = context;
	const struct mapping *mapping = address_space_find(bench->space, ip);
	struct cfi_index index = {0};
	uint64_t address;

	if (!mapping || !mapping->binary ||
	    !binary_offset_to_address(mapping->binary, mapping_file_offset(mapping, ip), &address))
		return -UNW_ENOINFO;
	struct section header = binary_section(mapping->binary, ".eh_frame_hdr");

	if (!cfi_index_use_header(&index, header))
		return -UNW_ENOINFO;
	bench->binary = mapping->binary;
	bench->bias = ip - address;
	unw_dyn_info_t table = {
		.start_ip = mapping->start, .end_ip = mapping->end, .format = UNW_INFO_FORMAT_REMOTE_TABLE};

	table.u.rti.segbase = bench->bias + header.address;
	table.u.rti.table_data = table.u.rti.segbase + (uint64_t)(index.header.bytes - header.bytes);
	table.u.rti.table_len = index.header.size / sizeof(unw_word_t);
	return UNW_OBJ(dwarf_search_unwind_table)(peer, ip, &table, info, wants_rules, context);
}

static int read_memory(unw_addr_space_t peer, unw_word_t address, unw_word_t *value, int writes,
		       void *context)
{
	struct bench *bench = context;
	const struct stack_piece *piece = &bench->sample->piece;

	(void)peer, (void)writes;
	*value = 0;
	if (stack_piece_holds(piece, address, sizeof(*value))) {
		memcpy(value, piece->bytes + (address - piece->address), sizeof(*value));
	} else if (bench->binary) {
		struct section bytes = binary_bytes_at_address(bench->binary, address - bench->bias);

		if (bytes.bytes)
			memcpy(value, bytes.bytes, MIN(bytes.size, sizeof(*value)));
	}
	return 0;
}

static int read_register(unw_addr_space_t peer, unw_regnum_t number, unw_word_t *value, int writes,
			 void *context)
{
	const struct bench *bench = context;

	(void)peer, (void)writes;
	if (number >= X86_REGISTER_COUNT)
		return -UNW_EBADREG;
	*value = bench->sample->registers.value[number];
	return 0;
}

static int find_no_dynamic_code(unw_addr_space_t peer, unw_word_t *address, void *context)
{
	(void)peer, (void)address, (void)context;
	return -UNW_ENOINFO;
}

static void release_nothing(unw_addr_space_t peer, unw_proc_info_t *info, void *context)
{
	(void)peer, (void)info, (void)context;
}

static uint64_t walk_with_peer(struct bench *bench)
{
	unw_cursor_t cursor;
	unw_word_t ip;
	uint64_t frames = 0;

	if (unw_init_remote(&cursor, bench->peer, bench) != 0)
		return 0;
	do
		frames += unw_get_reg(&cursor, UNW_REG_IP, &ip) == 0;
	while (frames < USER_DEPTH_MAX && unw_step(&cursor) > 0);
	return frames;
}

static uint64_t walk_with_dwell(struct bench *bench)
{
	struct raw_stack stack = {
		.registers = bench->sample->registers, .pieces = &bench->sample->piece, .piece_count = 1};

	return walker_walk(bench->walker, bench->space, &stack).count;
}

static uint64_t walk_all(struct bench *bench, uint64_t (*walk)(struct bench *))
{
	uint64_t frames = 0;

	vector_for_each (sample, &bench->samples) {
		bench->sample = sample;
		frames += walk(bench);
	}
	return frames;
}

// The first pass warms the caches that the other unwinder has just emptied.
static void time_walks(struct bench *bench, uint64_t (*walk)(struct bench *))
{
	walk_all(bench, walk);
	uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID), frames = walk_all(bench, walk);

	printf("%.2f %" PRIu64 " ", (double)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / (double)frames,
	       frames);
}

static void take_samples(struct bench *bench, struct tracee *tracee, size_t count)
{
	for (int i = 0; i < WARM_UP_STOPS; i++)
		tracee_run_for(tracee, WARM_UP_US);
	while (bench->samples.count < count && tracee_run_for(tracee, SAMPLE_GAP_US) &&
	       tracee_capture(tracee)) {
		struct sample sample = {tracee->stack.registers, tracee->piece};

		sample.piece.bytes =
			memcpy(allocate(sample.piece.size, 1), sample.piece.bytes, sample.piece.size);
		vector_push(&bench->samples, sample);
	}
	bench->space = machine_space(tracee->machine, tracee->pid);
}

int main(int argc, char **argv)
{
	unw_accessors_t accessors = {.find_proc_info = find_procedure,
				     .put_unwind_info = release_nothing,
				     .get_dyn_info_list_addr = find_no_dynamic_code,
				     .access_mem = read_memory,
				     .access_reg = read_register};
	AUTO(tracee) struct tracee tracee = {0};

	if (argc < 4 || !tracee_start(&tracee, argv + 3))
		return 1;
	struct bench bench = {.walker = walker_new(CALL_GRAPH_AUTO),
			      .peer = unw_create_addr_space(&accessors, 0)};

	unw_set_caching_policy(bench.peer, UNW_CACHE_PER_THREAD);
	unw_set_cache_size(bench.peer, PEER_CACHE_ENTRIES, 0);
	take_samples(&bench, &tracee, strtoul(argv[1], NULL, 10));
	for (long rounds = strtol(argv[2], NULL, 10); rounds > 0; rounds--) {
		time_walks(&bench, walk_with_dwell);
		time_walks(&bench, walk_with_peer);
		putchar('\n');
	}
	vector_for_each (sample, &bench.samples)
		free((void *)sample->piece.bytes);
	vector_free(&bench.samples);
	walker_free(bench.walker);
	unw_destroy_addr_space(bench.peer);
	return 0;
}
