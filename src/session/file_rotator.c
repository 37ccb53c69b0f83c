// A file's records are encoded as they come, and its names and end mark once its segment has been named.
// Creating, writing, closing and deleting are jobs for the writing thread, which takes them in order.
#include "session/file_rotator.h"

#include <stdatomic.h>

#include "base/file.h"
#include "base/number.h"
#include "base/work_queue.h"
#include "os/output.h"
#include "os/priority.h"
#include "session/dated_files.h"
#include "store/writer.h"

// Compressed, so minutes of a busy recording. Past it, recording waits for the disk and declares its losses.
enum { UNWRITTEN_BYTES_MAX = 32 << 20 };

struct file {
	struct file_rotator *rotator;
	char *path;
	struct store_writer *writer;
	bool is_newest; // Cleared before its segment goes to the worker.
	int fd;         // The writing thread's. -1 after a failure.
};

struct unwritten {
	struct file *file;
	size_t size;
	uint8_t bytes[];
};

struct file_rotator {
	struct file_rotator_options options;
	const struct catalog *catalog;
	const struct profile_info *info;
	struct work_queue *disk;

	struct file *newest; // NULL once it has ended.
	char *newest_path;
	uint64_t newest_bytes;
	bool has_begun, kept_old;
	struct profile *last_segment;
	struct kept_files kept;        // The writing thread's.
	struct error *_Atomic failure; // The first.
};

static char *next_path(const struct file_rotator_options *options)
{
	return options->rotates ? dated_path(options->path) : copy_string(options->path);
}

static void keep_failure(struct file_rotator *rotator, const struct error *err)
{
	struct error *copy = NEW(struct error), *none = NULL;

	*copy = *err;
	if (!atomic_compare_exchange_strong(&rotator->failure, &none, copy))
		free(copy);
}

static void fail_writing(const struct file *file, struct error *err)
{
	error_prefix(err, "%s", file->path);
	error_advise(err, "the recording ends there; make room, or choose another file with -o");
	keep_failure(file->rotator, err);
}

static void file_free(struct file *file)
{
	if (!file)
		return;
	store_writer_free(file->writer);
	descriptor_cleanup(&file->fd);
	free(file->path);
	free(file);
}

// A flush that waited its turn behind a crowd of busy threads would be lost to a kill.
static void claim_cpu_job(void *unused)
{
	(void)unused;
	priority_claim_cpu();
}

static void create_job(void *context)
{
	struct file *file = context;
	struct error err;
	bool kept_old;

	file->fd = output_create_recording(file->path, &kept_old, &err);
	if (file->fd < 0)
		keep_failure(file->rotator, &err);
}

static void write_job(void *context)
{
	AUTO_FREE struct unwritten *chunk = context;
	struct file *file = chunk->file;
	struct error err;

	if (file->fd < 0 || file_write_all(file->fd, chunk->bytes, chunk->size, &err))
		return;
	close(TAKE_FD(file->fd));
	fail_writing(file, &err);
}

static void close_job(void *context)
{
	struct file *file = context;

	if (file->fd >= 0)
		kept_files_add(&file->rotator->kept, file->path);
	file_free(file);
}

static void append(void *context, const void *bytes, size_t size)
{
	struct file *file = context;
	struct unwritten *chunk = reallocate(NULL, sizeof(*chunk) + size, 1);

	*chunk = (struct unwritten){file, size};
	memcpy(chunk->bytes, bytes, size);
	if (file->is_newest)
		file->rotator->newest_bytes += size;
	work_queue_add(file->rotator->disk, write_job, chunk, size);
}

static void add_file(struct file_rotator *rotator)
{
	struct file *file = NEW(struct file);

	*file = (struct file){
		.rotator = rotator, .path = next_path(&rotator->options), .is_newest = true, .fd = -1};
	file->writer =
		store_writer_new_into((struct store_output){append, file}, rotator->catalog, rotator->info);
	if (rotator->newest)
		rotator->newest->is_newest = false;
	rotator->newest = file;
	rotator->newest_bytes = 0;
	free(rotator->newest_path);
	rotator->newest_path = copy_string(file->path);
}

struct file_rotator *file_rotator_open(const struct file_rotator_options *options,
				       const struct catalog *catalog, const struct profile_info *info,
				       struct error *err)
{
	AUTO(file_rotator) struct file_rotator *rotator = NEW(struct file_rotator);

	*rotator = (struct file_rotator){
		.options = *options, .catalog = catalog, .info = info, .kept.limit = options->keep};
	rotator->disk = work_queue_start(UNWRITTEN_BYTES_MAX, err);
	if (!rotator->disk)
		return NULL;
	work_queue_add(rotator->disk, claim_cpu_job, NULL, 0);
	add_file(rotator);
	rotator->newest->fd = output_create_recording(rotator->newest_path, &rotator->kept_old, err);
	return rotator->newest->fd >= 0 ? TAKE(rotator) : NULL;
}

void file_rotator_free(struct file_rotator *rotator)
{
	if (!rotator)
		return;
	work_queue_free(rotator->disk);
	file_free(rotator->newest);
	profile_free(rotator->last_segment);
	kept_files_free(&rotator->kept);
	free(rotator->newest_path);
	free(rotator->failure);
	free(rotator);
}

static void flush(void *context)
{
	struct file *file = context;
	struct error err;

	if (!store_writer_flush(file->writer, &err))
		fail_writing(file, &err);
}

static void finish(void *context, struct profile *profile)
{
	struct file *file = context;
	struct file_rotator *rotator = file->rotator;

	store_writer_follow(file->writer, profile);
	flush(file);
	if (file->is_newest) {
		rotator->newest = NULL;
		rotator->last_segment = TAKE(profile);
	}
	profile_free(profile);
	work_queue_add(rotator->disk, close_job, file, 0);
}

static struct segment_output begin(void *context, struct profile *profile)
{
	struct file_rotator *rotator = context;

	(void)profile;
	if (TAKE_AS(rotator->has_begun, true)) {
		add_file(rotator);
		work_queue_add(rotator->disk, create_job, rotator->newest, 0);
	}
	return (struct segment_output){store_writer_sink(rotator->newest->writer), flush, finish,
				       rotator->newest};
}

struct segment_consumer file_rotator_consumer(struct file_rotator *rotator)
{
	return (struct segment_consumer){begin, rotator};
}

bool file_rotator_check(const struct file_rotator *rotator, struct error *err)
{
	const struct error *first = rotator->failure;

	if (first)
		*err = *first;
	return !first;
}

bool file_rotator_close(struct file_rotator *rotator, struct error *err)
{
	work_queue_free(TAKE(rotator->disk));
	return file_rotator_check(rotator, err);
}

void file_rotator_abandon(struct file_rotator *rotator)
{
	output_abandon_recording(rotator->newest_path, rotator->kept_old);
}

const char *file_rotator_path(const struct file_rotator *rotator)
{
	return rotator->newest_path;
}

uint64_t file_rotator_bytes(const struct file_rotator *rotator)
{
	return rotator->newest_bytes;
}

const struct profile *file_rotator_last_segment(const struct file_rotator *rotator)
{
	return rotator->last_segment;
}
