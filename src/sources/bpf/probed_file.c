// Opens binaries, and attaches uprobes to them.
#include "sources/bpf/probed_file.h"

#include <bpf/libbpf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>

#include "base/number.h"
#include "sources/bpf/request_records.h"

// The mapping's own link leads to the file even if it was deleted, but goes with the mapping.
char *probed_file_path(const struct event *mapping)
{
	if (!mapping->text || mapping->text[0] != '/' || mapping->text[1] == '/')
		return NULL;

	AUTO_FREE char *link = format_string("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, mapping->pid,
					     mapping->map.start, mapping->map.start + mapping->map.size);
	return access(link, R_OK) == 0 ? TAKE(link)
				       : format_string("/proc/%d/root%s", mapping->pid, mapping->text);
}

uint64_t probed_file_version(const struct stat *status)
{
	uint64_t written_ns = (uint64_t)status->st_mtim.tv_sec * NS_PER_S + status->st_mtim.tv_nsec;

	return status->st_ino ^
	       scatter(status->st_dev ^ scatter(written_ns + status->st_size, UINT64_MAX), UINT64_MAX);
}

// 0 if that cannot be told.
static uint64_t version_of(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 ? probed_file_version(&status) : 0;
}

// The kernel tells of a writer by SIGIO, which would end dwell. SIGURG is ignored.
static bool take_lease(int fd)
{
	return fcntl(fd, F_SETSIG, SIGURG) == 0 && fcntl(fd, F_SETLEASE, F_RDLCK) == 0;
}

struct probed_file *probed_file_open(const char *path, const char *name)
{
	AUTO(probed_file) struct probed_file *file = NEW(struct probed_file);

	file->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	file->has_lease = take_lease(file->fd);
	file->version = version_of(file->fd);
	file->binary = binary_new(name, NULL, (struct binary_home){AT_FDCWD, NULL});
	if (file->fd < 0 || !binary_load_file(file->binary, file->fd, NULL))
		return NULL;
	file->functions = function_search_new(file->binary);
	return TAKE(file);
}

void probed_file_free(struct probed_file *file)
{
	if (!file)
		return;
	function_search_free(file->functions);
	binary_free(file->binary);
	if (file->fd >= 0)
		close(file->fd);
	free(file);
}

bool probed_file_attach(const struct probed_file *file, struct bpf_program *program, struct probe_site site,
			bool is_managed, probe_list *probes, struct error *err)
{
	LIBBPF_OPTS(bpf_uprobe_opts, options,
		    .bpf_cookie = site.depth_bytes | (is_managed ? PROBE_IN_GOROUTINE : 0) |
				  (uint64_t)site.link_slot_bytes << PROBE_LINK_SLOT_SHIFT);
	AUTO_FREE char *path = format_string("/proc/self/fd/%d", file->fd);
	uint64_t file_offset;

	if (!binary_address_to_offset(file->binary, site.address, &file_offset))
		return fail(err, "its code is not in the file");

	AUTO_CLOSE int fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
	if (fd < 0)
		return fail_errno(err, "keeping the file open");

	// A probe for one process would miss its children, and cannot be inherited.
	struct bpf_link *link = bpf_program__attach_uprobe_opts(program, -1, path, file_offset, &options);
	if (!link)
		return fail_errno(err, "the kernel refused a probe at offset %#" PRIx64, file_offset);
	vector_push(probes, (struct probe){link, TAKE_AS(fd, -1), file->has_lease, file->version});
	return true;
}

static void probe_remove(const struct probe *probe)
{
	bpf_link__destroy(probe->link);
	close(probe->fd);
}

void probes_remove(probe_list *probes)
{
	while (probes->count)
		probe_remove(&probes->items[--probes->count]);
	vector_free(probes);
}

bool probes_remove_outdated(probe_list *probes, struct id_map *versions)
{
	size_t kept = 0;
	uint64_t intact = 0; // The version that was last found so. A file's probes are together.

	vector_for_each (probe, probes) {
		if (probe->version == intact ||
		    (version_of(probe->fd) == probe->version &&
		     (!probe->has_lease || fcntl(probe->fd, F_GETLEASE) == F_RDLCK))) {
			intact = probe->version;
			probes->items[kept++] = *probe;
		} else {
			id_map_set(versions, probe->version, false);
			probe_remove(probe);
		}
	}
	return TAKE_AS(probes->count, kept) != kept;
}
