// Writes one named stack, leaf first, for `stacks` and `trace`.
#include "views/stack_frames.h"

#include "analysis/selection/interpreter_folding.h"
#include "base/text.h"
#include "model/interpreted_stack.h"

static void print_function(FILE *out, const struct palette *colour, const struct paths *paths,
			   const struct frame_function *call)
{
	const struct function *function = &paths->functions.items[call->function];

	fprintf(out, "      %s", function->kind == FUNCTION_KERNEL ? colour->dim : "");
	text_write_safe(out, function->name, NULL);
	fputs(colour->dim, out);
	if (function->kind == FUNCTION_KERNEL) {
		fputs("  [kernel]", out);
	} else if (call->file && call->line) {
		fputs("  ", out);
		text_write_safe(out, module_short_name(catalog_text(paths->catalog, call->file)), NULL);
		fprintf(out, ":%u", call->line);
	} else if (function->named && *function->module) {
		fputs("  ", out);
		text_write_safe(out, module_short_name(function->module), NULL);
	}
	fprintf(out, "%s%s\n", function->inlined ? " (inlined)" : "", colour->reset);
}

static bool has_interpreted_frame(const struct catalog *catalog, stack_id stack)
{
	while (stack && catalog->frames.items[catalog->stacks.items[stack].frame].key.kind != FRAME_JIT)
		stack = catalog->stacks.items[stack].caller;
	return stack;
}

void frames_print(FILE *out, const struct palette *colour, struct paths *paths, stack_id stack)
{
	bool folds = has_interpreted_frame(paths->catalog, stack), is_user_leaf = true;

	for (; stack; stack = paths->catalog->stacks.items[stack].caller) {
		uint32_t count;
		const struct frame_function *places =
			paths_of_frame(paths, paths->catalog->stacks.items[stack].frame, &count);

		while (count--) {
			const struct function *function = &paths->functions.items[places[count].function];

			// As path_fold_interpreter() does, which has no lines.
			if (!folds || !is_interpreters_own(paths, function) ||
			    (is_user_leaf && function->named))
				print_function(out, colour, paths, &places[count]);
			is_user_leaf &= function->kind == FUNCTION_KERNEL;
		}
	}
}

// For each function of the stack, "FILE:LINE" or null.
static void write_sources(struct json *json, struct paths *paths, stack_id stack)
{
	json_array(json, "sources");
	for (; stack; stack = paths->catalog->stacks.items[stack].caller) {
		uint32_t count;
		const struct frame_function *calls =
			paths_of_frame(paths, paths->catalog->stacks.items[stack].frame, &count);

		while (count--) {
			const char *file = catalog_text(paths->catalog, calls[count].file);
			AUTO_FREE char *source = *file && calls[count].line
							 ? format_string("%s:%u", file, calls[count].line)
							 : NULL;

			json_string(json, NULL, strcmp(file, BUILTIN_FILE) == 0 ? file : source);
		}
	}
	json_end_array(json);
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
	write_sources(json, paths, stack);
}
