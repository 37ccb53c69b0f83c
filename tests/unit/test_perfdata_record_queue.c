// The queue that orders a perf.data's records: nothing is dropped, and memory stays bounded without rounds.
#include "sources/perfdata/record_queue.h"
#include "support/unit.h"

enum { BUFFERS = 5, RECORDS_PER_DRAIN = 50 };

struct seen {
	uint64_t count, last_ns;
	uint32_t last_number;
};

static void expect_in_order(void *context, const struct queued_record *record)
{
	struct seen *seen = context;

	assert_true(record->time_ns > seen->last_ns ||
		    (record->time_ns == seen->last_ns && record->event > seen->last_number));
	if (record->block)
		assert_int_equal(record->header->type, record->event);
	*seen = (struct seen){seen->count + 1, record->time_ns, record->event};
}

// As perf writes them: each buffer's records in order, one buffer after another.
static void drain_buffers(uint32_t drains, uint16_t record_bytes, bool copied)
{
	static struct perf_event_header record[1024];
	struct seen seen = {0};
	struct queue queue = {.deliver = expect_in_order, .context = &seen};
	uint32_t number = 0;
	unsigned seed = 1;

	for (uint64_t drain = 0; drain < (uint64_t)drains * BUFFERS; drain++) {
		uint64_t time_ns = 1 + drain / BUFFERS * 100;

		for (int i = 0; i < RECORDS_PER_DRAIN; i++, time_ns += rand_r(&seed) % 3) {
			record[0] = (struct perf_event_header){.type = ++number, .size = record_bytes};
			queue_add(
				&queue,
				(struct queued_record){.time_ns = time_ns, .header = record, .event = number},
				copied);
			assert_true(queue.records.count < QUEUE_RECORDS_MAX &&
				    queue.copied_bytes <= QUEUE_COPIED_BYTES_MAX);
		}
	}
	assert_in_range(seen.count, 1, number - 1);
	queue_release(&queue, UINT64_MAX);
	assert_int_equal(seen.count, number);
	assert_int_equal(queue.late_records, 0);
	queue_free(&queue);
}

static void many_records_without_rounds(void **state)
{
	(void)state;
	drain_buffers(3000, 8, false);
}

static void many_copied_bytes_without_rounds(void **state)
{
	(void)state;
	drain_buffers(60, 8188, true);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(many_records_without_rounds),
		cmocka_unit_test(many_copied_bytes_without_rounds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
