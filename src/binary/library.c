// Tells which binary a mapping is of, and holds each once.
#include "binary/library.h"

#include <fcntl.h>
#include <xxhash.h>

#include "base/number.h"
#include "base/text.h"
#include "binary/live.h"
#include "binary/locate.h"

#define DELETED_SUFFIX " (deleted)"

enum {
	SWEEP_AFTER_BINARIES = 256,
	DETACHED_FILE_BYTES_MAX = 4 << 20,
	DETACHED_BYTES_MAX = 16 << 20,
};

struct holding {
	struct binary *binary;
	uint64_t identities[2]; // As it was reported, and by its build ID.
	bool kept, marked;
};

static void holding_free(struct holding *holding)
{
	binary_free(holding->binary);
	free(holding);
}

void library_free(struct library *library)
{
	vector_for_each (holding, &library->holdings)
		holding_free(*holding);
	vector_free(&library->holdings);
	id_map_free(&library->by_identity);
}

static bool is_anonymous(const char *path)
{
	static const char *const prefixes[] = {"//anon", "/dev/zero", "/anon_hugepage", "/SYSV",
					       "[heap",  "[stack",    "[anon"};

	for (size_t i = 0; i < COUNT_OF(prefixes); i++)
		if (starts_with(path, prefixes[i]))
			return true;
	return !*path;
}

static bool is_vdso(const char *path)
{
	return starts_with(path, "[vdso");
}

// A 32-bit process has a vDSO of its own kind.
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

static void load_vdso(const struct library *library, struct binary *binary, int32_t tid,
		      const struct mapping_report *report)
{
	bool may_be_ours = report->build_id.size || library->options.live || library->this_kernel;

	if (may_be_ours && !is_low(report) && live_own_vdso(binary))
		return;
	if (library->options.live ? live_read_vdso(binary, tid, report)
				  : locate_in_perf_cache(binary, "vdso"))
		return;
	binary_set_missing(binary, "no copy of that kernel's vDSO is at hand");
}

static struct holding *add_holding(struct library *library, int root_fd, const char *path,
				   const struct mapping_report *report)
{
	struct holding *holding = NEW(struct holding);

	holding->binary =
		binary_new(path, &report->build_id, (struct binary_home){root_fd, library->options.symfs});
	binary_slot(holding->binary, BINARY_SLOT_MACHINE)->state = holding;
	vector_push(&library->holdings, holding);
	return holding;
}

struct binary *library_add_kernel(struct library *library, const struct mapping_report *report)
{
	return add_holding(library, AT_FDCWD, report->path ? report->path : "", report)->binary;
}

static void hold(const struct library *library, struct binary *binary, int32_t tid,
		 const struct mapping_report *report)
{
	const char *path = binary_path(binary);

	if (is_vdso(path))
		load_vdso(library, binary, tid, report);
	else if (*path == '[')
		binary_set_missing(binary, "no file is behind it");
	else if (library->options.live)
		live_hold(binary, tid, report);
}

// A file that could not be had through one process may be within reach through this one.
static bool serves(const struct library *library, struct binary *binary, int32_t tid,
		   const struct mapping_report *report)
{
	size_t segment_count;

	if (!library->options.live)
		return true;
	if (binary_load(binary))
		return report->build_id.size || !binary_copy_is_outdated(binary);
	binary_segments(binary, &segment_count);
	if (segment_count)
		return false; // It was overwritten, and this is the new content.
	hold(library, binary, tid, report);
	return true;
}

// /proc reports a file by its inode, and the kernel's records of later processes by its build ID.
static void enter(struct library *library, struct holding *holding, uint64_t identity)
{
	struct mapping_report later = {.build_id = *binary_build_id(holding->binary)};

	holding->identities[0] = identity;
	holding->identities[1] =
		later.build_id.size ? identity_of(binary_path(holding->binary), &later) : identity;
	id_map_put(&library->by_identity, identity, holding);
	if (!id_map_find(&library->by_identity, holding->identities[1]))
		id_map_put(&library->by_identity, holding->identities[1], holding);
}

struct binary *library_find(struct library *library, int32_t tid, int root_fd,
			    const struct mapping_report *report)
{
	if (!report->path || is_anonymous(report->path))
		return NULL;
	AUTO_FREE char *path = copy_string(report->path);
	char *suffix = path + excess(strlen(path), strlen(DELETED_SUFFIX));

	if (strcmp(suffix, DELETED_SUFFIX) == 0)
		*suffix = '\0';
	uint64_t identity = identity_of(path, report);
	struct holding *holding = id_map_find(&library->by_identity, identity);

	if (!holding || !serves(library, holding->binary, tid, report)) {
		holding = add_holding(library, root_fd, path, report);
		hold(library, holding->binary, tid, report);
		enter(library, holding, identity);
	}
	// Some runtimes generate code into a memfd, and some programs are run from one.
	if (starts_with(path, "/memfd:") && !report->build_id.size && !binary_load(holding->binary))
		return NULL;
	return holding->binary;
}

// Package managers rename a new file into place. `cp` writes into the old one, as people do with their own.
static bool may_be_overwritten(const char *path)
{
	return !starts_with(path, "/usr/") && !starts_with(path, "/lib");
}

void library_keep(struct library *library, struct binary *binary)
{
	struct holding *holding = binary_slot(binary, BINARY_SLOT_MACHINE)->state;
	size_t room = MIN(DETACHED_BYTES_MAX - library->detached_bytes, DETACHED_FILE_BYTES_MAX);

	if (!holding->kept && library->options.live && may_be_overwritten(binary_path(binary)))
		library->detached_bytes += binary_detach(binary, room);
	holding->kept = true;
}

bool library_sweep_is_due(const struct library *library)
{
	return library->holdings.count >= library->count_after_sweep + SWEEP_AFTER_BINARIES;
}

void library_mark(struct binary *binary)
{
	struct holding *holding = binary_slot(binary, BINARY_SLOT_MACHINE)->state;

	holding->marked = true;
}

void library_sweep(struct library *library)
{
	size_t count = 0;

	vector_for_each (entry, &library->holdings) {
		struct holding *holding = *entry;

		if (!holding->marked && !holding->kept) {
			for (size_t i = 0; i < COUNT_OF(holding->identities); i++)
				if (id_map_find(&library->by_identity, holding->identities[i]) == holding)
					id_map_remove(&library->by_identity, holding->identities[i]);
			holding_free(holding);
			continue;
		}
		if (!holding->marked)
			binary_rest(holding->binary);
		holding->marked = false;
		library->holdings.items[count++] = holding;
	}
	library->holdings.count = library->count_after_sweep = count;
}
