// Listens to its own mappings as `perf record` does, without asking for build IDs, and maps its own file.
// Prints how many records came, and how many of them claim to have a build ID.
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "workload.h"

enum { PAGE = 4096 };

int main(void)
{
	struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
				       .size = sizeof(attr),
				       .config = PERF_COUNT_SW_DUMMY,
				       .mmap = 1,
				       .mmap2 = 1};
	int fd = syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0), records = 0, flagged = 0;
	struct perf_event_mmap_page *ring = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (ring == MAP_FAILED || mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE,
				       open("/proc/self/exe", O_RDONLY), 0) == MAP_FAILED)
		return 1;
	for (uint64_t at = 0; at < ring->data_head; records++) {
		const struct perf_event_header *header = (const void *)((const char *)ring + PAGE + at);

		flagged += (header->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) != 0;
		at += header->size;
	}
	printf("%d %d\n", records, flagged);
}
