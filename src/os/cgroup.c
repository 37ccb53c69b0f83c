// Finds cgroups of version 1 and 2, and their processes.
#include "os/cgroup.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "os/procfs.h"

enum { FILE_BYTES_MAX = 64 << 20 }; // All 4 million PIDs that a kernel can have take 32 MB.

bool cgroup_list_processes(const char *directory, pid_list *pids)
{
	AUTO_FREE char *members_path = format_string("%s/cgroup.procs", directory);
	AUTO_CLOSE int fd = open(members_path, O_RDONLY | O_CLOEXEC);
	AUTO_FREE char *text = fd < 0 ? NULL : file_read_all(fd, FILE_BYTES_MAX, NULL, NULL);
	DIR *entries = text ? opendir(directory) : NULL;

	if (!entries)
		return false;
	procfs_parse_ids(text, pids);
	for (const struct dirent *entry; (entry = readdir(entries));) {
		if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
			continue;
		AUTO_FREE char *below = format_string("%s/%s", directory, entry->d_name);

		// It may have been removed meanwhile, or be a threaded one, whose processes its parent lists.
		cgroup_list_processes(below, pids);
	}
	closedir(entries);
	return true;
}

// A line is as "0::/path" for version 2, or "3:cpu,cpuacct:/path" for version 1. A service manager or a
// container engine that uses version 1 leaves the process at the root of the hierarchies that it ignores.
char *cgroup_of_thread(int32_t pid, int32_t tid)
{
	char text[4 * PATH_MAX];
	const char *longest = "";

	if (!procfs_read(pid, tid, "cgroup", text, sizeof(text)))
		return NULL;
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		char *path = strstr(line, ":/"), *removed = strstr(line, " (deleted)");

		if (removed)
			*removed = '\0';
		if (path && starts_with(line, "0::/") && path[2])
			return copy_string(path + 1);
		if (path && strlen(path + 1) > strlen(longest))
			longest = path + 1;
	}
	return *longest ? copy_string(longest) : NULL;
}

// 1 or 2, or 0 for anything but a cgroup's directory.
static int version_of(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct statfs system;

	if (fd < 0 || fstatfs(fd, &system) != 0)
		return 0;
	return system.f_type == CGROUP2_SUPER_MAGIC ? 2 : system.f_type == CGROUP_SUPER_MAGIC;
}

// The same path can exist in several hierarchies, and be empty in some. The one with the most processes is
// taken, and of equals the version 2.
static char *find_below_mounts(const char *path)
{
	AUTO_FILE FILE *mounts = setmntent("/proc/self/mounts", "re");
	size_t best_rank = 0;
	char *best = NULL;

	for (const struct mntent *mount; mounts && (mount = getmntent(mounts));) {
		if (strcmp(mount->mnt_type, "cgroup") != 0 && strcmp(mount->mnt_type, "cgroup2") != 0)
			continue;
		AUTO_FREE char *candidate = format_string("%s/%s", mount->mnt_dir, path);
		AUTO(vector) pid_list members = {0};
		int version = version_of(candidate);

		if (!version)
			continue;
		cgroup_list_processes(candidate, &members);
		if (2 * members.count + version > best_rank) {
			best_rank = 2 * members.count + version;
			free(best);
			best = realpath(candidate, NULL);
		}
	}
	return best;
}

char *cgroup_find(const char *path, struct error *err)
{
	// As in memory/docker/ID, where the first name chooses a hierarchy of version 1.
	AUTO_FREE char *below_usual_folder = format_string("/sys/fs/cgroup/%s", path);
	char *found = version_of(path) ? realpath(path, NULL) : find_below_mounts(path);

	if (!found && version_of(below_usual_folder))
		found = realpath(below_usual_folder, NULL);
	if (!found)
		error_set(err, "%s is not a cgroup; /proc/PID/cgroup names a process's", path);
	return found;
}

// Whether the file system on `device` is mounted with this option.
static bool is_mounted_with(dev_t device, const char *option)
{
	AUTO_FILE FILE *mounts = setmntent("/proc/self/mounts", "re");
	struct stat status;

	for (const struct mntent *mount; mounts && (mount = getmntent(mounts));)
		if (!strcmp(mount->mnt_type, "cgroup") && hasmntopt(mount, option) &&
		    stat(mount->mnt_dir, &status) == 0 && status.st_dev == device)
			return true;
	return false;
}

bool cgroup_hierarchy_id(const char *directory, uint32_t *id, struct error *err)
{
	struct stat status;

	*id = 0;
	if (version_of(directory) == 2)
		return true;
	if (stat(directory, &status) != 0)
		return fail_errno(err, "reading the cgroup %s", directory);

	AUTO_FREE char *text = file_read_path("/proc/self/cgroup", FILE_BYTES_MAX, NULL, err);

	if (!text)
		return false;
	// A line is as "3:cpu,cpuacct:/path" or "1:name=systemd:/path". Its controllers, or its name, belong
	// to no other hierarchy, and are among the options of its mounts.
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		const char *number = strsep(&line, ":"), *controller = strsep(&line, ",:");

		if (controller && *controller && is_mounted_with(status.st_dev, controller)) {
			*id = strtoul(number, NULL, 10);
			return true;
		}
	}
	return fail(err, "/proc/self/cgroup does not list the hierarchy of %s", directory);
}
