// Runs a perf.data's session straight into the writer, so that no sample is kept in memory.
#include "session/import.h"

#include "os/output.h"
#include "store/writer.h"

static bool import_opened(const char *path, const struct perfdata_input *input, const char *output,
			  struct catalog *catalog, struct profile_info *info, struct error *err)
{
	AUTO(source) struct source *source = perfdata_source_open(input, err);

	if (!source) {
		load_blame(path, err);
		return false;
	}

	bool kept_old;
	AUTO_CLOSE int fd = output_create_recording(output, &kept_old, err);

	if (fd < 0)
		return false;

	AUTO(store_writer) struct store_writer *writer = store_writer_new(fd, catalog, info);
	struct session_options options = load_session_options(input);

	if (!session_run(&options, source, catalog, info, store_writer_sink(writer), err))
		load_blame(path, err);
	else if (!store_writer_flush(writer, err))
		error_prefix(err, "%s", output);
	else
		return true;
	output_abandon_recording(output, kept_old);
	return false;
}

bool import_perf_data(const char *path, const char *output, const struct load_options *options,
		      struct catalog *catalog, struct profile_info *info, struct error *err)
{
	struct perfdata_input input;
	bool done = load_open(path, options, &input, err) &&
		    (perfdata_has_magic(input.magic) || fail(err, "it is not a perf.data"));

	if (done)
		done = import_opened(path, &input, output, catalog, info, err);
	else
		load_blame(path, err);
	load_close(&input);
	return done;
}
