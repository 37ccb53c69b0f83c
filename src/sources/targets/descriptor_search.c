// Searches /proc/PID/fd. /proc/locks is of no use here: it has no PID for an open file description's lock,
// and reading it holds up every file lock on the machine.
#include "sources/targets/descriptor_search.h"

#include <dirent.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/id_map.h"
#include "base/number.h"
#include "os/procfs.h"

// A line is as "lock:	1: POSIX  ADVISORY  WRITE 812 fe:00:1234 0 EOF".
bool fdinfo_has_conflicting_lock(const char *text, const struct wanted_descriptor *wanted)
{
	while ((text = strstr(text, "\nlock:"))) {
		char kind[16], type[16], first[24], last[24];

		if (sscanf(++text, "lock: %*s %15s %*s %15s %*s %*s %23s %23s", kind, type, first, last) != 4)
			continue;
		bool is_range = !strcmp(kind, "POSIX") || !strcmp(kind, "OFDLCK");
		if ((wanted->lock == RANGE_LOCK ? is_range : !strcmp(kind, "FLOCK")) &&
		    (!wanted->is_shared || !strcmp(type, "WRITE")) &&
		    strtoull(first, NULL, 10) <= wanted->last_byte &&
		    (!strcmp(last, "EOF") || strtoull(last, NULL, 10) >= wanted->first_byte))
			return true;
	}
	return false;
}

bool descriptor_matches(struct process_descriptor descriptor, const struct wanted_descriptor *wanted)
{
	char path[64], text[PATH_MAX];
	struct stat link;

	snprintf(path, sizeof(path), "/proc/%d/fd/%d", descriptor.pid, descriptor.fd);
	ssize_t size = readlink(path, text, sizeof(text));
	if (size != (ssize_t)strlen(wanted->link) || memcmp(text, wanted->link, (size_t)size) != 0)
		return false;
	if (!wanted->lock)
		return !wanted->access || (lstat(path, &link) == 0 && (link.st_mode & wanted->access));
	snprintf(path, sizeof(path), "fdinfo/%d", descriptor.fd);
	return procfs_read(descriptor.pid, descriptor.pid, path, text, sizeof(text)) &&
	       fdinfo_has_conflicting_lock(text, wanted);
}

struct search {
	const struct wanted_descriptor *wanted;
	uint64_t deadline_ns;
	struct id_map searched; // By PID.
	struct process_descriptor found;
};

static bool is_over(const struct search *search)
{
	return search->found.pid || monotonic_ns() > search->deadline_ns;
}

static void search_process(struct search *search, int32_t pid)
{
	char path[32];

	if (is_over(search) || id_map_get(&search->searched, (uint32_t)pid))
		return;
	id_map_set(&search->searched, (uint32_t)pid, true);
	snprintf(path, sizeof(path), "/proc/%d/fd", pid);
	DIR *entries = opendir(path);
	if (!entries)
		return;
	for (const struct dirent *entry; !is_over(search) && (entry = readdir(entries));) {
		struct process_descriptor descriptor = {pid, (int32_t)strtol(entry->d_name, NULL, 10)};

		if (entry->d_name[0] != '.' && descriptor_matches(descriptor, search->wanted))
			search->found = descriptor;
	}
	closedir(entries);
}

// The newest first, as a child that has inherited a descriptor is likelier to be using it than its parent.
static void search_listed(struct search *search, const pid_list *pids)
{
	for (size_t i = pids->count; i-- > 0;)
		search_process(search, pids->items[i]);
}

struct process_descriptor descriptor_search(int32_t waiter, const struct wanted_descriptor *wanted,
					    uint64_t deadline_ns)
{
	struct search search = {wanted, deadline_ns, {0}, {0}};
	AUTO(vector) pid_list pids = {0};
	struct procfs_stat stat;

	id_map_set(&search.searched, (uint32_t)waiter, true);
	if (procfs_read_stat(waiter, waiter, &stat)) {
		vector_push(&pids, stat.parent_pid);
		procfs_list_children(stat.parent_pid, stat.parent_pid, &pids);
	}
	procfs_list_children(waiter, waiter, &pids);
	search_listed(&search, &pids);
	// Another of its own threads may be at a pipe's other end.
	if (!wanted->lock) {
		id_map_remove(&search.searched, (uint32_t)waiter);
		search_process(&search, waiter);
	}
	pids.count = 0;
	if (!is_over(&search) && procfs_list_processes(&pids))
		search_listed(&search, &pids);
	id_map_free(&search.searched);
	return search.found;
}
