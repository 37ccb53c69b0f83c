// Decoding kernel records: every field of a sample, and records that are shorter than they claim.
#include "base/cleanup.h"
#include "base/memory.h"
#include "base/number.h"
#include "perfabi/translate.h"
#include "support/unit.h"

#define PAIR(low, high) ((uint64_t)(high) << 32 | (low))

static const struct perf_event_attr everything = {
	.sample_type = (PERF_SAMPLE_WEIGHT_STRUCT << 1) - 1 - PERF_SAMPLE_WEIGHT,
	.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID | PERF_FORMAT_LOST | PERF_FORMAT_TOTAL_TIME_RUNNING,
	.branch_sample_type = PERF_SAMPLE_BRANCH_HW_INDEX | SAMPLE_BRANCH_COUNTERS,
	.sample_regs_user = 0x3c0, // BP, SP, IP and the flags.
	.sample_regs_intr = 0x3,
	.sample_id_all = true,
};

// clang-format off
static const uint64_t full_sample[] = {
        11, 0x1000, PAIR(7, 8), 500, 0xadd, 11, 12, 3, 99,                // From the identifier to the period.
        2, 400, 21, 11, 0, 22, 13, 0,                                     // A group of two.
        5, PERF_CONTEXT_KERNEL, 0xf1, 0xf2, PERF_CONTEXT_USER, 0x1000,    // The callchain.
        PAIR(4, 0xabcd),                                                  // Raw data.
        1, 0, 0x10, 0x20, 0, 0,                                           // A branch, its index and counter.
        PERF_SAMPLE_REGS_ABI_64, 0x7010, 0x7000, 0x1000, 0x246,
        24, 0x51, 0x52, 0, 16,                                            // A stack, two thirds full.
        1, 2, 3,                                                          // Weight, source and transaction.
        PERF_SAMPLE_REGS_ABI_64, 1, 2,
        4, 5, 6, 7,                                                       // Address, cgroup and page sizes.
        8, 0x8202,                                                        // The trace.
};
// clang-format on

// In memory of just its size, so that the sanitizer sees a read past it.
static struct perf_event_header *make_record(uint32_t type, uint16_t misc, const uint64_t *words,
					     size_t count)
{
	struct perf_event_header *header = allocate(count + 1, sizeof(*words));

	*header = (struct perf_event_header){type, misc, (count + 1) * sizeof(*words)};
	memcpy(header + 1, words, count * sizeof(*words));
	return header;
}

static void every_field_is_found(void **state)
{
	AUTO_FREE struct perf_event_header *header =
		make_record(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL, full_sample, COUNT_OF(full_sample));
	struct perf_record record;
	struct perf_value value;
	struct sample_stack stack;
	struct event event;

	(void)state;
	assert_int_equal(perf_record_id(&everything, header), 11);
	assert_int_equal(perf_record_time(&everything, header), 500);
	assert_true(perf_record_decode(&everything, header, &record));
	assert_int_equal(cursor_u32(&record.raw), 0xabcd);
	assert_int_equal(record.branches.size, sizeof(struct perf_branch_entry));
	assert_true(perf_record_next_value(&record, &value) && value.id == 11 && value.count == 21);
	assert_true(perf_record_next_value(&record, &value) && value.id == 13 && value.count == 22);
	assert_false(perf_record_next_value(&record, &value));

	assert_int_equal(perf_record_translate(&record, &stack, &event), TRANSLATED);
	assert_true(event.pid == 7 && event.tid == 8 && event.cpu == 3 && event.sample.period == 99);

	const struct raw_stack *raw = event.stack;

	assert_true(raw->kernel_count == 2 && raw->kernel[1] == 0xf2 && raw->user_count == 1);
	assert_int_equal(raw->registers.known, 1 << REGISTER_FP | 1 << REGISTER_SP | 1 << REGISTER_IP);
	assert_int_equal(raw->registers.value[REGISTER_FP], 0x7010);
	assert_true(raw->pieces[0].address == 0x7000 && raw->pieces[0].size == 16 && !raw->copy_is_cut);
	assert_true(raw->trace_size == 8 && raw->trace[1] == 0x82);
}

static void a_sample_cut_anywhere_is_refused(void **state)
{
	(void)state;
	for (size_t count = 0; count < COUNT_OF(full_sample); count++) {
		AUTO_FREE struct perf_event_header *header =
			make_record(PERF_RECORD_SAMPLE, 0, full_sample, count);
		struct perf_record record;

		assert_false(perf_record_decode(&everything, header, &record));
	}
}

static void a_count_cannot_overflow_into_a_small_size(void **state)
{
	const uint64_t words[] = {(UINT64_C(1) << 61) + 1, 0x1000};
	AUTO_FREE struct perf_event_header *header =
		make_record(PERF_RECORD_SAMPLE, 0, words, COUNT_OF(words));
	struct perf_record record;

	(void)state;
	assert_false(perf_record_decode(&(struct perf_event_attr){.sample_type = PERF_SAMPLE_CALLCHAIN},
					header, &record));
}

static void a_mapping_gives_its_build_id_and_sample_id(void **state)
{
	const struct perf_event_attr attr = {.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
							    PERF_SAMPLE_ID | PERF_SAMPLE_CPU,
					     .sample_id_all = true};
	const uint64_t words[] = {PAIR(7, 8), 0x1000, 0x2000,     0x3000,         PAIR(8, 0xcdab),
				  0,          0,      PAIR(5, 2), 'a' << 8 | '/', PAIR(7, 8),
				  500,        11,     3};
	AUTO_FREE struct perf_event_header *header =
		make_record(PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER | PERF_RECORD_MISC_MMAP_BUILD_ID, words,
			    COUNT_OF(words));
	struct perf_record record;
	struct sample_stack stack;
	struct event event;

	(void)state;
	assert_int_equal(perf_record_id(&attr, header), 11);
	assert_int_equal(perf_record_time(&attr, header), 500);
	assert_true(perf_record_decode(&attr, header, &record));
	assert_int_equal(perf_record_translate(&record, &stack, &event), TRANSLATED);
	assert_string_equal(event.text, "/a");
	assert_true(event.type == EVENT_MAP && event.cpu == 3 && event.map.file_offset == 0x3000);
	assert_memory_equal(&event.map.build_id, (&(struct build_id){8, {0xab, 0xcd}}),
			    sizeof(struct build_id));
}

static void a_build_id_flag_left_by_another_listener_is_ignored(void **state)
{
	static const uint32_t majors[] = {0, 8, 254, 259}; // tmpfs, SCSI, virtio and NVMe.
	const struct perf_event_attr attr = {0};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(majors); i++) {
		const uint64_t words[] = {PAIR(7, 8), 0x1000,     0x2000,        0, PAIR(majors[i], 1), 1234,
					  0x5eed,     PAIR(5, 2), 'a' << 8 | '/'};
		AUTO_FREE struct perf_event_header *header =
			make_record(PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER | PERF_RECORD_MISC_MMAP_BUILD_ID,
				    words, COUNT_OF(words));
		struct perf_record record;
		struct sample_stack stack;
		struct event event;

		assert_true(perf_record_decode(&attr, header, &record));
		assert_int_equal(perf_record_translate(&record, &stack, &event), TRANSLATED);
		assert_true(event.map.build_id.size == 0 && event.map.inode == 1234);
	}
}

static void flags_lie_where_the_headers_put_them(void **state)
{
	struct perf_event_attr attr = {.sigtrap = true};

	(void)state;
	attr_set_flag(&attr, ATTR_DEFER_CALLCHAIN, false);
	assert_true(attr.sigtrap);
	attr_set_flag(&attr, ATTR_DEFER_CALLCHAIN - 1, false);
	attr_set_flag(&attr, ATTR_DEFER_OUTPUT, true);
	assert_false(attr.sigtrap);
	attr_set_flag(&attr, ATTR_DEFER_CALLCHAIN - 1, true);
	assert_true(attr.sigtrap);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_field_is_found),
		cmocka_unit_test(a_sample_cut_anywhere_is_refused),
		cmocka_unit_test(a_count_cannot_overflow_into_a_small_size),
		cmocka_unit_test(a_mapping_gives_its_build_id_and_sample_id),
		cmocka_unit_test(a_build_id_flag_left_by_another_listener_is_ignored),
		cmocka_unit_test(flags_lie_where_the_headers_put_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
