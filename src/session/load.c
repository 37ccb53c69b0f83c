// Picks the reader for a file by its first bytes.
#include "session/load.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "analysis/merge.h"
#include "session/namer.h"
#include "session/session.h"
#include "sources/perfdata/perfdata.h"
#include "store/reader.h"

#pragma weak session_read
#pragma weak perfdata_source_open
#pragma weak perfdata_has_magic
#pragma weak namer_recover

_Static_assert((int)STORE_MAGIC_SIZE == (int)PERFDATA_MAGIC_BYTES, "one read must serve both formats");

static bool read_magic(int fd, uint8_t *magic, struct error *err)
{
	for (size_t size = 0; size < STORE_MAGIC_SIZE;) {
		ssize_t got = read(fd, magic + size, STORE_MAGIC_SIZE - size);

		if (got < 0 && errno != EINTR)
			return fail_errno(err, "reading");
		if (got == 0)
			return fail(err, "it is %s", size ? "too short to be a recording" : "empty");
		size += got > 0 ? (size_t)got : 0;
	}
	return true;
}

static struct profile *read_recording(int fd, const struct load_options *options, struct error *err)
{
	struct profile *profile = store_read(fd, options->progress, err);

	if (profile && !profile->info.finished && namer_recover)
		namer_recover(&(struct namer_options){.read = options->read, .progress = options->progress},
		              profile->catalog, &profile->info);
	return profile;
}

static struct profile *read_perf_data(const struct perfdata_input *input, struct error *err)
{
	AUTO(source) struct source *source = perfdata_source_open(input, err);
	struct session_options options = {
	        .stacks = {.user_depth = USER_DEPTH_MAX, .kernel_depth = KERNEL_DEPTH_MAX},
	        .read = input->read,
	        .progress = input->progress,
	};

	return source ? session_read(&options, source, err) : NULL;
}

static struct profile *read_either(int fd, int directory_fd, const struct load_options *options,
                                   struct error *err)
{
	struct perfdata_input input = {
	        .fd = fd, .directory_fd = directory_fd, .read = options->read, .progress = options->progress};

	if (!read_magic(fd, input.magic, err))
		return NULL;
	if (memcmp(input.magic, STORE_MAGIC, STORE_MAGIC_SIZE) == 0)
		return read_recording(fd, options, err);
	if (perfdata_has_magic && session_read && perfdata_has_magic(input.magic))
		return read_perf_data(&input, err);
	error_set(err, "it is neither a dwell recording nor a perf.data");
	return NULL;
}

static struct profile *read_path(const char *path, const struct load_options *options, struct error *err)
{
	AUTO_CLOSE int fd =
	        strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) != 0) {
		error_set_errno(err, "cannot open it");
		return NULL;
	}
	if (isatty(fd)) {
		error_set(err, "it is a terminal; name a recording with -i, or pipe one in");
		return NULL;
	}
	if (!S_ISDIR(status.st_mode))
		return read_either(fd, -1, options, err);

	// perf writes a directory for --kcore and --threads.
	AUTO_CLOSE int data_fd = openat(fd, "data", O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	if (data_fd < 0) {
		error_set_errno(
		        err,
		        "it is a directory, and the file 'data' that perf would put in it cannot be opened");
		return NULL;
	}
	return read_either(data_fd, fd, options, err);
}

struct profile *load_profile(const char *path, const struct load_options *options, struct error *err)
{
	struct profile *profile = read_path(path, options, err);

	if (!profile)
		error_prefix(err, "%s", strcmp(path, "-") == 0 ? "standard input" : path);
	return profile;
}

struct profile *load_profiles(const char *const *paths, size_t count, const struct load_options *options,
                              struct error *err)
{
	if (count == 1)
		return load_profile(paths[0], options, err);

	AUTO_FREE struct profile **parts = allocate(count, sizeof(*parts));
	size_t loaded = 0;
	while (loaded < count && (parts[loaded] = load_profile(paths[loaded], options, err)))
		loaded++;

	struct profile *merged = loaded == count ? merge_profiles(parts, count) : NULL;
	while (loaded)
		profile_free(parts[--loaded]);
	return merged;
}
