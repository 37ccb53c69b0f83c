// Whatever the reader accepts, every view and export can show. Checksums and compression would stop the
// fuzzer at the door, so input without the magic is taken as one unpacked chunk.
#include <assert.h>
#include <sys/mman.h>

#include "base/file.h"
#include "export/diff_output.h"
#include "export/export.h"
#include "store/reader.h"
#include "store/record_reader.h"
#include "views/diff_text.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static struct profile *read_input(const uint8_t *bytes, size_t size)
{
	if (size >= STORE_MAGIC_SIZE && memcmp(bytes, STORE_MAGIC, STORE_MAGIC_SIZE) == 0) {
		AUTO_CLOSE int fd = memfd_create("input", 0);

		assert(file_write_all(fd, bytes, size, NULL));
		lseek(fd, STORE_MAGIC_SIZE, SEEK_SET);
		return store_read(fd, 0, (struct progress){0}, NULL);
	}
	AUTO(record_reader)
	struct record_reader reader = {
		.profile = profile_new(), .memory_bytes = 1 << 16, .waste_bytes = 1 << 16};
	records_read(&reader, cursor_over(bytes, size), NULL);
	return records_finish(&reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static export_function *const exports[] = {export_folded,  export_html,       export_pprof,
						   export_firefox, export_speedscope, export_perfetto};
	AUTO(profile) struct profile *profile = read_input(bytes, size);
	struct query query = {.view = size % 3, .from_ns = size % 5 ? 0 : 30000000}, all = {0};
	AUTO(selection) struct selection *part = profile ? selection_new(profile, &query, NULL) : NULL;
	AUTO(selection) struct selection *whole = part ? selection_new(profile, &all, NULL) : NULL;
	AUTO_FILE FILE *out = fopen("/dev/null", "w");

	if (!whole)
		return 0;
	exports[size / 3 % 6](out, part, NULL);
	AUTO(diff) struct diff *diff = diff_new(whole, part, DIFF_NOISE_PERCENT);
	diff_print(out, diff);
	diff_write_json(out, diff, (const char *[]){"old", "new"});
	return 0;
}
