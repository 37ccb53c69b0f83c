// Reads, checks and unpacks a recording's chunks.
#include "store/reader.h"

#include <errno.h>
#include <sys/stat.h>
#include <xxhash.h>
#include <zstd.h>

#include "base/bytes.h"
#include "base/text.h"
#include "os/memory_limit.h"
#include "store/format.h"
#include "store/record_reader.h"

// See record_reader's allowances. Recordings of ordinary programs need well under these.
enum {
	WASTE_BASE_BYTES = 256 << 20,
	ALLOWANCE_PER_FILE_BYTE = 256,
};

enum chunk_result {
	CHUNK_READ,
	CHUNK_NONE,
	CHUNK_CUT,
	CHUNK_BAD, // As with a cut, what came before it can be used.
	CHUNK_FATAL
};

struct chunk_reader {
	int fd;
	uint64_t offset; // Of the next chunk.
	byte_vector packed, unpacked;
};

static void chunk_reader_free(struct chunk_reader *chunks)
{
	vector_free(&chunks->packed);
	vector_free(&chunks->unpacked);
}
DEFINE_AUTO_VALUE(chunk_reader)

// Gives less than `size` only at the end of the file.
static bool read_up_to(int fd, void *bytes, size_t size, size_t *done, struct error *err)
{
	for (*done = 0; *done < size;) {
		ssize_t got = read(fd, (char *)bytes + *done, size - *done);

		if (got == 0)
			break;
		if (got > 0)
			*done += got;
		else if (errno != EINTR)
			return fail_errno(err, "reading the recording");
	}
	return true;
}

static enum chunk_result bad_chunk(struct error *err, const char *reason)
{
	error_set(err, "%s", reason);
	return CHUNK_BAD;
}

static enum chunk_result read_chunk(struct chunk_reader *chunks, struct record_reader *records,
				    struct error *err)
{
	struct chunk_header header;
	size_t got;

	if (!read_up_to(chunks->fd, &header, sizeof(header), &got, err))
		return CHUNK_FATAL;
	if (got < sizeof(header))
		return got ? CHUNK_CUT : CHUNK_NONE;
	if (header.packed_size > CHUNK_BYTES_MAX || header.size > CHUNK_BYTES_MAX)
		return bad_chunk(err, "an impossible chunk size");

	vector_reserve(&chunks->packed, header.packed_size);
	if (!read_up_to(chunks->fd, chunks->packed.items, header.packed_size, &got, err))
		return CHUNK_FATAL;
	if (got < header.packed_size)
		return CHUNK_CUT;
	if (XXH3_64bits_withSeed(chunks->packed.items, got, header.size) != header.checksum)
		return bad_chunk(err, "a wrong checksum");

	records->memory_bytes += got * ALLOWANCE_PER_FILE_BYTE;
	records->waste_bytes += got * ALLOWANCE_PER_FILE_BYTE;
	vector_reserve(&chunks->unpacked, header.size);
	if (ZSTD_decompress(chunks->unpacked.items, header.size, chunks->packed.items, got) != header.size)
		return bad_chunk(err, "a chunk that does not unpack");
	if (!records_read(records, cursor_over(chunks->unpacked.items, header.size), err))
		return records->over_limit ? CHUNK_FATAL : CHUNK_BAD;
	chunks->offset += sizeof(header) + got;
	return CHUNK_READ;
}

static bool read_version(int fd, struct error *err)
{
	uint32_t version;
	size_t got;

	if (!read_up_to(fd, &version, sizeof(version), &got, err))
		return false;
	if (got < sizeof(version) || !version)
		return fail(err, "the recording's header is damaged; record it again");
	if (version > STORE_VERSION)
		return fail(err,
			    "the recording has format version %u, and dwell " DWELL_VERSION
			    " reads up to version %d; use a newer dwell",
			    version, STORE_VERSION);
	return true;
}

static void note_missing_end(struct profile *profile, const char *damage, uint64_t offset)
{
	AUTO_FREE char *note =
		damage ? format_string(
				 "The file is damaged after byte %s (%s): only what came before is shown.",
				 format_count(offset).text, damage)
		       : copy_string(
				 "The recording is unfinished: its recorder was killed or is still running, "
				 "or the file was cut.");

	profile_note(profile->catalog, &profile->info, note);
}

struct profile *store_read(int fd, size_t samples_max, struct progress progress, struct error *err)
{
	AUTO(chunk_reader)
	struct chunk_reader chunks = {.fd = fd, .offset = STORE_MAGIC_SIZE + sizeof(uint32_t)};
	AUTO(record_reader)
	struct record_reader records = {.profile = profile_new(),
					.memory_bytes = memory_limit_bytes() / 2,
					.waste_bytes = WASTE_BASE_BYTES,
					.thinning.samples_max = samples_max};
	struct error reason = {.message = "it is cut short"};
	struct stat status;
	uint64_t file_size = fstat(fd, &status) == 0 ? status.st_size : 0;
	enum chunk_result result;

	if (!read_version(fd, err))
		return NULL;
	while ((result = read_chunk(&chunks, &records, &reason)) == CHUNK_READ)
		progress_report(progress, "Reading", chunks.offset, file_size);
	if (result == CHUNK_FATAL) {
		error_set(err, "%s", reason.message);
		return NULL;
	}
	if (!records.has_info && result != CHUNK_BAD) {
		fail_as_empty(err, "it is cut short before its first sample; copy or record it again");
		return NULL;
	}
	if (!records.has_info) {
		error_set(err, "the recording is damaged from its start (%s); copy or record it again",
			  reason.message);
		return NULL;
	}
	records.at_end &= result == CHUNK_NONE;
	struct profile *profile = records_finish(&records);
	if (!profile->info.finished)
		note_missing_end(profile, result == CHUNK_NONE ? NULL : reason.message, chunks.offset);
	return profile;
}
