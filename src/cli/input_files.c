// Loads and merges input files, and says what became of each.
#include "cli/input_files.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

#include "analysis/merge/duplicate_inputs.h"
#include "analysis/merge/merge_profiles.h"
#include "analysis/selection/selection.h"
#include "base/number.h"
#include "base/text.h"
#include "cli/messages.h"

struct input {
	const char *path;
	struct stat status; // Zero for standard input.
	struct profile *profile;
};

struct inputs {
	VECTOR(struct input) all;
};

static void inputs_free(struct inputs *inputs)
{
	vector_for_each (input, &inputs->all)
		profile_free(input->profile);
	vector_free(&inputs->all);
}
DEFINE_AUTO_VALUE(inputs)

static const char *name_of(const char *path)
{
	return strcmp(path, "-") == 0 ? "standard input" : path;
}

static struct profile *load(const char *path, const struct load_options *options, struct error *err)
{
	struct profile *profile = load_profile(path, options, err);

	status_clear();
	return profile;
}

static void warn_if_incomplete(const char *path, const struct profile_info *info)
{
	if (!info->finished)
		print_message("%s is incomplete: showing its first %s", name_of(path),
			      format_duration(saturating_sub(info->end_ns, info->start_ns)).text);
}

struct profile *inputs_load_one(const char *path, const struct load_options *options, struct error *err)
{
	struct profile *profile = load(path, options, err);

	if (profile)
		warn_if_incomplete(path, &profile->info);
	return profile;
}

// One file by two names, or a copy.
static bool are_same(const struct input *a, const struct input *b)
{
	if (a->status.st_ino && a->status.st_ino == b->status.st_ino && a->status.st_dev == b->status.st_dev)
		return true;
	return is_duplicate_input(a->profile, b->profile);
}

// Notes of damage speak of "the file".
static void sign_notes(const struct input *input)
{
	struct catalog *catalog = input->profile->catalog;

	vector_for_each (note, &input->profile->info.notes) {
		AUTO_FREE char *text =
			format_string("%s: %s", name_of(input->path), catalog_text(catalog, *note));

		*note = catalog_string(catalog, text);
	}
}

static bool add_input(struct inputs *inputs, const char *path, const struct load_options *options,
		      struct error *err)
{
	struct input input = {.path = path, .profile = load(path, options, err)};

	if (!input.profile) {
		bool was_deleted = err->code == ENOENT && rotation_stamp(path);

		if (was_deleted)
			print_message("skipping %s: it is not there; --keep may have just deleted it", path);
		else if (err->code == ENODATA)
			print_message("skipping %s", err->message);
		return was_deleted || err->code == ENODATA;
	}
	if (strcmp(path, "-") == 0 || stat(path, &input.status) != 0)
		input.status = (struct stat){0};
	vector_for_each (earlier, &inputs->all) {
		if (are_same(earlier, &input)) {
			print_message("skipping %s: it is the same recording as %s", name_of(path),
				      name_of(earlier->path));
			profile_free(input.profile);
			return true;
		}
	}
	warn_if_incomplete(path, &input.profile->info);
	vector_push(&inputs->all, input);
	return true;
}

// `parts` are in the order that the merge left them in.
static void explain_runs(struct profile *merged, const struct inputs *inputs, struct profile *const *parts,
			 const struct query *query)
{
	const char *event = selection_event(merged, query);
	size_t lead = 0;

	profile_note(merged->catalog, &merged->info,
		     "Files join only if a rotation cut them apart, or they share threads and follow each "
		     "other within a second. These runs lie side by side from their starts, so a thread "
		     "counts once in each.");
	if (!event)
		return;
	vector_for_each (input, &inputs->all)
		if (!selection_draws_on(merged, query, input->profile))
			print_message(
				"%s has no samples of %s, so it adds nothing; --event chooses another event",
				name_of(input->path), event);
	while (lead < inputs->all.count && !selection_draws_on(merged, query, parts[lead]))
		lead++;
	if (lead < inputs->all.count)
		merge_describe_as(merged, parts[lead]);
}

struct profile *inputs_merge(const char *const *paths, size_t count, const struct load_options *options,
			     const struct query *query, struct error *err)
{
	AUTO(inputs) struct inputs inputs = {0};
	AUTO_FREE struct profile **parts = allocate(count, sizeof(*parts));

	for (size_t i = 0; i < count; i++)
		if (!add_input(&inputs, paths[i], options, err))
			return NULL;
	if (!inputs.all.count) {
		error_set(err, "none of the %zu files holds anything to show", count);
		return NULL;
	}
	if (inputs.all.count == 1)
		return TAKE(inputs.all.items[0].profile);
	for (size_t i = 0; i < inputs.all.count; i++) {
		parts[i] = inputs.all.items[i].profile;
		if (!parts[i]->info.finished)
			sign_notes(&inputs.all.items[i]);
	}

	struct profile *merged = merge_profiles(parts, inputs.all.count);
	if (merged->info.merged_runs > 1)
		explain_runs(merged, &inputs, parts, query);
	return merged;
}

const char *rotation_stamp(const char *name)
{
	static const char shape[] = ".00000000-000000.000";
	size_t length = strlen(name), size = strlen(shape);

	if (length < size)
		return NULL;

	const char *stamp = name + length - size;
	for (size_t i = 0; i < size; i++)
		if ((isdigit((unsigned char)stamp[i]) ? '0' : stamp[i]) != shape[i])
			return NULL;
	return stamp;
}

bool has_rotated_files(const char *path)
{
	const char *name = basename(path);
	AUTO_FREE char *folder = format_string("%.*s.", (int)(name - path), path);
	DIR *entries = opendir(folder);
	bool found = false;

	if (!entries)
		return false;
	for (const struct dirent *entry; !found && (entry = readdir(entries));)
		found = starts_with(entry->d_name, name) &&
			rotation_stamp(entry->d_name) == entry->d_name + strlen(name);
	closedir(entries);
	return found;
}
