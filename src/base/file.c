// Opening and reading files.
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/number.h"
#include "base/vector.h"

// Without openat2, links cannot be kept inside the root, so none is followed.
static int locate_without_links(int root_fd, const char *path)
{
	AUTO_FREE char *copy = copy_string(path);
	AUTO_CLOSE int fd = fcntl(root_fd, F_DUPFD_CLOEXEC, 0);
	char *rest = NULL;

	for (char *name = strtok_r(copy, "/", &rest); name && fd >= 0; name = strtok_r(NULL, "/", &rest)) {
		if (strcmp(name, "..") == 0) {
			errno = EXDEV;
			return -1;
		}
		AUTO_CLOSE int folder = fd;
		fd = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	}
	return TAKE_FD(fd);
}

// An O_PATH descriptor, which neither waits for a FIFO's writer nor runs a device's driver.
static int locate(int root_fd, const char *path)
{
	struct open_how how = {.flags = O_PATH | O_CLOEXEC,
			       .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};

	if (root_fd == AT_FDCWD)
		return open(path, O_PATH | O_CLOEXEC);
	int fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
	if (fd < 0 && (errno == ENOSYS || errno == EPERM || errno == EAGAIN))
		return locate_without_links(root_fd, path);
	return fd;
}

int file_open_regular(int root_fd, const char *path, struct error *err)
{
	AUTO_CLOSE int path_fd = locate(root_fd, path);
	struct stat status;
	char same_file[32];

	if (path_fd < 0 || fstat(path_fd, &status) != 0) {
		error_set_errno(err, "opening %s", path);
		return -1;
	}
	if (!S_ISREG(status.st_mode)) {
		error_set(err, "%s is not a regular file", path);
		return -1;
	}
	snprintf(same_file, sizeof(same_file), "/proc/self/fd/%d", path_fd);
	int fd = open(same_file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0 && errno == ENOENT && root_fd == AT_FDCWD) // /proc is not mounted.
		fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0)
		error_set_errno(err, "opening %s", path);
	return fd;
}

char *file_read_all(int fd, size_t limit, size_t *size, struct error *err)
{
	AUTO(vector) VECTOR(char) text = {0};

	while (text.count <= limit) {
		vector_reserve(&text, text.count + 4096);
		size_t room = MIN(text.capacity - text.count - 2, limit - text.count) + 1;
		ssize_t got = read(fd, text.items + text.count, room);

		if (got < 0 && errno != EINTR) {
			error_set_errno(err, "reading");
			return NULL;
		}
		if (got == 0) {
			text.items[text.count] = '\0';
			if (size)
				*size = text.count;
			return TAKE(text.items);
		}
		text.count += got > 0 ? (size_t)got : 0;
	}
	error_set(err, "it is larger than the limit of %zu bytes", limit);
	return NULL;
}

char *file_read_path(const char *path, size_t limit, size_t *size, struct error *err)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0) {
		error_set_errno(err, "opening %s", path);
		return NULL;
	}
	char *text = file_read_all(fd, limit, size, err);
	if (!text)
		error_prefix(err, "%s", path);
	return text;
}

bool file_write_all(int fd, const void *bytes, size_t size, struct error *err)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write(fd, (const char *)bytes + done, size - done);

		if (written < 0 && errno != EINTR)
			return fail_errno(err, "writing");
		done += written > 0 ? (size_t)written : 0;
	}
	return true;
}
