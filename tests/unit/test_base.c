// The containers, the cursor, safe text and safe files.
#include <fcntl.h>
#include <sys/stat.h>

#include "base/cursor.h"
#include "base/file.h"
#include "base/intern.h"
#include "base/json.h"
#include "base/number.h"
#include "base/text.h"
#include "sources/ordered_events.h"
#include "support/random.h"
#include "support/unit.h"

static void the_map_agrees_with_an_array(void **state)
{
	enum { KEYS = 500 };
	AUTO(id_map) struct id_map map = {0};
	uint64_t truth[KEYS] = {0}, random = 1;

	(void)state;
	for (int step = 0; step < 100000; step++) {
		uint64_t key = random_below(&random, KEYS);

		assert_int_equal(id_map_get(&map, key << 32), truth[key]);
		truth[key] = random_below(&random, 3);
		id_map_set(&map, key << 32, truth[key]);
	}
}

static void equal_bytes_get_one_id(void **state)
{
	AUTO(intern_table) struct intern_table table = {0};

	(void)state;
	for (uint32_t i = 0; i < 20000; i++)
		assert_int_equal(intern(&table, &(uint32_t){i % 5000}, sizeof(i)), i % 5000);
}

static void a_cursors_failure_sticks(void **state)
{
	struct cursor in = cursor_over("\xe5\x8e\x26\x7f"
				       "abc",
				       7);

	(void)state;
	assert_int_equal(cursor_uleb(&in), 624485);
	assert_int_equal(cursor_sleb(&in), -1);
	assert_string_equal(cursor_string(&in), ""); // It has no NUL.
	assert_true(in.failed);
	cursor_seek(&in, 0);
	assert_int_equal(cursor_u8(&in), 0);
}

static void hostile_names_stay_text(void **state)
{
	const char *name = "\033[2J</script>\xff;\"\xc3\xa9\xc2\x9b\n";
	AUTO_FREE char *safe = text_safe(name, ";");
	AUTO_FREE char *quoted = NULL;
	size_t size;
	struct json json = {.out = open_memstream(&quoted, &size)};

	(void)state;
	assert_string_equal(safe, "\\x1b[2J</script>\\xff\\x3b\"\xc3\xa9\\xc2\\x9b\\x0a");
	json_string(&json, NULL, name);
	fclose(json.out);
	assert_string_equal(quoted, "\"\\u001b[2J\\u003c/script>\\\\xff;\\\"\xc3\xa9\\u009b\\u000a\"\n");
}

static void times_read_and_print_as_people_write_them(void **state)
{
	static const char *const refused[] = {"", "-1", "1e9", "nan", "5 parsecs", "0x10", "99999999999h"};
	uint64_t ns;

	(void)state;
	assert_true(parse_duration("1.5", NS_PER_S, &ns) && ns == 1500 * NS_PER_MS);
	assert_true(parse_duration("2m", NS_PER_MS, &ns) && ns == 120 * NS_PER_S);
	for (size_t i = 0; i < COUNT_OF(refused); i++)
		assert_false(parse_duration(refused[i], NS_PER_S, &ns));
	assert_string_equal(format_duration(999600).text, "1.00 ms");
	assert_string_equal(format_count(1234567).text, "1,234,567");
}

static void a_targets_path_cannot_leave_its_root_or_hang(void **state)
{
	char folder[] = "/tmp/dwell-test-XXXXXX";
	AUTO_CLOSE int root = open(mkdtemp(folder) ?: "", O_DIRECTORY);

	(void)state;
	assert_int_equal(symlinkat("/etc/passwd", root, "link") | mkfifoat(root, "fifo", 0600) |
				 mknodat(root, "file", S_IFREG | 0600, 0),
			 0);
	assert_int_equal(file_open_regular(root, "/link", NULL), -1);
	assert_int_equal(file_open_regular(root, "../../etc/passwd", NULL), -1);
	assert_int_equal(file_open_regular(root, "/fifo", NULL), -1);
	AUTO_CLOSE int file = file_open_regular(root, "/file", NULL);
	assert_true(file >= 0);
	assert_int_equal(unlinkat(root, "link", 0) | unlinkat(root, "fifo", 0) | unlinkat(root, "file", 0) |
				 rmdir(folder),
			 0);
}

// Each event's stack holds its own time, and its TID is its place in the order of arrival.
static void check_order(void *context, const struct event *event)
{
	struct event *last = context;

	if (event->type == EVENT_TICK)
		return;
	assert_true(event->time_ns > last->time_ns ||
		    (event->time_ns == last->time_ns && event->tid > last->tid));
	assert_memory_equal(event->stack->pieces[0].bytes, &event->time_ns, sizeof(event->time_ns));
	*last = (struct event){.time_ns = event->time_ns, .tid = event->tid, .pid = last->pid + 1};
}

static void queued_events_come_out_whole_and_in_time_order(void **state)
{
	enum { COUNT = 5000, DISORDER = 100 };
	AUTO(order) struct order *order = order_new();
	struct event last = {0};
	uint64_t random = 1;

	(void)state;
	for (int32_t i = 1; i <= COUNT; i++) {
		uint64_t time_ns = (uint64_t)i + 1 + random_below(&random, DISORDER);
		struct raw_stack stack = {
			.pieces = &(struct stack_piece){0, (uint8_t *)&time_ns, sizeof(time_ns)},
			.piece_count = 1};

		event_emit(order_sink(order), &(struct event){.tid = i, .time_ns = time_ns, .stack = &stack});
		order_release(order, i < COUNT ? (uint64_t)i : UINT64_MAX,
			      (struct event_sink){check_order, &last});
	}
	assert_int_equal(last.pid, COUNT);
	assert_int_equal(order_queued_bytes(order), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_map_agrees_with_an_array),
		cmocka_unit_test(equal_bytes_get_one_id),
		cmocka_unit_test(a_cursors_failure_sticks),
		cmocka_unit_test(hostile_names_stay_text),
		cmocka_unit_test(times_read_and_print_as_people_write_them),
		cmocka_unit_test(a_targets_path_cannot_leave_its_root_or_hang),
		cmocka_unit_test(queued_events_come_out_whole_and_in_time_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
