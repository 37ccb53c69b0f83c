// Reaches a running process's files through /proc.
#include "binary/process_files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/number.h"
#include "binary/search_paths.h"

enum {
	PROC_PATH_MAX = 96,
	STATUS_BYTES_MAX = 1 << 20, // It lists the groups, of which there may be 65,536.
	VDSO_BYTES_MAX = 1 << 20,   // A real one has two to four pages.
	// Containers' roots may use a quarter of the limit on open files. Perf events need the rest.
	ROOT_SHARE_OF_FILES = 4,
};

struct root {
	int fd;
	uint64_t mount, device, inode;
};

void roots_free(struct roots *roots)
{
	vector_for_each (root, &roots->open)
		if (root->fd >= 0)
			close(root->fd);
	vector_free(&roots->open);
}

// The mount tells apart namespaces that share a root folder but differ below it.
static bool identify_root(const char *path, struct root *root)
{
	struct statx status;

	if (statx(AT_FDCWD, path, 0, STATX_INO | STATX_MNT_ID, &status) != 0)
		return false;
	*root = (struct root){AT_FDCWD, status.stx_mnt_id,
			      (uint64_t)status.stx_dev_major << 32 | status.stx_dev_minor, status.stx_ino};
	return true;
}

int live_root(struct roots *roots, int32_t tid, int fallback_fd)
{
	char path[PROC_PATH_MAX];
	struct root root;
	struct rlimit files;

	if (!roots->open.count && identify_root("/", &root))
		vector_push(&roots->open, root);
	snprintf(path, sizeof(path), "/proc/%d/root", tid);
	if (!identify_root(path, &root))
		return fallback_fd;
	vector_for_each (known, &roots->open)
		if (known->mount == root.mount && known->device == root.device && known->inode == root.inode)
			return known->fd;
	if (getrlimit(RLIMIT_NOFILE, &files) != 0 ||
	    roots->open.count >= files.rlim_cur / ROOT_SHARE_OF_FILES)
		return fallback_fd;
	root.fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (root.fd < 0)
		return fallback_fd;
	vector_push(&roots->open, root);
	return root.fd;
}

int32_t live_inner_pid(int32_t pid, int32_t fallback)
{
	char path[PROC_PATH_MAX];

	snprintf(path, sizeof(path), "/proc/%d/status", pid);
	AUTO_FREE char *status = file_read_path(path, STATUS_BYTES_MAX, NULL, NULL);
	char *line = status ? strstr(status, "\nNStgid:\t") : NULL;

	if (!line)
		return fallback;
	*strchrnul(line + 1, '\n') = '\0';
	return (int32_t)strtol(strrchr(line, '\t'), NULL, 10);
}

// Devices are not compared: overlayfs and btrfs give stat() another one than they give mappings.
static bool load_verified(struct binary *binary, int opened_fd, const struct mapping_report *report,
			  struct error *err)
{
	AUTO_CLOSE int fd = opened_fd;
	struct stat status;

	if (fd < 0)
		return false;
	if (!report->build_id.size && report->inode && fstat(fd, &status) == 0 &&
	    status.st_ino != report->inode)
		return fail(err, "another file has taken its place");
	return binary_load_file(binary, fd, err);
}

// A link in /proc may by now lead to whatever the process mapped or ran next, so it is used only if a build
// ID or inode can be checked.
static bool load_through_proc(struct binary *binary, int32_t tid, const struct mapping_report *report)
{
	char path[PROC_PATH_MAX];

	if (!report->build_id.size && !report->inode)
		return false;
	snprintf(path, sizeof(path), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, report->start,
		 report->start + report->size);
	if (load_verified(binary, file_open_regular(AT_FDCWD, path, NULL), report, NULL))
		return true;
	// Unlike map_files, this one needs no privilege.
	snprintf(path, sizeof(path), "/proc/%d/exe", tid);
	return load_verified(binary, file_open_regular(AT_FDCWD, path, NULL), report, NULL);
}

bool live_load_file(struct binary *binary, int32_t tid, const struct mapping_report *report)
{
	struct binary_home home = binary_home(binary);
	const char *path = binary_path(binary);
	struct error err;

	if (load_verified(binary, locate_at_home(home, path, &err), report, &err) ||
	    load_through_proc(binary, tid, report))
		return true;
	// Under chroot, /proc/PID/maps gives paths from our root.
	if (home.root_fd != AT_FDCWD && (report->build_id.size || report->inode) &&
	    load_verified(binary, file_open_regular(AT_FDCWD, path, NULL), report, NULL))
		return true;
	if (binary_load_by_build_id(binary, "elf"))
		return true;
	binary_set_missing(binary, err.message);
	return false;
}

bool live_read_memory(int32_t tid, uint64_t address, void *bytes, size_t size)
{
	char path[PROC_PATH_MAX];

	snprintf(path, sizeof(path), "/proc/%d/mem", tid);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd >= 0 && pread(fd, bytes, size, (off_t)address) == (ssize_t)size;
}

bool live_read_vdso(struct binary *binary, int32_t tid, const struct mapping_report *report)
{
	size_t size = MIN(report->size, VDSO_BYTES_MAX);
	AUTO_FREE uint8_t *bytes = allocate(size, 1);

	return live_read_memory(tid, report->start, bytes, size) &&
	       binary_load_bytes(binary, bytes, size, NULL);
}

bool live_own_vdso(struct binary *binary)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

	// The section headers come last.
	return header &&
	       binary_load_bytes(binary, header,
				 header->e_shoff + (size_t)header->e_shnum * header->e_shentsize, NULL);
}
