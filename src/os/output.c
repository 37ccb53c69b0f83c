// Creates output files.
#include "os/output.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/memory.h"
#include "base/text.h"

// The user or group that called sudo, or -1.
static unsigned sudo_caller(const char *variable)
{
	const char *text = getenv(variable);
	uint64_t id;

	return geteuid() == 0 && text && parse_number(text, 0, UINT32_MAX - 1, &id) ? (unsigned)id : -1U;
}

// The descriptor that a path such as /dev/stdout stands for, or -1.
static int own_descriptor(const char *path)
{
	uint64_t fd;

	if ((starts_with(path, "/dev/fd/") || starts_with(path, "/proc/self/fd/")) &&
	    parse_number(strrchr(path, '/') + 1, 0, INT32_MAX, &fd))
		return (int)fd;
	return strcmp(path, "/dev/stdout") == 0   ? STDOUT_FILENO
	       : strcmp(path, "/dev/stderr") == 0 ? STDERR_FILENO
						  : -1;
}

static bool is_stream(const struct stat *status)
{
	bool own = status->st_uid == geteuid() || status->st_uid == sudo_caller("SUDO_UID");

	return S_ISCHR(status->st_mode) || (S_ISFIFO(status->st_mode) && own);
}

static int open_stream(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY | O_NOFOLLOW);
	struct stat status;

	if (fd < 0)
		return -1;
	if (fstat(fd, &status) == 0 && is_stream(&status))
		return TAKE_FD(fd);
	errno = EEXIST; // Something else took its place meanwhile.
	return -1;
}

// With `kept_old`, a file that is there becomes PATH.old.
static int open_output(const char *path, mode_t mode, bool *kept_old)
{
	AUTO_FREE char *old = format_string("%s.old", path);
	struct stat status;

	if (own_descriptor(path) >= 0)
		return fcntl(own_descriptor(path), F_DUPFD_CLOEXEC, 0);
	if (lstat(path, &status) == 0) {
		if (is_stream(&status))
			return open_stream(path);
		if (S_ISDIR(status.st_mode) || S_ISBLK(status.st_mode)) {
			errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
			return -1;
		}
		if (kept_old)
			*kept_old = status.st_size;
		if ((kept_old && *kept_old ? rename(path, old) : unlink(path)) != 0)
			return -1;
	}
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	// Some file systems have no owners. The file is as useful there without one.
	if (fd >= 0 && fchown(fd, sudo_caller("SUDO_UID"), sudo_caller("SUDO_GID")) != 0)
		errno = 0;
	return TAKE_FD(fd);
}

static int create(const char *path, mode_t mode, bool *kept_old, struct error *err)
{
	int fd = open_output(path, mode, kept_old);

	if (fd < 0) {
		error_set_errno(err, "cannot write %s", path);
		error_advise(err, "choose another file with -o");
	}
	return fd;
}

int output_create_recording(const char *path, bool *kept_old, struct error *err)
{
	*kept_old = false;
	return create(path, 0600, kept_old, err);
}

void output_abandon_recording(const char *path, bool kept_old)
{
	AUTO_FREE char *old = format_string("%s.old", path);
	struct stat status;

	if (lstat(path, &status) == 0 && S_ISREG(status.st_mode) && (!kept_old || rename(old, path) != 0))
		unlink(path);
}

FILE *output_create(const char *path, struct error *err)
{
	int fd = create(path, 0666, NULL, err);
	FILE *out = fd < 0 ? NULL : fdopen(fd, "w");

	if (fd >= 0 && !out) {
		error_set_errno(err, "cannot write %s", path);
		close(fd);
	}
	return out;
}

bool output_close(FILE *out, const char *path, struct error *err)
{
	bool failed = ferror(out);

	if (fclose(out) != 0 || failed)
		return fail_errno(err, "writing %s", path);
	return true;
}
