// Picks the reader for a file by its first bytes.
#include "session/load.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "analysis/waits/exit_wakers.h"
#include "analysis/waits/lock_retries.h"
#include "session/symbolizer.h"
#include "store/reader.h"

_Static_assert((int)STORE_MAGIC_SIZE == (int)PERFDATA_MAGIC_BYTES, "one read must serve both formats");

static bool read_magic(int fd, uint8_t *magic, struct error *err)
{
	for (size_t size = 0; size < STORE_MAGIC_SIZE;) {
		ssize_t got = read(fd, magic + size, STORE_MAGIC_SIZE - size);

		if (got < 0 && errno != EINTR)
			return fail_errno(err, "reading");
		if (got == 0)
			return size ? fail(err, "it is too short to be a recording")
				    : fail_as_empty(err, "it is empty");
		size += got > 0 ? (size_t)got : 0;
	}
	return true;
}

static struct profile *read_recording(int fd, const struct load_options *options, struct error *err)
{
	struct profile *profile = store_read(fd, options->samples_max, options->progress, err);

	if (profile && profile->info.thinned_to_ns)
		profile_note(
			profile->catalog, &profile->info,
			"To save memory, this report took the recording's samples at a lower rate. Each "
			"thread's "
			"totals and all long waits are exact. --all, or any filter, reads every sample.");
	if (profile && !profile->info.finished)
		symbolizer_recover(
			&(struct symbolizer_options){.read = options->read, .progress = options->progress},
			profile->catalog, &profile->info);
	return profile;
}

struct session_options load_session_options(const struct perfdata_input *input)
{
	return (struct session_options){
		.stacks = {.user_depth = USER_DEPTH_MAX, .kernel_depth = KERNEL_DEPTH_MAX},
		.read = input->read,
		.progress = input->progress,
	};
}

static struct profile *read_perf_data(const struct perfdata_input *input, bool sums_suffice,
				      struct error *err)
{
	AUTO(source) struct source *source = perfdata_source_open(input, err);
	struct session_options options = load_session_options(input);

	options.sums_suffice = sums_suffice;
	return source ? session_read(&options, source, err) : NULL;
}

bool load_open(const char *path, const struct load_options *options, struct perfdata_input *input,
	       struct error *err)
{
	struct stat status;

	*input = (struct perfdata_input){
		.directory_fd = -1, .read = options->read, .progress = options->progress};
	input->fd = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (input->fd < 0 || fstat(input->fd, &status) != 0)
		return fail_errno(err, "cannot open it");
	if (isatty(input->fd))
		return fail(err, "it is a terminal; name a recording with -i, or pipe one in");
	// perf writes a directory for --kcore and --threads.
	if (S_ISDIR(status.st_mode)) {
		input->directory_fd = input->fd;
		input->fd = openat(input->directory_fd, "data", O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	}
	if (input->fd < 0)
		return fail_errno(
			err,
			"it is a directory, and the file 'data' that perf would put in it cannot be opened");
	return read_magic(input->fd, input->magic, err);
}

void load_close(struct perfdata_input *input)
{
	descriptor_cleanup(&input->fd);
	descriptor_cleanup(&input->directory_fd);
}

void load_blame(const char *path, struct error *err)
{
	error_prefix(err, "%s", strcmp(path, "-") == 0 ? "standard input" : path);
}

static struct profile *read_either(const struct perfdata_input *input, const struct load_options *options,
				   struct error *err)
{
	if (memcmp(input->magic, STORE_MAGIC, STORE_MAGIC_SIZE) == 0)
		return read_recording(input->fd, options, err);
	if (perfdata_has_magic(input->magic))
		return read_perf_data(input, options->sums_suffice, err);
	error_set(err, "it is neither a dwell recording nor a perf.data");
	return NULL;
}

static bool check_not_empty(const struct profile *profile, struct error *err)
{
	if (profile->info.finished || profile->intervals.count || profile->syscalls.count)
		return true;
	fail_as_empty(err, "it is cut short or damaged before its first sample");
	// Only its notes tell what was wrong with a perf.data.
	if (profile_is_perf_data(profile)) {
		vector_for_each (note, &profile->info.notes)
			error_advise(err, "%s", catalog_text(profile->catalog, *note));
	} else {
		error_advise(err, "copy or record it again, or wait if its recorder has just begun");
	}
	return false;
}

struct profile *load_profile(const char *path, const struct load_options *options, struct error *err)
{
	struct perfdata_input input;
	struct profile *profile =
		load_open(path, options, &input, err) ? read_either(&input, options, err) : NULL;

	load_close(&input);
	if (profile && !check_not_empty(profile, err))
		profile_free(TAKE(profile));
	if (profile) {
		infer_exit_wakers(profile);
		infer_retry_wakers(profile);
	} else {
		load_blame(path, err);
	}
	return profile;
}
