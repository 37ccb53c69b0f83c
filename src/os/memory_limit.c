// Asks the kernel for each limit on memory.
#include "os/memory_limit.h"

#include <string.h>
#include <sys/resource.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/number.h"
#include "base/text.h"

enum { NUMBER_BYTES_MAX = 32 };

static uint64_t limit_in_file(const char *path)
{
	AUTO_FREE char *text = file_read_path(path, NUMBER_BYTES_MAX, NULL, NULL);
	uint64_t bytes;

	if (text)
		text[strcspn(text, "\n")] = '\0';
	return text && parse_number(text, 1, UINT64_MAX, &bytes) ? bytes : UINT64_MAX;
}

static uint64_t resource_limit(int resource)
{
	struct rlimit limit;

	return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : UINT64_MAX;
}

uint64_t memory_limit_bytes(void)
{
	// A container sees its own cgroup at the root, of version 2 or 1.
	const uint64_t limits[] = {resource_limit(RLIMIT_AS), resource_limit(RLIMIT_DATA),
				   limit_in_file("/sys/fs/cgroup/memory.max"),
				   limit_in_file("/sys/fs/cgroup/memory/memory.limit_in_bytes")};
	uint64_t least = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);

	for (size_t i = 0; i < COUNT_OF(limits); i++)
		least = MIN(least, limits[i]);
	return least;
}
