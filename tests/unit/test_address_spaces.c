// Address spaces through mmap, fork, exec and exit, and binaries whose files change.
#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/number.h"
#include "binary/machine.h"
#include "support/unit.h"

enum {
	PAGE = 4096,
	PARENT = 5000001, // Above any real PID.
	CHILD
};

static const struct binary_home HERE = {.root_fd = AT_FDCWD};

static void map_pages(struct machine *machine, int32_t pid, uint64_t first, uint64_t count, const char *path)
{
	machine_map(machine, pid, &(struct mapping_report){first * PAGE, count * PAGE, .path = path});
}

static const char *path_at(const struct machine *machine, int32_t pid, uint64_t page)
{
	const struct mapping *mapping = address_space_find(machine_space(machine, pid), page * PAGE);

	return !mapping ? "nothing" : mapping->binary ? binary_path(mapping->binary) : "jit";
}

static void the_latest_mapping_of_each_page_wins(void **state)
{
	enum { PAGES = 40 };
	static const char *const paths[] = {"/a", "/b", "/c"};
	AUTO(machine) struct machine *machine = machine_new(&(struct machine_options){0});
	const char *owners[2 * PAGES] = {0};
	uint64_t offsets[2 * PAGES] = {0};
	unsigned seed = 1;

	(void)state;
	for (int round = 0; round < 500; round++) {
		uint64_t first = rand_r(&seed) % PAGES, count = rand_r(&seed) % 9;

		map_pages(machine, PARENT, first, count, paths[round % 3]);
		for (uint64_t i = 0; i < count; i++) {
			owners[first + i] = paths[round % 3];
			offsets[first + i] = i * PAGE;
		}
		for (uint64_t page = 0; page < 2 * PAGES; page++) {
			const struct mapping *mapping =
				address_space_find(machine_space(machine, PARENT), page * PAGE);

			assert_string_equal(path_at(machine, PARENT, page),
					    owners[page] ? owners[page] : "nothing");
			if (mapping)
				assert_int_equal(mapping_file_offset(mapping, page * PAGE), offsets[page]);
		}
	}
}

static void a_child_has_its_parents_mappings_until_it_calls_exec(void **state)
{
	AUTO(machine) struct machine *machine = machine_new(&(struct machine_options){0});

	(void)state;
	map_pages(machine, PARENT, 1, 1, "/program (deleted)");
	machine_fork(machine, CHILD, PARENT);
	map_pages(machine, PARENT, 1, 2, "//anon");
	assert_string_equal(path_at(machine, CHILD, 1), "/program");
	machine_exec(machine, CHILD);
	assert_string_equal(path_at(machine, CHILD, 1), "nothing");
	assert_string_equal(path_at(machine, PARENT, 1), "jit");
}

// A file cannot be asked for the bytes. A program cannot unload itself, though it can a library.
static void in_a_file_only_the_programs_own_code_is_taken_to_be_copied(void **state)
{
	AUTO(machine) struct machine *machine = machine_new(&(struct machine_options){0});

	(void)state;
	map_pages(machine, PARENT, 1, 3, "/program");
	map_pages(machine, PARENT, 5, 3, "/library");
	map_pages(machine, PARENT, 2, 1, "//anon");
	map_pages(machine, PARENT, 6, 1, "//anon");
	assert_string_equal(path_at(machine, PARENT, 2), "/program");
	assert_int_equal(address_space_find(machine_space(machine, PARENT), 2 * PAGE)->file_offset, PAGE);
	assert_string_equal(path_at(machine, PARENT, 6), "jit");
}

static bool is_trusted(const struct machine *machine, int32_t pid, uint64_t page)
{
	return machine_trusts(machine, address_space_find(machine_space(machine, pid), page * PAGE));
}

static void after_a_gap_only_what_a_snapshot_bears_out_is_trusted(void **state)
{
	AUTO(machine) struct machine *machine = machine_new(&(struct machine_options){0});
	const struct mapping_report now[] = {{PAGE, PAGE, .path = "/program (deleted)"},
					     {2 * PAGE, PAGE, .path = "/new.so"},
					     {3 * PAGE, PAGE, .path = "/unloaded.so", .is_data = true}};
	struct maps_snapshot snapshot = {now, 3};

	(void)state;
	map_pages(machine, PARENT, 1, 1, "/program");
	map_pages(machine, PARENT, 2, 1, "/replaced.so");
	map_pages(machine, PARENT, 3, 1, "/unloaded.so");
	machine_begin_gap(machine);
	machine_confirm(machine, PARENT, snapshot);
	assert_true(is_trusted(machine, PARENT, 1));
	assert_false(is_trusted(machine, PARENT, 2) || is_trusted(machine, PARENT, 3));

	machine_fork(machine, CHILD, PARENT);
	machine_end_gap(machine);
	assert_false(is_trusted(machine, CHILD, 1));
	assert_true(machine_doubts(machine, PARENT) && machine_doubts(machine, CHILD));
	machine_adopt_snapshot(machine, PARENT, snapshot);
	machine_exec(machine, CHILD);
	assert_false(machine_doubts(machine, PARENT) || machine_doubts(machine, CHILD));
	assert_string_equal(path_at(machine, PARENT, 2), "/new.so");
	assert_string_equal(path_at(machine, PARENT, 3), "nothing");
}

static void a_storm_of_processes_leaves_only_what_is_alive_or_kept(void **state)
{
	AUTO(machine) struct machine *machine = machine_new(&(struct machine_options){0});

	(void)state;
	machine_add_thread(machine, PARENT, PARENT);
	machine_add_thread(machine, PARENT, 7);
	map_pages(machine, PARENT, 1, 1, "/alive");
	machine_exit_thread(machine, PARENT, PARENT);
	map_pages(machine, CHILD, 1, 1, "/kept");
	map_pages(machine, CHILD, 2, 1, "/srv/jit-12.dump");
	struct binary *kept = machine_space(machine, CHILD).mappings[0].binary;
	const struct jit_process *jit = machine_keep_jit_process(machine, CHILD);

	machine_keep_binary(machine, kept);
	for (int32_t pid = CHILD; pid < CHILD + 3000; pid++) {
		AUTO_FREE char *path = format_string("/conftest%d", pid);

		map_pages(machine, pid, 1, 1, path);
		machine_exit_thread(machine, pid, pid);
		assert_string_equal(path_at(machine, pid, 1), path);
	}
	assert_int_equal(machine_space(machine, CHILD).count, 0);
	assert_string_equal(path_at(machine, PARENT, 1), "/alive");
	assert_string_equal(binary_path(kept), "/kept");
	assert_true(jit->ended);
	assert_string_equal(jit->dump_path, "/srv/jit-12.dump");
}

static int map_own_code(struct dl_phdr_info *info, size_t size, void *machine)
{
	(void)size;
	for (const ElfW(Phdr) *header = info->dlpi_phdr; header < info->dlpi_phdr + info->dlpi_phnum;
	     header++)
		if (header->p_type == PT_LOAD && (header->p_flags & PF_X))
			machine_map(machine, PARENT,
				    &(struct mapping_report){info->dlpi_addr + header->p_vaddr,
							     header->p_memsz, header->p_offset,
							     .path = "/proc/self/exe"});
	return 1;
}

static void a_variable_in_bss_belongs_to_its_binary(void **state)
{
	static int lock;
	AUTO(machine) struct machine *machine = machine_new(&(struct machine_options){0});
	uint64_t address;

	dl_iterate_phdr(map_own_code, machine);
	assert_non_null(address_space_find_data(machine_space(machine, PARENT), (uintptr_t)&lock, &address));
	assert_int_equal(address, (uintptr_t)&lock - _r_debug.r_map->l_addr);
	assert_null(address_space_find_data(machine_space(machine, PARENT), (uintptr_t)&state, &address));
}

static void a_file_with_another_build_id_is_refused(void **state)
{
	struct error err;

	(void)state;
	assert_null(binary_open("/proc/self/exe", &(struct build_id){2, {0xab, 0xcd}}, HERE, &err));
	assert_non_null(strstr(err.message, "but abcd ran"));
}

static void write_copy(int fd, const char *path)
{
	size_t size;
	AUTO_FREE char *bytes = file_read_path(path, SIZE_MAX / 2, &size, NULL);

	assert_int_equal(pwrite(fd, bytes, size, 0), size);
}

// Loads a nameless copy of a program, and returns the descriptor to change it through.
static int load_copy(struct binary *binary)
{
	int fd = open("/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

	write_copy(fd, "/bin/sh");
	assert_true(binary_load_file(binary, fd, NULL));
	return fd;
}

static void a_file_cut_short_reads_as_zeros_and_is_dropped(void **state)
{
	AUTO(binary) struct binary *binary = binary_new("copy", NULL, HERE);
	AUTO_CLOSE int fd = load_copy(binary);
	struct section code = binary_section(binary, ".text");

	(void)state;
	assert_int_equal(ftruncate(fd, PAGE), 0);
	assert_int_equal(code.bytes[code.size - 1], 0);
	assert_false(binary_load(binary));
	assert_string_equal(binary_missing_reason(binary), "the file was overwritten in place");
}

static void a_file_overwritten_in_place_is_dropped_unless_detached(void **state)
{
	(void)state;
	for (int detaches = 0; detaches < 2; detaches++) {
		AUTO(binary) struct binary *binary = binary_new("copy", NULL, HERE);
		AUTO_CLOSE int fd = load_copy(binary);

		binary_detach(binary, detaches ? SIZE_MAX : 0);
		write_copy(fd, "/bin/ls");
		assert_int_equal(binary_load(binary), detaches);
		assert_int_equal(binary_section(binary, ".text").bytes != NULL, detaches);
	}
}

static struct binary *map_by_inode(struct machine *machine, int32_t pid, const char *path)
{
	struct stat status;

	assert_int_equal(stat(path, &status), 0);
	machine_map(machine, pid,
		    &(struct mapping_report){PAGE, PAGE, .device = status.st_dev, .inode = status.st_ino,
					     .path = path});
	return machine_space(machine, pid).mappings[0].binary;
}

static void a_program_that_is_overwritten_and_run_again_is_another_binary(void **state)
{
	AUTO(machine) struct machine *machine = machine_new(&(struct machine_options){.live = true});
	AUTO(binary) struct binary *shell = binary_open("/bin/sh", NULL, HERE, NULL);
	AUTO(binary) struct binary *lister = binary_open("/bin/ls", NULL, HERE, NULL);
	AUTO_CLOSE int fd = open("/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	AUTO_FREE char *path = format_string("/proc/self/fd/%d", fd);

	(void)state;
	write_copy(fd, "/bin/sh");
	struct binary *first = map_by_inode(machine, PARENT, path);

	machine_keep_binary(machine, first);
	assert_ptr_equal(map_by_inode(machine, CHILD, path), first);
	write_copy(fd, "/bin/ls");
	struct binary *second = map_by_inode(machine, CHILD + 1, path);

	assert_true(binary_load(first) && binary_load(second));
	assert_true(build_id_equal(binary_build_id(first), binary_build_id(shell)));
	assert_true(build_id_equal(binary_build_id(second), binary_build_id(lister)));
	assert_ptr_equal(map_by_inode(machine, CHILD + 2, path), second);
}

// Maps the open file under a path that need not lead to it.
static struct binary *map_as(struct machine *machine, int32_t pid, int fd, const char *path, uint64_t time_ns)
{
	struct stat status;

	assert_int_equal(fstat(fd, &status), 0);
	machine_map(machine, pid,
		    &(struct mapping_report){PAGE, PAGE, .device = status.st_dev, .inode = status.st_ino,
					     .path = path, .time_ns = time_ns});
	return machine_space(machine, pid).mappings[0].binary;
}

static void a_copy_does_not_stand_for_a_deleted_file_that_may_only_have_had_its_inode(void **state)
{
	AUTO(machine) struct machine *machine = machine_new(&(struct machine_options){.live = true});
	char path[] = "/tmp/dwell-program-XXXXXX";
	AUTO_CLOSE int fd = mkstemp(path);
	AUTO_FREE char *deleted = format_string("%s (deleted)", path);

	(void)state;
	write_copy(fd, "/bin/sh");
	struct binary *first = map_as(machine, PARENT, fd, path, 0);

	machine_keep_binary(machine, first);
	unlink(path);
	assert_ptr_equal(map_as(machine, PARENT, fd, deleted, 0), first);
	assert_false(binary_load(map_as(machine, CHILD, fd, path, 0)));
	assert_true(binary_load(first));
}

static void a_missing_file_is_found_later_only_if_it_has_not_been_written_since(void **state)
{
	(void)state;
	for (int is_rebuilt = 0; is_rebuilt < 2; is_rebuilt++) {
		AUTO(machine) struct machine *machine = machine_new(&(struct machine_options){.live = true});
		char hidden[] = "/tmp/dwell-program-XXXXXX";
		AUTO_CLOSE int fd = mkstemp(hidden);
		AUTO_FREE char *path = format_string("%s.run", hidden);

		write_copy(fd, "/bin/sh");
		// The file's time is either long before the first run, or after it.
		assert_int_equal(futimens(fd, is_rebuilt ? NULL : (struct timespec[2]){0}), 0);
		struct binary *first = map_as(machine, PARENT, fd, path, monotonic_ns() / 2);

		assert_int_equal(rename(hidden, path), 0);
		struct binary *second = map_as(machine, CHILD, fd, path, monotonic_ns());

		unlink(path);
		assert_true(binary_load(second));
		assert_int_equal(binary_load(first), !is_rebuilt);
	}
}

// As `cp -p` gives it, from a machine whose clock is ahead.
static void a_time_of_modification_that_was_only_copied_does_not_make_a_file_new(void **state)
{
	AUTO(machine) struct machine *machine = machine_new(&(struct machine_options){.live = true});
	char path[] = "/tmp/dwell-program-XXXXXX";
	AUTO_CLOSE int fd = mkstemp(path);

	(void)state;
	write_copy(fd, "/bin/sh");

	uint64_t ahead_ns = clock_ns(CLOCK_REALTIME) + 100 * NS_PER_MS;
	struct timespec ahead = {(time_t)(ahead_ns / NS_PER_S), (long)(ahead_ns % NS_PER_S)};
	assert_int_equal(futimens(fd, (struct timespec[2]){ahead, ahead}), 0);
	usleep(20000);
	uint64_t mapped_ns = monotonic_ns();
	usleep(100000);

	struct binary *binary = map_as(machine, PARENT, fd, path, mapped_ns);
	unlink(path);
	assert_true(binary_load(binary));
}

static uint64_t reads_so_far(void)
{
	AUTO_FREE char *text = file_read_path("/proc/self/io", PAGE, NULL, NULL);

	return text ? strtoull(strstr(text, "syscr:") + strlen("syscr:"), NULL, 10) : 0;
}

static void a_jits_own_file_is_not_searched_for_a_binary_at_each_mapping(void **state)
{
	enum { PAGES = 1000 };
	AUTO(machine) struct machine *machine = machine_new(&(struct machine_options){.live = true});
	uint64_t reads_before = reads_so_far();

	(void)state;
	if (!reads_before) {
		print_message("this kernel does not count reads\n");
		skip();
	}

	char path[] = "/tmp/dwell-code-XXXXXX";
	AUTO_CLOSE int fd = mkstemp(path);

	assert_int_equal(ftruncate(fd, (off_t)PAGES * PAGE), 0);
	for (uint64_t page = 1; page < PAGES; page++)
		machine_map(machine, PARENT,
			    &(struct mapping_report){page * PAGE, PAGE, page * PAGE, .path = path});
	unlink(path);
	assert_in_range(reads_so_far() - reads_before, 1, 10 * PAGES);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_latest_mapping_of_each_page_wins),
		cmocka_unit_test(a_child_has_its_parents_mappings_until_it_calls_exec),
		cmocka_unit_test(after_a_gap_only_what_a_snapshot_bears_out_is_trusted),
		cmocka_unit_test(in_a_file_only_the_programs_own_code_is_taken_to_be_copied),
		cmocka_unit_test(a_storm_of_processes_leaves_only_what_is_alive_or_kept),
		cmocka_unit_test(a_variable_in_bss_belongs_to_its_binary),
		cmocka_unit_test(a_file_with_another_build_id_is_refused),
		cmocka_unit_test(a_file_cut_short_reads_as_zeros_and_is_dropped),
		cmocka_unit_test(a_file_overwritten_in_place_is_dropped_unless_detached),
		cmocka_unit_test(a_program_that_is_overwritten_and_run_again_is_another_binary),
		cmocka_unit_test(a_copy_does_not_stand_for_a_deleted_file_that_may_only_have_had_its_inode),
		cmocka_unit_test(a_missing_file_is_found_later_only_if_it_has_not_been_written_since),
		cmocka_unit_test(a_time_of_modification_that_was_only_copied_does_not_make_a_file_new),
		cmocka_unit_test(a_jits_own_file_is_not_searched_for_a_binary_at_each_mapping),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
