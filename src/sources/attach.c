// Tells a sink about processes that exist already.
#include "sources/attach.h"

#include "base/id_map.h"
#include "base/text.h"
#include "os/cgroup.h"
#include "os/process_tree.h"

static bool list_given_processes(const struct target *target, pid_list *pids, struct error *err)
{
	struct procfs_status status;

	for (size_t i = 0; i < target->pid_count; i++)
		if (procfs_read_status(target->pids[i], target->pids[i], &status))
			vector_push(pids, status.pid);
	process_tree_list_descendants(target->tree_roots, target->tree_root_count, pids);
	return pids->count || !target->pid_count || fail(err, "there is no process %d", target->pids[0]);
}

static bool list_with_repeats(const struct target *target, pid_list *pids, struct error *err)
{
	if (target->kind == TARGET_ALL)
		return procfs_list_processes(pids) || fail_errno(err, "listing /proc");
	if (target->kind == TARGET_CGROUP)
		return cgroup_list_processes(target->cgroup, pids) ||
		       fail_errno(err, "reading the cgroup %s", target->cgroup);
	return list_given_processes(target, pids, err);
}

bool attach_list_processes(const struct target *target, pid_list *pids, struct error *err)
{
	AUTO(vector) pid_list found = {0};
	AUTO(id_map) struct id_map seen = {0};

	if (!list_with_repeats(target, &found, err))
		return false;
	id_map_set(&seen, getpid(), true);
	vector_for_each (pid, &found) {
		if (!id_map_get(&seen, *pid))
			vector_push(pids, *pid);
		id_map_set(&seen, *pid, true);
	}
	return true;
}

size_t attach_count_left_out(const struct target *target)
{
	AUTO(vector) pid_list included = {0}, descendants = {0};
	AUTO(id_map) struct id_map left_out = {0};

	if (target->tree_root_count == target->pid_count)
		return 0;
	process_tree_list_descendants(target->pids, target->pid_count, &descendants);
	vector_for_each (pid, &descendants)
		id_map_set(&left_out, *pid, true);
	attach_list_processes(target, &included, NULL);
	vector_for_each (pid, &included)
		id_map_remove(&left_out, *pid);
	return left_out.count;
}

bool attach_check_access(const struct target *target, struct error *err)
{
	bool any_alive = false;

	for (size_t i = 0; i < target->pid_count; i++) {
		if (procfs_check_access(target->pids[i], err))
			any_alive = true;
		else if (procfs_is_alive(target->pids[i]) &&
			 !procfs_is_exiting(target->pids[i], target->pids[i]))
			return false;
	}
	return any_alive;
}

bool attach_emit_maps(int32_t pid, uint64_t time_ns, struct event_sink sink)
{
	AUTO_FREE char *text = procfs_read_maps(pid);
	struct event event = {.type = EVENT_MAP, .pid = pid, .tid = pid, .cpu = -1, .time_ns = time_ns};
	struct procfs_map map;

	for (char *rest = text; text && procfs_next_map(&rest, &map);) {
		if (!map.executable)
			continue;
		event.text = *map.path && !starts_with(map.path, "[anon") ? map.path : "//anon";
		event.map = (struct map_event){.start = map.start,
					       .size = map.end - map.start,
					       .file_offset = map.file_offset,
					       .device = map.device,
					       .inode = map.inode};
		event_emit(sink, &event);
	}
	return text;
}

size_t attach_emit_threads(int32_t pid, uint64_t time_ns, struct event_sink sink)
{
	AUTO(vector) pid_list tids = {0};
	size_t count = 0;

	procfs_list_threads(pid, &tids);
	vector_for_each (tid, &tids) {
		struct event event = {
			.type = EVENT_THREAD, .pid = pid, .tid = *tid, .cpu = -1, .time_ns = time_ns};
		struct procfs_stat stat;

		if (!procfs_read_stat(pid, *tid, &stat) || procfs_has_exited(&stat))
			continue;
		event.text = stat.name;
		event.thread.parent_pid = event.thread.parent_tid = *tid == pid ? stat.parent_pid : pid;
		event.thread.state = stat.state == 'R' ? STATE_RUNNING : STATE_BLOCKED;
		event_emit(sink, &event);
		count++;
	}
	return count;
}
