// Looks up tracepoints in tracefs, without mounting it anywhere.
#include "sources/tracepoint.h"

#include <errno.h>
#include <event-parse.h>
#include <fcntl.h>
#include <sys/mount.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/number.h"
#include "os/lockdown.h"

enum { FORMAT_BYTES_MAX = 1 << 20 };

// A mount that is attached nowhere is invisible to others, and goes away with its descriptor.
static int open_detached_events(void)
{
	AUTO_CLOSE int context = fsopen("tracefs", FSOPEN_CLOEXEC);

	if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return -1;

	AUTO_CLOSE int root = fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);

	return root < 0 ? -1 : openat(root, "events", O_DIRECTORY | O_CLOEXEC);
}

static char *read_file(const char *folder, const char *name, struct error *err)
{
	// A kernel that boots in lockdown leaves tracefs half set up, and mounting it can cause an oops.
	if (!lockdown_allows("tracepoints", err))
		return NULL;

	AUTO_CLOSE int events = open("/sys/kernel/tracing/events", O_DIRECTORY | O_CLOEXEC);

	if (events < 0)
		events = open_detached_events();
	if (events < 0) {
		error_set_errno(err, "reading the kernel's list of tracepoints");
		error_advise(err, "run dwell with sudo");
		return NULL;
	}

	AUTO_FREE char *path = format_string("%s/%s", folder, name);
	AUTO_CLOSE int fd = openat(events, path, O_RDONLY | O_CLOEXEC);

	if (fd >= 0)
		return file_read_all(fd, FORMAT_BYTES_MAX, NULL, err);
	if (errno == ENOENT || errno == ENOTDIR)
		error_set(
			err,
			"this kernel has no such tracepoint; `sudo perf list tracepoint` shows those it has");
	else
		error_set_errno(err, "reading /sys/kernel/tracing/events/%s", path);
	return NULL;
}

bool tracepoint_id(const char *folder, uint64_t *id, struct error *err)
{
	AUTO_FREE char *text = read_file(folder, "id", err);

	if (text)
		*id = strtoull(text, NULL, 10);
	return text != NULL;
}

bool tracepoint_field_offset(const char *folder, const char *field, size_t *offset, struct error *err)
{
	AUTO_FREE char *text = read_file(folder, "format", err);

	if (!text)
		return false;

	struct tep_handle *parser = tep_alloc();
	struct tep_event *event = NULL;
	const struct tep_format_field *found = NULL;

	if (parser && tep_parse_format(parser, &event, text, strlen(text), "") == TEP_ERRNO__SUCCESS)
		found = tep_find_any_field(event, field);
	if (found)
		*offset = (size_t)found->offset;
	tep_free(parser);
	return found || fail(err, "tracepoint %s has no field '%s'", folder, field);
}
