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

bool product_spares(const char *input, const char *output, struct error *err)
{
	return !is_same_file(input, output) ||
	       fail(err, "%s is the recording itself; choose another file with -o", output);
}

FILE *product_create(const struct reading *reading, const char *path, struct error *err)
{
	if (!reading->inputs.count && !product_spares("dwell.data", path, err))
		return NULL;
	vector_for_each (input, &reading->inputs)
		if (!product_spares(*input, path, err))
			return NULL;
	return output_create(path, err);
}
