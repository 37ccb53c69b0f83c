// speedscope's JSON: a sampled profile for each thread, in time order.
#include "base/json.h"
#include "export/export.h"

static void write_frames(struct json *json, const struct paths *paths)
{
	json_object(json, "shared");
	json_array(json, "frames");
	for (size_t i = 1; i < paths->functions.count; i++) {
		const struct function *function = &paths->functions.items[i];

		json_object(json, NULL);
		json_string(json, "name", function->name);
		if (*function->file || *function->module)
			json_string(json, "file", *function->file ? function->file : function->module);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

// Neighbours with the same path become one sample.
static void write_samples(struct json *json, const struct paths *paths, const struct slice *first,
			  const struct slice *end)
{
	AUTO(vector) VECTOR(uint64_t) weights = {0};
	AUTO(vector) VECTOR(function_id) functions = {0};

	json_array(json, "samples");
	for (const struct slice *slice = first; slice < end; slice++) {
		if (weights.count && slice->path == slice[-1].path) {
			weights.items[weights.count - 1] += slice->weight;
			continue;
		}
		vector_push(&weights, slice->weight);
		for (path_id path = slice->path; path; path = paths->nodes.items[path].caller)
			vector_push(&functions, paths->nodes.items[path].function);
		json_array(json, NULL);
		while (functions.count)
			json_unsigned(json, NULL, functions.items[--functions.count] - 1);
		json_end_array(json);
	}
	json_end_array(json);
	json_array(json, "weights");
	vector_for_each (weight, &weights)
		json_unsigned(json, NULL, *weight);
	json_end_array(json);
}

static void write_thread(struct json *json, const struct selection *selection, const struct slice *first,
			 const struct slice *end)
{
	const struct thread *thread = &selection->profile->threads.items[first->thread];
	AUTO_FREE char *name = format_string(
		"%s (%d)", catalog_text(selection->profile->catalog, thread->name), thread->tid);

	json_object(json, NULL);
	json_string(json, "type", "sampled");
	json_string(json, "name", name);
	json_string(json, "unit", selection->in_ns ? "nanoseconds" : "none");
	json_unsigned(json, "startValue", 0);
	json_unsigned(json, "endValue", selection->threads[first->thread].weight);
	write_samples(json, selection->paths, first, end);
	json_end_object(json);
}

bool export_speedscope(FILE *out, const struct selection *selection, struct error *err)
{
	const struct profile *profile = selection->profile;
	struct json json = {.out = out};
	AUTO(vector) slice_list slices = {0};

	(void)err;
	json_object(&json, NULL);
	json_string(&json, "$schema", "https://www.speedscope.app/file-format-schema.json");
	json_string(&json, "exporter", "dwell@" DWELL_VERSION);
	json_string(&json, "name", catalog_text(profile->catalog, profile->info.command));
	write_frames(&json, selection->paths);
	json_array(&json, "profiles");
	for (uint32_t thread = 0; thread < profile->threads.count; thread++)
		if (selection_slices_of(selection, thread, &slices))
			write_thread(&json, selection, slices.items, slices.items + slices.count);
	json_end_array(&json);
	json_end_object(&json);
	return true;
}
