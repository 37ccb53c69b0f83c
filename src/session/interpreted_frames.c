// Names interpreters' frames as their authors would.
#include "session/interpreted_frames.h"

#include "base/number.h"

enum { NOTES_MAX = 5 };

void interpreted_frames_free(struct interpreted_frames *frames)
{
	vector_for_each (note, &frames->notes)
		free(*note);
	vector_free(&frames->notes);
	intern_table_free(&frames->paths);
	intern_table_free(&frames->short_paths);
	vector_free(&frames->short_starts);
	merged_stack_free(&frames->merged);
}

void interpreted_frames_observe(struct interpreted_frames *frames, const struct mapping *mapping)
{
	struct loaded_interpreter loaded = interpreter_in_mapping(mapping);

	frames->has_seen_interpreter |= loaded.interpreter != NULL;
	if (!loaded.interpreter || loaded.interpreter->is_readable || frames->notes.count == NOTES_MAX)
		return;
	AUTO_FREE char *note =
		format_string("%s is %s, whose frames dwell cannot read; its stacks have only native frames",
			      binary_path(loaded.binary), loaded.interpreter->title);

	vector_for_each (known, &frames->notes)
		if (strcmp(*known, note) == 0)
			return;
	vector_push(&frames->notes, TAKE(note));
}

struct loaded_interpreter interpreted_frames_find(const struct interpreted_frames *frames,
						  const struct machine *machine, int32_t pid)
{
	return frames->has_seen_interpreter ? interpreter_in_space(machine_space(machine, pid))
					    : (struct loaded_interpreter){0};
}

// Two files never share a short form, or their functions would be taken for each other.
static const char *shorten(struct interpreted_frames *frames, struct loaded_interpreter loaded,
			   const char *path)
{
	// Generated code has names such as `<lambda-17>`, and may never run out of new ones to be remembered.
	if (*path == '<')
		return path;
	const struct interpreter_operations *operations = loaded.interpreter->operations;
	uint32_t index = intern(&frames->paths, path, strlen(path));

	if (index == frames->short_starts.count) {
		const char *end = operations->shorten_path
					  ? operations->shorten_path(path, binary_home(loaded.binary).root_fd)
					  : path;
		size_t taken = frames->short_paths.values.count;
		bool is_free = intern(&frames->short_paths, end, strlen(end)) == taken;

		vector_push(&frames->short_starts, is_free ? (uint32_t)(end - path) : 0);
	}
	return path + frames->short_starts.items[index];
}

frame_id interpreted_frames_intern(struct interpreted_frames *frames, const struct frame_origin *origin,
				   const struct interpreted_stack *stack,
				   const struct interpreted_frame *frame)
{
	struct catalog *catalog = origin->catalog;
	struct frame_key key = {.kind = FRAME_JIT,
				.module = origin->module,
				.address = frame ? frame->function_id : 0,
				.generation = frame ? frame->line : 0};
	frame_id id = catalog_frame(catalog, key);

	if (catalog->frames.items[id].looked_up)
		return id;
	const char *file = frame ? interpreted_text(stack, frame->file) : "";
	const char *function = frame ? interpreted_text(stack, frame->name) : LABEL_GARBAGE_COLLECTION;
	AUTO_FREE char *name =
		*file && strcmp(file, BUILTIN_FILE) != 0
			? format_string("%s (%s)", function, shorten(frames, origin->loaded, file))
			: copy_string(function);
	struct symbol symbol = {catalog_string(catalog, name), catalog_string(catalog, file), key.generation};

	catalog_name_frame(catalog, id, &symbol, 1);
	return id;
}

frame_id interpreted_frames_lock(const struct frame_origin *origin)
{
	const struct interpreter *interpreter = origin->loaded.interpreter;
	struct catalog *catalog = origin->catalog;
	frame_id id = catalog_frame(catalog, (struct frame_key){.kind = FRAME_DATA,
								.module = origin->module,
								.address = interpreter->lock.start});

	if (!catalog->frames.items[id].looked_up)
		catalog_name_frame(catalog, id,
				   &(struct symbol){.function = catalog_string(
							    catalog, interpreter->operations->lock_name)},
				   1);
	return id;
}

void interpreted_frames_add_notes(const struct interpreted_frames *frames, struct catalog *catalog,
				  struct profile_info *info)
{
	vector_for_each (note, &frames->notes)
		profile_note(catalog, info, *note);
}
