// speedscope's JSON: a sampled profile for each thread, in time order.
#include "base/json.h"
#include "export/export.h"

// The array of frames of each path, as JSON. A path may be written thousands of times.
struct path_texts {
	const struct paths *paths;
	struct interned *of_path;
	struct arena arena;
};

static struct interned text_of_path(struct path_texts *texts, path_id leaf)
{
	enum { FRAME_BYTES_MAX = sizeof("4294967295,") };
	const struct path_node *nodes = texts->paths->nodes.items;

	if (texts->of_path[leaf].bytes)
		return texts->of_path[leaf];

	size_t room = (size_t)nodes[leaf].depth * FRAME_BYTES_MAX + sizeof("[]");
	AUTO_FREE char *text = allocate(room, 1);
	char *start = text + room;
	*--start = ']';
	for (path_id path = leaf; path; path = nodes[path].caller) {
		char frame[FRAME_BYTES_MAX];
		size_t size = snprintf(frame, sizeof(frame), "%u%s", nodes[path].function - 1,
				       path == leaf ? "" : ",");

		start = memcpy(start - size, frame, size);
	}
	*--start = '[';

	size_t size = text + room - start;
	return texts->of_path[leaf] = (struct interned){arena_copy(&texts->arena, start, size), size};
}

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
static void write_samples(struct json *json, struct path_texts *texts, const struct slice *first,
			  const struct slice *end)
{
	AUTO(vector) VECTOR(uint64_t) weights = {0};

	json_array(json, "samples");
	for (const struct slice *slice = first; slice < end; slice++) {
		if (weights.count && slice->path == slice[-1].path) {
			weights.items[weights.count - 1] += slice->weight;
			continue;
		}
		vector_push(&weights, slice->weight);

		struct interned text = text_of_path(texts, slice->path);
		json_verbatim(json, NULL, text.bytes, text.size);
	}
	json_end_array(json);
	json_array(json, "weights");
	vector_for_each (weight, &weights)
		json_unsigned(json, NULL, *weight);
	json_end_array(json);
}

static void write_thread(struct json *json, const struct selection *selection, struct path_texts *texts,
			 const struct slice *first, const struct slice *end)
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
	write_samples(json, texts, first, end);
	json_end_object(json);
}

bool export_speedscope(FILE *out, const struct selection *selection, struct error *err)
{
	const struct profile *profile = selection->profile;
	struct json json = {.out = out};
	AUTO(vector) slice_list slices = {0};
	AUTO_FREE struct interned *of_path = allocate(selection->paths->nodes.count, sizeof(*of_path));
	struct path_texts texts = {.paths = selection->paths, .of_path = of_path};

	(void)err;
	json_object(&json, NULL);
	json_string(&json, "$schema", "https://www.speedscope.app/file-format-schema.json");
	json_string(&json, "exporter", "dwell@" DWELL_VERSION);
	json_string(&json, "name", catalog_text(profile->catalog, profile->info.command));
	write_frames(&json, selection->paths);
	json_array(&json, "profiles");
	for (uint32_t thread = 0; thread < profile->threads.count; thread++)
		if (selection_slices_of(selection, thread, &slices))
			write_thread(&json, selection, &texts, slices.items, slices.items + slices.count);
	json_end_array(&json);
	json_end_object(&json);
	arena_free(&texts.arena);
	return true;
}
