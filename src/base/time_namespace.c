// Reads a time namespace's offset, and takes dwell's own out of its clock.
#include "base/time_namespace.h"

#include <pthread.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/number.h"

#define FIRST_TIME_NAMESPACE 0xeffffffaU // The inode number that the kernel reserves for it.

enum { OFFSETS_BYTES_MAX = 1024 };

static char *proc_path(int32_t pid, const char *name)
{
	return pid ? format_string("/proc/%d/%s", pid, name) : format_string("/proc/self/%s", name);
}

int64_t time_namespace_offset_ns(int32_t pid)
{
	static const char key[] = "monotonic";
	AUTO_FREE char *link_path = proc_path(pid, "ns/time");
	AUTO_FREE char *offsets_path = proc_path(pid, "timens_offsets");
	struct stat namespace;

	// The file describes the namespace of the process's future children, which it need not be in itself.
	if (stat(link_path, &namespace) == 0 && namespace.st_ino == FIRST_TIME_NAMESPACE)
		return 0;

	AUTO_FREE char *text = file_read_path(offsets_path, OFFSETS_BYTES_MAX, NULL, NULL);
	char *field = text ? strstr(text, key) : NULL;

	if (!field)
		return 0;

	int64_t seconds = strtoll(field + strlen(key), &field, 10);

	return seconds * (int64_t)NS_PER_S + strtoll(field, NULL, 10);
}

static int64_t own_offset_ns;

static void read_own_offset(void)
{
	own_offset_ns = time_namespace_offset_ns(0);
}

uint64_t monotonic_ns(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_own_offset);
	return clock_ns(CLOCK_MONOTONIC) - (uint64_t)own_offset_ns;
}
