// Loads recordings, and says why a selection is empty.
#include "cli/reading.h"

#include <errno.h>

#include "base/number.h"
#include "base/text.h"
#include "cli/inputs.h"
#include "cli/terminal.h"

static struct load_options options_of(const struct reading *reading)
{
	return (struct load_options){.read = reading->read,
				     .progress = status_progress(),
				     .sums_suffice = reading->sums_suffice && !reading->query.from_ns &&
						     !reading->query.to_ns};
}

struct profile *reading_load_path(const struct reading *reading, const char *path, struct error *err)
{
	struct load_options options = options_of(reading);

	return inputs_load_one(path, &options, err);
}

struct profile *reading_load(const struct reading *reading, struct error *err)
{
	struct load_options options = options_of(reading);

	if (reading->inputs.count > 1)
		return inputs_merge(reading->inputs.items, reading->inputs.count, &options, &reading->query,
				    err);

	const char *path = reading->inputs.count ? reading->inputs.items[0] : "dwell.data";
	struct profile *profile = inputs_load_one(path, &options, err);
	if (profile || err->code != ENOENT)
		return profile;
	if (has_rotated_files(path))
		error_advise(err, "to read the files that --rotate wrote, name them all: %s" ROTATED_PATTERN,
			     path);
	else if (!reading->inputs.count)
		error_advise(err, "%s",
			     access("perf.data", F_OK) == 0
				     ? "to read the perf.data here, add -i perf.data"
				     : "make one with 'dwell record -- CMD', or name another with -i");
	return NULL;
}

struct selection *reading_select(const struct reading *reading, const struct profile *profile,
				 struct error *err)
{
	struct selection *selection = selection_new(profile, &reading->query, err);
	uint64_t length_ns = excess(profile->info.end_ns, profile->info.start_ns);

	if (!selection || selection->picks.count)
		return selection;
	if (reading->query.from_ns && reading->query.from_ns >= length_ns)
		print_message("--time begins after the end of the recording, which is %s long",
			      format_duration(length_ns).text);
	else if (reading->query.pids.count || reading->query.tids.count || reading->query.comms.count)
		print_message("nothing in the recording matches the filters; 'dwell report --all' lists its "
			      "threads");
	else if (query_is_filtered(&reading->query))
		print_message("nothing in the recording matches the filters");
	else if (reading->query.view == VIEW_BLAME)
		print_message("no thread in the recording was ever blocked");
	else
		print_message("the recording has no samples of %s", selection->event);
	return selection;
}
