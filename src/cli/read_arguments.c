// Loads the recordings that the options name, and selects from them.
#include "cli/read_arguments.h"

#include <errno.h>

#include "base/number.h"
#include "cli/empty_selection.h"
#include "cli/input_files.h"
#include "cli/messages.h"

// Thinning leaves at least half as many, which puts a share's standard error below 0.06 points.
enum { THINNED_SAMPLES_MAX = 1500000 };

static struct load_options options_of(const struct read_arguments *read_arguments)
{
	bool may_thin = read_arguments->shares_suffice && !query_is_filtered(&read_arguments->query);

	return (struct load_options){
		.read = read_arguments->read,
		.progress = status_progress(),
		.samples_max = may_thin ? THINNED_SAMPLES_MAX / MAX(read_arguments->inputs.count, 1) : 0,
		.sums_suffice = read_arguments->sums_suffice && !read_arguments->query.from_ns &&
				!read_arguments->query.to_ns && !read_arguments->query.only_requests};
}

struct profile *read_arguments_load_path(const struct read_arguments *read_arguments, const char *path,
					 struct error *err)
{
	struct load_options options = options_of(read_arguments);

	return inputs_load_one(path, &options, err);
}

struct profile *read_arguments_load(const struct read_arguments *read_arguments, struct error *err)
{
	struct load_options options = options_of(read_arguments);

	if (read_arguments->inputs.count > 1)
		return inputs_merge(read_arguments->inputs.items, read_arguments->inputs.count, &options,
				    &read_arguments->query, err);

	const char *path = read_arguments->inputs.count ? read_arguments->inputs.items[0] : "dwell.data";
	struct profile *profile = inputs_load_one(path, &options, err);
	if (profile || err->code != ENOENT)
		return profile;
	if (has_rotated_files(path))
		error_advise(err, "to read the files that --rotate wrote, name them all: %s" ROTATED_PATTERN,
			     path);
	else if (!read_arguments->inputs.count)
		error_advise(err, "%s",
			     access("perf.data", F_OK) == 0
				     ? "to read the perf.data here, add -i perf.data"
				     : "make one with 'dwell record -- CMD', or name another with -i");
	return NULL;
}

struct selection *read_arguments_select(const struct read_arguments *read_arguments,
					const struct profile *profile, struct error *err)
{
	struct selection *selection = selection_new(profile, &read_arguments->query, err);

	if (selection && !selection->picks.count)
		explain_empty_selection(selection);
	return selection;
}
