// Flushes and rotates the recording's files.
#include "session/archive.h"

#include <errno.h>
#include <malloc.h>
#include <sys/stat.h>

#include "base/number.h"
#include "os/output.h"
#include "store/writer.h"

// With the delay before a source notices a long wait, this keeps what a kill can cost under a second.
static const uint64_t FLUSH_INTERVAL_NS = 250 * NS_PER_MS;
// A table that grows leaves its old place in the heap resident, until the heap is trimmed.
static const uint64_t TRIM_INTERVAL_NS = 10 * NS_PER_S;

struct archive {
	struct archive_options options;
	const struct catalog *catalog;
	const struct profile_info *info;

	char *path;
	int fd;
	bool kept_old;
	struct store_writer *writer;
	VECTOR(char *) finished_paths; // Oldest first. Only with `keep`.
	uint64_t next_flush_ns, next_rotation_ns, next_trim_ns;
	bool failed;
	struct error failure;
};

static char *next_path(const struct archive_options *options)
{
	uint64_t now_ns = clock_ns(CLOCK_REALTIME);
	time_t seconds = (time_t)(now_ns / NS_PER_S);
	char stamp[32];
	struct tm fields;

	if (!options->rotate_ns)
		return copy_string(options->path);
	strftime(stamp, sizeof(stamp), "%Y%m%d-%H%M%S", gmtime_r(&seconds, &fields));
	return format_string("%s.%s.%03u", options->path, stamp, (unsigned)(now_ns % NS_PER_S / NS_PER_MS));
}

// Leaves a writer even on failure, so that the sink stays valid.
static bool begin_file(struct archive *archive, struct error *err)
{
	store_writer_free(archive->writer);
	descriptor_cleanup(&archive->fd);
	free(archive->path);
	archive->path = next_path(&archive->options);
	archive->fd = output_create_recording(archive->path, &archive->kept_old, err);
	archive->writer = store_writer_new(archive->fd, archive->catalog, archive->info);
	return archive->fd >= 0;
}

struct archive *archive_open(const struct archive_options *options, const struct catalog *catalog,
			     const struct profile_info *info, struct error *err)
{
	AUTO(archive) struct archive *archive = NEW(struct archive);

	*archive = (struct archive){.options = *options, .catalog = catalog, .info = info, .fd = -1};
	archive->next_rotation_ns = options->rotate_ns ? monotonic_ns() + options->rotate_ns : UINT64_MAX;
	archive->next_trim_ns = monotonic_ns() + TRIM_INTERVAL_NS;
	return begin_file(archive, err) ? TAKE(archive) : NULL;
}

void archive_free(struct archive *archive)
{
	if (!archive)
		return;
	store_writer_free(archive->writer);
	descriptor_cleanup(&archive->fd);
	vector_for_each (path, &archive->finished_paths)
		free(*path);
	vector_free(&archive->finished_paths);
	free(archive->path);
	free(archive);
}

struct profile_sink archive_sink(struct archive *archive)
{
	return store_writer_sink(archive->writer);
}

static void flush(struct archive *archive)
{
	if (archive->failed || store_writer_flush(archive->writer, &archive->failure))
		return;
	archive->failed = true;
	error_prefix(&archive->failure, "%s", archive->path);
	error_advise(&archive->failure,
		     "the recording ends there; make room, or choose another file with -o");
}

static void finish_file(struct archive *archive)
{
	flush(archive);
	if (archive->failed || !archive->options.keep)
		return;
	vector_push(&archive->finished_paths, copy_string(archive->path));
	if (archive->finished_paths.count > archive->options.keep) {
		char **paths = archive->finished_paths.items;

		unlink(paths[0]);
		free(paths[0]);
		memmove(paths, paths + 1, --archive->finished_paths.count * sizeof(*paths));
	}
}

static struct profile_sink switch_files(void *context)
{
	struct archive *archive = context;

	finish_file(archive);
	if (!archive->failed)
		archive->failed = !begin_file(archive, &archive->failure);
	return archive_sink(archive);
}

static bool report(const struct archive *archive, struct error *err)
{
	if (archive->failed)
		*err = archive->failure;
	return !archive->failed;
}

bool archive_keep_up(struct archive *archive, struct session *session, struct error *err)
{
	uint64_t now_ns = monotonic_ns();

	// A source may deliver its first events late, and a file without any would have no time of its own.
	if (now_ns >= archive->next_rotation_ns && archive->info->end_ns > archive->info->start_ns) {
		if (!session_rotate(session, switch_files, archive, err))
			return false;
		while (archive->next_rotation_ns <= monotonic_ns())
			archive->next_rotation_ns += archive->options.rotate_ns;
		archive->next_flush_ns = 0;
	}
	if (now_ns >= archive->next_flush_ns) {
		session_checkpoint(session);
		flush(archive);
		archive->next_flush_ns = now_ns + FLUSH_INTERVAL_NS;
	}
	if (now_ns >= archive->next_trim_ns) {
		malloc_trim(0);
		archive->next_trim_ns = now_ns + TRIM_INTERVAL_NS;
	}
	return report(archive, err);
}

bool archive_close(struct archive *archive, struct error *err)
{
	finish_file(archive);
	return report(archive, err);
}

void archive_abandon(struct archive *archive)
{
	output_abandon_recording(archive->path, archive->kept_old);
}

const char *archive_path(const struct archive *archive)
{
	return archive->path;
}

uint64_t archive_bytes(const struct archive *archive)
{
	struct stat status;

	return fstat(archive->fd, &status) == 0 ? (uint64_t)status.st_size : 0;
}
