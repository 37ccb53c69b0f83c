// Tells which binary a mapping is of, and holds each once.
#include "binary/binary_cache.h"

#include <fcntl.h>
#include <xxhash.h>

#include "base/number.h"
#include "base/text.h"
#include "binary/mapped_file.h"
#include "binary/mapping_report.h"
#include "binary/process_files.h"

enum {
	// A sweep visits every process, so it waits for this many new binaries: under 1% of IMAGE_COUNT_MAX.
	SWEEP_AFTER_BINARIES = 256,
	// Copies of binaries that `cp` might overwrite. These fit test programs and small tools, and add
	// little to the recorder's memory.
	DETACHED_FILE_BYTES_MAX = 4 << 20,
	DETACHED_BYTES_MAX = 16 << 20,
};

struct cache_entry {
	struct binary *binary;
	uint64_t identities[2]; // As it was reported, and by its build ID.
	uint64_t first_mapped_ns;
	size_t holds, detached_bytes;
	bool was_kept, marked;
};

static void cache_entry_free(struct cache_entry *entry)
{
	binary_free(entry->binary);
	free(entry);
}

void binary_cache_free(struct binary_cache *cache)
{
	vector_for_each (entry, &cache->entries)
		cache_entry_free(*entry);
	vector_free(&cache->entries);
	id_map_free(&cache->by_identity);
}

static bool is_vdso(const char *path)
{
	return starts_with(path, "[vdso");
}

// Whether it lies below 4 GiB. A vDSO there is a 32-bit process's, and differs from ours.
static bool is_low(const struct mapping_report *report)
{
	return report->start <= UINT32_MAX;
}

static uint64_t identity_of(const char *path, const struct mapping_report *report)
{
	uint64_t file[] = {report->device, report->inode, is_vdso(path) && is_low(report)};
	uint64_t seed = report->build_id.size ? XXH3_64bits(report->build_id.bytes, BUILD_ID_MAX)
					      : XXH3_64bits(file, sizeof(file));

	return XXH3_64bits_withSeed(path, strlen(path), seed);
}

static void load_vdso(const struct binary_cache *cache, struct binary *binary, int32_t tid,
		      const struct mapping_report *report)
{
	bool may_be_ours = report->build_id.size || cache->options.live || cache->this_kernel;

	if (may_be_ours && !is_low(report) && live_own_vdso(binary))
		return;
	if (cache->options.live ? live_read_vdso(binary, tid, report)
				: binary_load_by_build_id(binary, "vdso"))
		return;
	binary_set_missing(binary, "no copy of that kernel's vDSO is at hand");
}

static struct cache_entry *add_cache_entry(struct binary_cache *cache, int root_fd, const char *path,
					   const struct mapping_report *report)
{
	struct cache_entry *entry = NEW(struct cache_entry);

	entry->binary =
		binary_new(path, &report->build_id, (struct binary_home){root_fd, cache->options.symfs});
	entry->first_mapped_ns = report->time_ns;
	binary_slot(entry->binary, BINARY_SLOT_MACHINE)->state = entry;
	vector_push(&cache->entries, entry);
	return entry;
}

struct binary *binary_cache_add_kernel(struct binary_cache *cache, const struct mapping_report *report)
{
	return add_cache_entry(cache, AT_FDCWD, report->path ? report->path : "", report)->binary;
}

static void open_contents(const struct binary_cache *cache, struct binary *binary, int32_t tid,
			  const struct mapping_report *report)
{
	const char *path = binary_path(binary);

	if (is_vdso(path))
		load_vdso(cache, binary, tid, report);
	else if (*path == '[')
		binary_set_missing(binary, "no file is behind it");
	else if (cache->options.live)
		live_load_file(binary, tid, report);
}

// Whether the cached binary is still right for this mapping. One that could not be opened through another
// process is tried again through this one.
static bool is_current(const struct binary_cache *cache, const struct cache_entry *entry, int32_t tid,
		       const struct mapping_report *report)
{
	struct binary *binary = entry->binary;
	struct mapping_report first = *report;
	bool was_at_path = !report->path[report_path_length(report)]; // It is not marked as deleted.
	size_t segment_count;

	if (!cache->options.live)
		return true;
	if (binary_load(binary))
		return report->build_id.size || !binary_copy_is_outdated(binary, was_at_path);
	binary_segments(binary, &segment_count);
	if (segment_count)
		return false; // It was overwritten, and this is the new content.
	// A rebuild often gets the inode of the file that was deleted, and must not name that one's frames.
	first.time_ns = entry->first_mapped_ns;
	if (mapped_file_is_newer(binary_home(binary).root_fd, &first))
		return false;
	open_contents(cache, binary, tid, report);
	return true;
}

// Indexes the entry as it was reported, and by its build ID, as another report may name the same file by
// that.
static void add_to_index(struct binary_cache *cache, struct cache_entry *entry, uint64_t identity)
{
	struct mapping_report later = {.build_id = *binary_build_id(entry->binary)};

	entry->identities[0] = identity;
	entry->identities[1] =
		later.build_id.size ? identity_of(binary_path(entry->binary), &later) : identity;
	id_map_put(&cache->by_identity, identity, entry);
	if (!id_map_find(&cache->by_identity, entry->identities[1]))
		id_map_put(&cache->by_identity, entry->identities[1], entry);
}

// A build ID is reported only for a plain ELF file. JITs map memfds at thousands of offsets.
static bool may_be_in_archive(const struct mapping_report *report)
{
	return !report->build_id.size && !report->is_data && *report->path == '/' && !report_is_memfd(report);
}

static struct cache_entry *find_or_add(struct binary_cache *cache, int32_t tid, int root_fd, const char *path,
				       const struct mapping_report *report, uint64_t identity)
{
	struct cache_entry *entry = id_map_find(&cache->by_identity, identity);
	uint64_t code_offset = may_be_in_archive(report) ? report->file_offset : 0;

	if (entry)
		binary_expect_code_at(entry->binary, code_offset);
	if (entry && is_current(cache, entry, tid, report))
		return entry;
	entry = add_cache_entry(cache, root_fd, path, report);
	binary_expect_code_at(entry->binary, code_offset);
	open_contents(cache, entry->binary, tid, report);
	add_to_index(cache, entry, identity);
	return entry;
}

struct binary *binary_cache_find(struct binary_cache *cache, int32_t tid, int root_fd,
				 const struct mapping_report *report)
{
	if (report_is_anonymous(report))
		return NULL;
	AUTO_FREE char *path = format_string("%.*s", (int)report_path_length(report), report->path);
	uint64_t identity = identity_of(path, report);
	struct cache_entry *entry = find_or_add(cache, tid, root_fd, path, report, identity);

	// An archive may hold many binaries, and an ELF file may have others appended to it.
	if (may_be_in_archive(report) && binary_load(entry->binary) &&
	    !binary_spans_file_offset(entry->binary, report->file_offset)) {
		entry = find_or_add(cache, tid, root_fd, path, report, identity ^ ~report->file_offset);
		binary_load(entry->binary); // So that its offset in the archive is known.
	}
	// Some runtimes generate code into a memfd, and some programs are run from one.
	if (report_is_memfd(report) && !report->build_id.size && !binary_load(entry->binary))
		return NULL;
	return entry->binary;
}

// Package managers rename a new file into place. `cp` writes into the old one, as people do with their own.
static bool may_be_overwritten(const char *path)
{
	return !starts_with(path, "/usr/") && !starts_with(path, "/lib");
}

void binary_cache_keep(struct binary_cache *cache, struct binary *binary)
{
	struct cache_entry *entry = binary_slot(binary, BINARY_SLOT_MACHINE)->state;
	size_t room = MIN(DETACHED_BYTES_MAX - cache->detached_bytes, DETACHED_FILE_BYTES_MAX);

	if (!entry->was_kept && cache->options.live && may_be_overwritten(binary_path(binary)))
		cache->detached_bytes += entry->detached_bytes = binary_detach(binary, room);
	entry->was_kept = true;
	entry->holds++;
}

void binary_cache_release(struct binary *binary)
{
	struct cache_entry *entry = binary_slot(binary, BINARY_SLOT_MACHINE)->state;

	entry->holds--;
}

bool binary_cache_sweep_is_due(const struct binary_cache *cache)
{
	return cache->entries.count >= cache->count_after_sweep + SWEEP_AFTER_BINARIES;
}

void binary_cache_mark(struct binary *binary)
{
	struct cache_entry *entry = binary_slot(binary, BINARY_SLOT_MACHINE)->state;

	entry->marked = true;
}

void binary_cache_sweep(struct binary_cache *cache)
{
	size_t count = 0;

	vector_for_each (slot, &cache->entries) {
		struct cache_entry *entry = *slot;

		if (!entry->marked && !entry->holds) {
			for (size_t i = 0; i < COUNT_OF(entry->identities); i++)
				if (id_map_find(&cache->by_identity, entry->identities[i]) == entry)
					id_map_remove(&cache->by_identity, entry->identities[i]);
			cache->detached_bytes -= entry->detached_bytes;
			cache_entry_free(entry);
			continue;
		}
		if (!entry->marked)
			binary_rest(entry->binary);
		entry->marked = false;
		cache->entries.items[count++] = entry;
	}
	cache->entries.count = cache->count_after_sweep = count;
}
