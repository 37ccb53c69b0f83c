// The machine's processes as /proc shows them now: who descends from whom, and which have a given name.
#include "os/process_tree.h"

#include <limits.h>

#include "base/id_map.h"
#include "base/number.h"
#include "os/procfs.h"

enum { COMM_LENGTH_MAX = 15 }; // The kernel cuts a process's name there.

struct process {
	int32_t pid;
	struct procfs_stat stat;
};

typedef VECTOR(struct process) process_list;

static int compare_ages(const void *left, const void *right)
{
	const struct process *a = left, *b = right;

	return COMPARE(a->stat.start_ticks, b->stat.start_ticks) ?: COMPARE(a->pid, b->pid);
}

// The oldest come first.
static void scan(process_list *processes)
{
	AUTO(vector) pid_list pids = {0};

	procfs_list_processes(&pids);
	vector_for_each (pid, &pids) {
		struct process process = {.pid = *pid};

		if (*pid != getpid() && procfs_read_stat(*pid, *pid, &process.stat) &&
		    process.stat.parent_pid != getpid() &&
		    (!procfs_has_exited(&process.stat) || procfs_is_alive(*pid)))
			vector_push(processes, process);
	}
	vector_sort(processes, compare_ages);
}

// Adds to `family` the descendants of its members, and appends those to `added`.
static void add_descendants(const process_list *processes, struct id_map *family, pid_list *added)
{
	// A parent is nearly always older than its child, so the second pass seldom finds more.
	for (size_t known = 0; known != family->count;) {
		known = family->count;
		vector_for_each (process, processes) {
			if (id_map_get(family, process->pid) || !id_map_get(family, process->stat.parent_pid))
				continue;
			id_map_set(family, process->pid, true);
			vector_push(added, process->pid);
		}
	}
}

void process_tree_list_descendants(const int32_t *roots, size_t root_count, pid_list *pids)
{
	AUTO(vector) process_list processes = {0};
	AUTO(id_map) struct id_map family = {0};
	struct procfs_status status;

	for (size_t i = 0; i < root_count; i++)
		if (procfs_read_status(roots[i], roots[i], &status))
			id_map_set(&family, status.pid, true);
	if (family.count)
		scan(&processes);
	add_descendants(&processes, &family, pids);
}

static bool has_name(const struct process *process, const char *name)
{
	char path[PATH_MAX];

	if (!strcmp(process->stat.name, name))
		return true;
	if (procfs_read_link(process->pid, process->pid, "exe", path, sizeof(path)) &&
	    (!strcmp(basename(path), name) || !strcmp(path, name)))
		return true;
	if (!procfs_read(process->pid, process->pid, "cmdline", path, sizeof(path)))
		return false;
	if (!strcmp(basename(path), name) || !strcmp(path, name))
		return true;
	// A script's name is in neither of those, but only in `comm`, where a long one is cut. A program
	// whose argv[0] starts the same is no script, and its whole name has been found to differ.
	return strlen(process->stat.name) == COMM_LENGTH_MAX &&
	       !strncmp(process->stat.name, name, COMM_LENGTH_MAX) &&
	       strncmp(basename(path), name, COMM_LENGTH_MAX) != 0;
}

void process_tree_list_named(const char *name, pid_list *pids)
{
	AUTO(vector) process_list processes = {0};
	AUTO(vector) pid_list descendants = {0};
	AUTO(id_map) struct id_map family = {0};

	scan(&processes);
	vector_for_each (process, &processes) {
		if (id_map_get(&family, process->pid) || !has_name(process, name))
			continue;
		vector_push(pids, process->pid);
		id_map_set(&family, process->pid, true);
		add_descendants(&processes, &family, &descendants);
	}
}

char *process_tree_similar_name(const char *name)
{
	AUTO(vector) process_list processes = {0};

	scan(&processes);
	vector_for_each (process, &processes)
		if (!process->stat.kernel_thread && strcasestr(process->stat.name, name))
			return copy_string(process->stat.name);
	return NULL;
}
