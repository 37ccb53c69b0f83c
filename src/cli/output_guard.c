// Guards recordings against a slip of -o.
#include "cli/output_guard.h"

#include <sys/stat.h>

#include "os/output.h"

static bool is_same_file(const char *input, const char *output)
{
	struct stat read, written;

	return stat(input, &read) == 0 && lstat(output, &written) == 0 && S_ISREG(read.st_mode) &&
	       read.st_dev == written.st_dev && read.st_ino == written.st_ino;
}

bool output_guard_check(const char *input, const char *output, struct error *err)
{
	return !is_same_file(input, output) ||
	       fail(err, "%s is the recording itself; choose another file with -o", output);
}

FILE *output_guard_create(const struct read_arguments *read_arguments, const char *path, struct error *err)
{
	if (!read_arguments->inputs.count && !output_guard_check("dwell.data", path, err))
		return NULL;
	vector_for_each (input, &read_arguments->inputs)
		if (!output_guard_check(*input, path, err))
			return NULL;
	return output_create(path, err);
}
