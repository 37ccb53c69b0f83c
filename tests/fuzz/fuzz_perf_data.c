// Reads any bytes as a perf.data, all the way to a profile.
#include <sys/mman.h>

#include "base/file.h"
#include "binary/symfs.h"
#include "session/session.h"
#include "sources/perfdata/perfdata.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO_CLOSE int fd = memfd_create("perf.data", MFD_CLOEXEC);
	AUTO(symfs) struct symfs *symfs = symfs_new("/nonexistent");
	struct perfdata_input input = {
		.fd = fd, .magic = "PERFILE2", .directory_fd = -1, .read.symfs = symfs};
	struct session_options options = {
		.stacks = {.user_depth = USER_DEPTH_MAX, .kernel_depth = KERNEL_DEPTH_MAX},
		.read = input.read};
	// A descriptor that is not just past the magic is read as a pipe, into memory that the sanitizer
	// watches.
	bool as_pipe = size % 2;
	struct error err;

	if (size < PERFDATA_MAGIC_BYTES || (as_pipe && !file_write_all(fd, "x", 1, &err)) ||
	    !file_write_all(fd, bytes, size, &err))
		return 0;
	lseek(fd, PERFDATA_MAGIC_BYTES + as_pipe, SEEK_SET);

	AUTO(source) struct source *source = perfdata_source_open(&input, &err);

	if (source)
		profile_free(session_read(&options, source, &err));
	return 0;
}
