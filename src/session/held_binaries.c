// Copies unnamed frames out of the session's catalog, and their names back in.
#include "session/held_binaries.h"

#include "session/stack_resolver.h"
#include "session/symbolizer.h"

// Each takes a mapping and some tens of KB. Few runs ever have this many, and it leaves a slow worker ample
// room below the limit in binary/file_image.h.
enum { MANY_BINARIES = 512 };

bool held_binaries_are_many(struct held_binaries held)
{
	return resolver_held_binaries(held.resolver) >= MANY_BINARIES;
}

struct profile_segment held_binaries_copy_unnamed(struct held_binaries held)
{
	struct profile_segment copy = {.profile = profile_new()};
	AUTO(catalog_remap) struct catalog_remap remap =
		catalog_remap_start(copy.profile->catalog, held.catalog);

	for (frame_id frame = 1; frame < held.catalog->frames.count; frame++)
		if (frame_awaits_binary(&held.catalog->frames.items[frame]))
			remap_frame(&remap, frame);
	vector_resize(&copy.binaries, copy.profile->catalog->modules.count);
	for (module_id module = 1; module < held.catalog->modules.count; module++) {
		struct binary *binary = resolver_module_origin(held.resolver, module).binary;

		if (binary && remap.modules[module])
			copy.binaries.items[remap.modules[module]] = binary_share(binary);
	}
	return copy;
}

static void release_named(struct held_binaries held)
{
	AUTO_FREE bool *is_needed = allocate(held.catalog->modules.count, sizeof(*is_needed));

	vector_for_each (frame, &held.catalog->frames)
		is_needed[frame->key.module] |= frame_awaits_binary(frame);
	for (module_id module = 1; module < held.catalog->modules.count; module++) {
		if (is_needed[module] || !resolver_module_origin(held.resolver, module).binary)
			continue;
		symbolizer_leave_module(held.symbolizer, module);
		resolver_release_binary(held.resolver, module, held.info);
	}
}

void held_binaries_take_names(struct held_binaries held, const struct profile *named)
{
	AUTO(catalog_remap) struct catalog_remap remap = catalog_remap_start(held.catalog, named->catalog);

	for (frame_id frame = 1; frame < named->catalog->frames.count; frame++)
		remap_frame(&remap, frame);
	// Each batch may have its own missing binaries. They must not bury the other notes.
	vector_for_each (note, &named->info.notes)
		if (held.info->notes.count < (size_t)2 * MODULE_NOTES_MAX)
			profile_note(held.catalog, held.info, catalog_text(named->catalog, *note));
	release_named(held);
}

void held_binaries_name_now(struct held_binaries held, const struct read_options *read)
{
	struct profile_segment copy = held_binaries_copy_unnamed(held);

	symbolizer_name_segment(&(struct symbolizer_options){.read = *read, .live = true}, &copy, NULL);
	held_binaries_take_names(held, copy.profile);
	profile_segment_free(&copy);
}
