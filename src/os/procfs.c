// Reads processes and threads from /proc.
#include "os/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"

enum {
	PATH_BYTES = 96,
	LONG_FILE_LIMIT = 256 << 20, // Over a million mappings, the highest vm.max_map_count in usual use.
};

static const char *task_path(char path[PATH_BYTES], int32_t pid, int32_t tid, const char *name)
{
	snprintf(path, PATH_BYTES, "/proc/%d/task/%d/%s", pid, tid, name);
	return path;
}

bool procfs_is_own(void)
{
	char text[16] = "";
	uint64_t pid;

	return readlink("/proc/self", text, sizeof(text) - 1) > 0 &&
	       parse_number(text, getpid(), getpid(), &pid);
}

bool procfs_found_nothing(void)
{
	return errno == ENOENT || errno == ESRCH;
}

int procfs_open(int32_t pid, int32_t tid, const char *name)
{
	char path[PATH_BYTES];

	return open(task_path(path, pid, tid, name), O_RDONLY | O_CLOEXEC);
}

bool procfs_reread(int fd, char *text, size_t size)
{
	ssize_t length = fd < 0 ? -1 : pread(fd, text, size - 1, 0);

	text[length < 0 ? 0 : length] = '\0';
	return length >= 0;
}

bool procfs_read(int32_t pid, int32_t tid, const char *name, char *text, size_t size)
{
	AUTO_CLOSE int fd = procfs_open(pid, tid, name);

	return procfs_reread(fd, text, size);
}

bool procfs_read_link(int32_t pid, int32_t tid, const char *name, char *text, size_t size)
{
	char path[PATH_BYTES];
	ssize_t length = readlink(task_path(path, pid, tid, name), text, size - 1);

	text[length < 0 ? 0 : length] = '\0';
	return length >= 0;
}

static bool well_formed(bool parsed)
{
	if (!parsed)
		errno = EBADMSG;
	return parsed;
}

static char *read_long_file(int32_t pid, int32_t tid, const char *name)
{
	AUTO_CLOSE int fd = procfs_open(pid, tid, name);

	return fd < 0 ? NULL : file_read_all(fd, LONG_FILE_LIMIT, NULL, NULL);
}

bool procfs_stat_descriptor(int32_t pid, int32_t tid, int fd, struct procfs_descriptor *descriptor)
{
	snprintf(descriptor->path, sizeof(descriptor->path), "/proc/%d/task/%d/fd/%d", pid, tid, fd);
	return fd >= 0 && statx(AT_FDCWD, descriptor->path, AT_STATX_DONT_SYNC,
				STATX_TYPE | STATX_INO | STATX_NLINK, &descriptor->file) == 0;
}

bool procfs_read_stat(int32_t pid, int32_t tid, struct procfs_stat *stat)
{
	char text[1024];

	return procfs_read(pid, tid, "stat", text, sizeof(text)) &&
	       well_formed(procfs_parse_stat(text, stat));
}

bool procfs_read_status(int32_t pid, int32_t tid, struct procfs_status *status)
{
	char usual[4096];

	if (!procfs_read(pid, tid, "status", usual, sizeof(usual)))
		return false;
	// A list of many groups makes it longer.
	AUTO_FREE char *longer =
		strlen(usual) < sizeof(usual) - 1 ? NULL : read_long_file(pid, tid, "status");

	return well_formed(procfs_parse_status(longer ?: usual, status));
}

bool procfs_read_schedstat(int32_t pid, int32_t tid, struct procfs_schedstat *schedstat)
{
	char text[80];

	return procfs_read(pid, tid, "schedstat", text, sizeof(text)) &&
	       well_formed(procfs_parse_schedstat(text, schedstat));
}

bool procfs_read_syscall(int32_t pid, int32_t tid, struct procfs_syscall *syscall)
{
	char text[256];

	return procfs_read(pid, tid, "syscall", text, sizeof(text)) &&
	       well_formed(procfs_parse_syscall(text, syscall));
}

bool procfs_is_exiting(int32_t pid, int32_t tid)
{
	struct procfs_stat stat;

	return procfs_read_stat(pid, tid, &stat) ? stat.is_exiting : procfs_found_nothing();
}

bool procfs_is_alive(int32_t pid)
{
	AUTO(vector) pid_list tids = {0};
	struct procfs_stat stat;

	procfs_list_threads(pid, &tids);
	vector_for_each (tid, &tids)
		if (procfs_read_stat(pid, *tid, &stat) && !procfs_has_exited(&stat))
			return true;
	return false;
}

char *procfs_read_maps(int32_t pid)
{
	AUTO(vector) pid_list tids = {0};
	char *text = read_long_file(pid, pid, "maps");

	if (text && *text)
		return text;
	int leader_errno = errno;

	procfs_list_threads(pid, &tids);
	for (size_t i = 1; i < tids.count; i++) {
		AUTO_FREE char *other = read_long_file(pid, tids.items[i], "maps");

		if (other && *other) {
			free(text);
			return TAKE(other);
		}
	}
	errno = leader_errno;
	return text;
}

size_t procfs_read_memory(int32_t tid, uint64_t address, void *bytes, size_t size)
{
	struct iovec local = {bytes, size}, remote = {(void *)address, size};
	ssize_t length = process_vm_readv(tid, &local, 1, &remote, 1, 0);

	if (length >= 0)
		return length;
	if (errno != EPERM && errno != ENOSYS)
		return 0;

	// Some containers' seccomp filters refuse the call, but not the file.
	AUTO_CLOSE int fd = procfs_open(tid, tid, "mem");

	length = fd < 0 ? -1 : pread(fd, bytes, size, (off_t)address);
	return length < 0 ? 0 : length;
}

static bool list_numbered_entries(const char *path, pid_list *ids)
{
	DIR *directory = opendir(path);

	if (!directory)
		return false;
	for (const struct dirent *entry; (entry = readdir(directory));)
		procfs_parse_ids(entry->d_name, ids);
	closedir(directory);
	return true;
}

bool procfs_list_processes(pid_list *pids)
{
	return list_numbered_entries("/proc", pids);
}

bool procfs_list_threads(int32_t pid, pid_list *tids)
{
	char path[PATH_BYTES];

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	return list_numbered_entries(path, tids);
}

bool procfs_list_children(int32_t pid, int32_t tid, pid_list *pids)
{
	AUTO_FREE char *text = read_long_file(pid, tid, "children");

	if (text)
		procfs_parse_ids(text, pids);
	return text;
}

bool procfs_read_sysctl(const char *name, int64_t *value)
{
	AUTO_FREE char *path = format_string("/proc/sys/%s", name);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	char text[64], *end;

	if (!procfs_reread(fd, text, sizeof(text)))
		return false;
	*value = strtoll(text, &end, 10);
	return well_formed(end != text);
}
