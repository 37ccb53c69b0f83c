// Writes one named stack, leaf first, for `stacks` and `trace`.
#include "cli/stacks_frames.h"

#include "base/text.h"

static void print_function(FILE *out, const struct palette *colour, const struct paths *paths,
			   const struct frame_function *place)
{
	const struct function *function = &paths->functions.items[place->function];

	fprintf(out, "      %s", function->kind == FUNCTION_KERNEL ? colour->dim : "");
	text_write_safe(out, function->name, NULL);
	fputs(colour->dim, out);
	if (function->kind == FUNCTION_KERNEL) {
		fputs("  [kernel]", out);
	} else if (place->file && place->line) {
		fputs("  ", out);
		text_write_safe(out, module_short_name(catalog_text(paths->catalog, place->file)), NULL);
		fprintf(out, ":%u", place->line);
	} else if (function->named && *function->module) {
		fputs("  ", out);
		text_write_safe(out, module_short_name(function->module), NULL);
	}
	fprintf(out, "%s%s\n", function->inlined ? " (inlined)" : "", colour->reset);
}

void frames_print(FILE *out, const struct palette *colour, struct paths *paths, stack_id stack)
{
	for (; stack; stack = paths->catalog->stacks.items[stack].caller) {
		uint32_t count;
		const struct frame_function *places =
			paths_of_frame(paths, paths->catalog->stacks.items[stack].frame, &count);

		while (count--)
			print_function(out, colour, paths, &places[count]);
	}
}

void frames_write_json(struct json *json, struct paths *paths, stack_id stack)
{
	uint32_t kernel_frames = 0;

	json_array(json, "stack");
	for (path_id path = stack ? paths_of_stack(paths, stack) : 0; path;
	     path = paths->nodes.items[path].caller) {
		json_string(json, NULL, path_function(paths, path)->name);
		kernel_frames += path_function(paths, path)->kind == FUNCTION_KERNEL;
	}
	json_end_array(json);
	json_unsigned(json, "kernel_frames", kernel_frames);
}
