// Compares inodes and times of modification.
#include "binary/mapped_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/number.h"
#include "base/text.h"

char *mapped_file_path_as_run(int root_fd, const struct mapping_report *report, const char *process_name)
{
	const char *name = report->path && *report->path == '/' ? basename(report->path) : NULL;

	// A process's name is cut to 15 bytes, and python3.11 says more than python3.
	if (!name || !*process_name || strchr(process_name, '/') || starts_with(name, process_name))
		return NULL;

	AUTO_FREE char *path =
		format_string("%.*s%s", (int)(name - report->path), report->path, process_name);
	AUTO_CLOSE int fd = file_open_regular(root_fd, path, NULL);
	struct stat status;

	return fd >= 0 && fstat(fd, &status) == 0 && status.st_ino == report->inode ? TAKE(path) : NULL;
}

static bool is_within_last(struct timespec time, uint64_t duration_ns)
{
	uint64_t unix_ns = time.tv_sec * NS_PER_S + time.tv_nsec, now_ns = clock_ns(CLOCK_REALTIME);

	// A time in the future comes from another machine's clock, and says nothing.
	return unix_ns <= now_ns && now_ns - unix_ns < duration_ns;
}

bool mapped_file_is_newer(int root_fd, const struct mapping_report *report)
{
	struct stat status;

	if (!report->time_ns || !report->path || *report->path != '/' ||
	    fstatat(root_fd, report->path + (root_fd != AT_FDCWD), &status, 0) != 0 ||
	    status.st_ino != report->inode)
		return false;

	uint64_t mapping_age_ns = saturating_sub(monotonic_ns(), report->time_ns);

	// Writing sets both times. Alone, the first may have been copied from a machine whose clock is ahead,
	// and the second may be of a chmod.
	return is_within_last(status.st_mtim, mapping_age_ns) &&
	       is_within_last(status.st_ctim, mapping_age_ns);
}
