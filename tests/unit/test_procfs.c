// The procfs parsers on awkward text, and the readers on this process.
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "os/cgroup.h"
#include "os/procfs.h"
#include "support/unit.h"

static void maps_keep_odd_paths(void **state)
{
	char text[] = "00400000-00452000 r-xp 00001000 fd:102 173521      /a b/c\\012d\\x (deleted)\n"
		      "not a mapping\n"
		      "7f0000000000-7f0000001000 rw-p 00000000 00:00 0 \n"
		      "2000-1000 r-xp 00000000 00:00 0\n"
		      "1000-10000000000000000 r-xp 00000000 00:00 0\n"
		      "1000-2000 r";
	struct procfs_map map;
	char *rest = text;

	(void)state;
	assert_true(procfs_next_map(&rest, &map));
	assert_true(map.start == 0x400000 && map.end == 0x452000 && map.file_offset == 0x1000);
	assert_true(map.device == makedev(0xfd, 0x102) && map.inode == 173521 && map.executable &&
		    !map.writable);
	assert_string_equal(map.path, "/a b/c\nd\\x (deleted)");
	assert_true(procfs_next_map(&rest, &map));
	assert_true(map.writable && !map.executable && !*map.path);
	assert_false(procfs_next_map(&rest, &map));
}

static void a_name_cannot_pose_as_fields(void **state)
{
	static const char *const names[] = {"x) Z 1 (y", "\nTgid:\t1", ")", ""};
	struct procfs_status status;
	struct procfs_stat stat;

	(void)state;
	for (size_t i = 0; i < 4; i++) {
		prctl(PR_SET_NAME, names[i]);
		assert_true(procfs_read_stat(getpid(), getpid(), &stat));
		assert_string_equal(stat.name, names[i]);
		assert_true(stat.state == 'R' && stat.parent_pid == getppid() && !stat.awaits_exec);
		assert_true(stat.code_start > 1 && stat.code_start < (uintptr_t)a_name_cannot_pose_as_fields);
		assert_true(procfs_read_status(getpid(), getpid(), &status));
		assert_true(status.pid == getpid() && status.effective_uid == geteuid());
	}
}

static void cut_text_is_refused(void **state)
{
	(void)state;
	assert_false(procfs_parse_stat("1 (a) S 0 1 1 0 -1 4194560", &(struct procfs_stat){0}));
	assert_false(procfs_parse_stat("1 )a( S", &(struct procfs_stat){0}));
	assert_false(procfs_parse_status("Name:\ta\nTgid:\t4\n", &(struct procfs_status){0}));
	assert_false(procfs_parse_schedstat("1 2", &(struct procfs_schedstat){0}));
	assert_false(procfs_parse_syscall("7 0x1 0x2", &(struct procfs_syscall){0}));
}

static void status_gives_the_innermost_id(void **state)
{
	struct procfs_status status;

	(void)state;
	assert_true(procfs_parse_status(
		"Name:\ta\nTgid:\t40\nPid:\t41\nTracerPid:\t0\nUid:\t5\t6\t6\t6\nNSpid:\t41\t9\t2\n"
		"voluntary_ctxt_switches:\t12\nnonvoluntary_ctxt_switches:\t3\n",
		&status));
	assert_true(status.inner_tid == 2 && status.real_uid == 5 && status.effective_uid == 6 &&
		    status.waits == 12);
}

static void syscall_has_three_forms(void **state)
{
	struct procfs_syscall syscall;

	(void)state;
	assert_true(procfs_parse_syscall("running\n", &syscall) && syscall.running);
	assert_true(procfs_parse_syscall("-1 0x7ff0 0x401000\n", &syscall));
	assert_true(!syscall.running && syscall.number < 0 && syscall.sp == 0x7ff0 && syscall.ip == 0x401000);
	assert_true(procfs_parse_syscall("202 0x1 0x2 0x3 0x4 0x5 0xffffffffffffffff 0x70 0x80\n", &syscall));
	assert_true(syscall.number == 202 && syscall.arguments[5] == UINT64_MAX && syscall.ip == 0x80);
}

static void kernel_stacks_become_names(void **state)
{
	char stack[] = "[<0>] ep_poll+0x3/0x9\n[<0>] 0xffffffffc0001000\n[<0>] nfs_wait+0x1/0x2 [nfs]\n[<0>] "
		       "more+0x1/0x2\n";
	char wchan[] = "do_wait", hidden[] = "0";
	const char *names[2];

	(void)state;
	assert_int_equal(procfs_parse_kernel_stack(stack, names, 2), 2);
	assert_string_equal(names[0], "ep_poll");
	assert_string_equal(names[1], "nfs_wait");
	assert_int_equal(procfs_parse_kernel_stack(wchan, names, 2), 1);
	assert_string_equal(names[0], "do_wait");
	assert_int_equal(procfs_parse_kernel_stack(hidden, names, 2), 0);
}

static void cgroups_below_count(void **state)
{
	char folder[] = "/tmp/dwell-cgroup-XXXXXX";
	AUTO(vector) pid_list pids = {0};

	(void)state;
	assert_true(mkdtemp(folder) && chdir(folder) == 0 && mkdir("below", 0700) == 0);
	for (int i = 0; i < 2; i++) {
		AUTO_FILE FILE *members = fopen(i ? "below/cgroup.procs" : "cgroup.procs", "w");

		fputs(i ? "9\n" : "7\n0\n8\n", members);
	}
	assert_true(cgroup_list_processes(folder, &pids));
	assert_int_equal(pids.count, 3);
	assert_memory_equal(pids.items, ((int32_t[]){7, 8, 9}), 3 * sizeof(int32_t));
	assert_false(unlink("below/cgroup.procs") || rmdir("below") || unlink("cgroup.procs") ||
		     rmdir(folder));
	assert_false(cgroup_list_processes(folder, &pids));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(maps_keep_odd_paths),     cmocka_unit_test(a_name_cannot_pose_as_fields),
		cmocka_unit_test(cut_text_is_refused),     cmocka_unit_test(status_gives_the_innermost_id),
		cmocka_unit_test(syscall_has_three_forms), cmocka_unit_test(kernel_stacks_become_names),
		cmocka_unit_test(cgroups_below_count),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
