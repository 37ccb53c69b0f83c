// Feeds every procfs parser, and the search for a signal frame, the same bytes.
#include <assert.h>

#include "base/cleanup.h"
#include "os/procfs_parse.h"
#include "sources/arch/signal_frame.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO_FREE char *text = strndup((const char *)bytes, size), *copy = copy_string(text);
	AUTO(vector) pid_list ids = {0};
	struct signal_frame frame;
	struct procfs_map map;
	const char *names[8];

	procfs_parse_stat(text, &(struct procfs_stat){0});
	procfs_parse_status(text, &(struct procfs_status){0});
	procfs_parse_schedstat(text, &(struct procfs_schedstat){0});
	procfs_parse_syscall(text, &(struct procfs_syscall){0});
	procfs_parse_ids(text, &ids);
	vector_for_each (id, &ids)
		assert(*id > 0);
	for (size_t count = procfs_parse_kernel_stack(copy, names, 8); count--;)
		assert(*names[count] && !strchr(names[count], '\n'));
	for (char *rest = text; procfs_next_map(&rest, &map);)
		assert(map.start < map.end && strlen(map.path) < size);
	signal_frame_find(&(struct stack_piece){0x1008, bytes, size}, 0x1008, &frame);
	return 0;
}
