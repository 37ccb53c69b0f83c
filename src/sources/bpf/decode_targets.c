// Decodes the targets of waits.
#include "sources/bpf/decode_targets.h"

#include <string.h>

#include "base/number.h"

_Static_assert(sizeof(((struct found_target *)0)->text) + sizeof("...") < TARGET_NAME_BYTES, "a path fits");

// The names came leaf first.
static const char *join_path(const struct found_target *found, char path[TARGET_NAME_BYTES])
{
	size_t size = MIN(found->text_size, sizeof(found->text));
	char *out = stpcpy(path, found->is_cut ? "..." : size ? "" : "/");

	while (size) {
		const char *end = found->text + size - 1, *before = memrchr(found->text, '\0', size - 1);
		const char *start = before ? before + 1 : found->text;

		*out++ = '/';
		out = mempcpy(out, start, (size_t)(end - start));
		size = (size_t)(start - found->text);
	}
	*out = '\0';
	return path;
}

struct raw_target decode_target(const struct found_target *found, char name[TARGET_NAME_BYTES])
{
	switch (found->kind) {
	case FOUND_FILE:
		return (struct raw_target){.kind = FOR_FILE, .name = join_path(found, name)};
	case FOUND_SOCKET:
		return socket_target(&found->socket, found->text, found->text_size, name);
	case FOUND_PIPE:
		return (struct raw_target){
			.kind = FOR_PIPE, .name = found->other.name, .pid = found->other.pid};
	case FOUND_FILE_LOCK:
		return (struct raw_target){.kind = FOR_FILE_LOCK,
					   .name = join_path(found, name),
					   .holder = found->other.name,
					   .pid = found->other.pid};
	case FOUND_QUOTA:
		return (struct raw_target){.kind = FOR_CPU_QUOTA, .name = join_path(found, name)};
	default:
		return (struct raw_target){0};
	}
}

struct raw_target decode_cpu_holder(const struct cpu_holder *holder)
{
	if (holder->kind == FOUND_BUSY_CPU)
		return (struct raw_target){
			.kind = FOR_BUSY_CPU, .name = holder->process.name, .pid = holder->process.pid};
	return (struct raw_target){.kind = holder->kind == FOUND_IDLE_CPU ? FOR_CPU_WAKE_UP : FOR_UNKNOWN};
}
