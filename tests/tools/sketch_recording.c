// Turns a story, as support/sketch.h describes, on standard input into a recording on standard output.
#include "base/file.h"
#include "store/writer.h"
#include "support/sketch.h"

enum { STORY_BYTES_MAX = 16 << 20 };

int main(void)
{
	struct error err;
	AUTO_FREE char *story = file_read_all(STDIN_FILENO, STORY_BYTES_MAX, NULL, &err);
	AUTO(profile) struct profile *profile = story ? sketch(story) : NULL;

	if (profile && store_write_profile(STDOUT_FILENO, profile, &err))
		return EXIT_SUCCESS;
	fprintf(stderr, "%s\n", err.message);
	return EXIT_FAILURE;
}
