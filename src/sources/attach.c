// Tells a sink about processes that exist already.
#include "sources/attach.h"

#include "base/id_map.h"
#include "base/text.h"

static bool list_named_processes(const struct target *target, pid_list *pids, struct error *err)
{
	for (size_t i = 0; i < target->pid_count; i++) {
		struct procfs_status status;

		if (!procfs_read_status(target->pids[i], target->pids[i], &status))
			return fail(err, "there is no process %d", target->pids[i]);
		vector_push(pids, status.pid);
	}
	return true;
}

static bool list_with_repeats(const struct target *target, pid_list *pids, struct error *err)
{
	if (target->kind == TARGET_ALL)
		return procfs_list_processes(pids) || fail_errno(err, "listing /proc");
	if (target->kind == TARGET_CGROUP)
		return procfs_list_cgroup(target->cgroup, pids) ||
		       fail_errno(err, "reading the cgroup %s", target->cgroup);
	return list_named_processes(target, pids, err);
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
