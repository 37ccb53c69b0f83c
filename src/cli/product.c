// Guards recordings against a slip of -o.
#include "cli/product.h"

#include <sys/stat.h>

#include "os/output.h"

static bool is_same_file(const char *input, const char *output)
{
	struct stat read, written;

	return stat(input, &read) == 0 && lstat(output, &written) == 0 && S_ISREG(read.st_mode) &&
	       read.st_dev == written.st_dev && read.st_ino == written.st_ino;
}

FILE *product_create(const struct reading *reading, const char *path, struct error *err)
{
	bool is_input = !reading->inputs.count && is_same_file("dwell.data", path);

	vector_for_each (input, &reading->inputs)
		is_input |= is_same_file(*input, path);
	if (!is_input)
		return output_create(path, err);
	error_set(err, "%s is the recording itself; choose another file with -o", path);
	return NULL;
}
