// Names, writes and deletes the files of a series.
#include "session/dated_files.h"

#include "base/number.h"
#include "os/output.h"
#include "store/writer.h"

char *dated_path(const char *prefix)
{
	uint64_t now_ns = clock_ns(CLOCK_REALTIME);
	time_t seconds = (time_t)(now_ns / NS_PER_S);
	char stamp[32];
	struct tm fields;

	strftime(stamp, sizeof(stamp), "%Y%m%d-%H%M%S", gmtime_r(&seconds, &fields));
	return format_string("%s.%s.%03u", prefix, stamp, (unsigned)(now_ns % NS_PER_S / NS_PER_MS));
}

char *dated_file_write(const char *prefix, const struct profile *profile, struct error *err)
{
	AUTO_FREE char *path = dated_path(prefix);
	bool kept_old;
	AUTO_CLOSE int fd = output_create_recording(path, &kept_old, err);

	if (fd < 0)
		return NULL;
	if (store_write_profile(fd, profile, err))
		return TAKE(path);
	error_prefix(err, "%s", path);
	error_advise(err, "make room, or choose another file with -o");
	output_abandon_recording(path, kept_old);
	return NULL;
}

void kept_files_add(struct kept_files *kept, const char *path)
{
	if (!kept->limit)
		return;
	vector_push(&kept->paths, copy_string(path));
	if (kept->paths.count <= kept->limit)
		return;

	char **paths = kept->paths.items;
	unlink(paths[0]);
	free(paths[0]);
	memmove(paths, paths + 1, --kept->paths.count * sizeof(*paths));
}

void kept_files_free(struct kept_files *kept)
{
	vector_for_each (path, &kept->paths)
		free(*path);
	vector_free(&kept->paths);
}
