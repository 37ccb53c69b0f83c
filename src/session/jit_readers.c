// Looks for a runtime's binary among each process's mappings, whenever their number has changed.
#include "session/jit_readers.h"

#include "base/number.h"
#include "runtimes/runtime.h"
#include "sources/interpreter_reader.h"

enum { NOTES_MAX = 5 };

// Keeps a reader's frames apart from those that a perf map or jitdump names, whose generations count from 0.
#define READER_GENERATION (UINT32_C(1) << 31)

// A process's other threads give their last stacks after its first thread has exited. By then, only what the
// reader has kept can name them.
#define LINGERING_NS NS_PER_S

struct read_process {
	int32_t pid;
	size_t mapping_count;  // At the last search.
	struct binary *binary; // Kept, for the reader.
	struct jit_reader *reader;
	uint64_t exited_ns; // When its first thread did, or 0.
};

static void process_free(struct read_process *process)
{
	if (process && process->reader) {
		process->reader->operations->free(process->reader);
		machine_release_binary(process->binary);
	}
	free(process);
}

void jit_readers_free(struct jit_readers *readers)
{
	id_map_for_each (entry, &readers->by_pid)
		process_free(entry->pointer);
	id_map_free(&readers->by_pid);
	vector_free(&readers->ending);
	vector_for_each (note, &readers->notes)
		free(*note);
	vector_free(&readers->notes);
}

// V8 maps its builtins a second time, near its JIT code. Only the larger mapping says where the file is
// loaded.
static const struct mapping *largest_of_same_file(struct address_space space, const struct mapping *mapping)
{
	for (const struct mapping *other = space.mappings; other < space.mappings + space.count; other++)
		if (other->binary == mapping->binary &&
		    other->end - other->start > mapping->end - mapping->start)
			mapping = other;
	return mapping;
}

static struct jit_reader *open_in_mapping(struct read_process *process, struct address_space space,
					  const struct mapping *mapping)
{
	struct binary *binary = mapping->binary;
	const struct runtime *runtime = binary ? runtime_of_path(binary_path(binary)) : NULL;
	uint64_t address;

	if (!runtime || !runtime->open_jit_reader || !binary_load(binary) ||
	    binary_architecture(binary) != ARCHITECTURE_NATIVE)
		return NULL;
	mapping = largest_of_same_file(space, mapping);
	// A mapping begins at a page, which may be before its segment does. Its middle is inside.
	uint64_t middle = mapping->start + (mapping->end - mapping->start) / 2;

	if (!binary_offset_to_address(binary, mapping_file_offset(mapping, middle), &address))
		return NULL;
	return runtime->open_jit_reader(
		&(struct jit_target){binary, middle - address, memory_of_thread(&process->pid)});
}

static void keep_note(struct jit_readers *readers, const char *note)
{
	vector_for_each (known, &readers->notes)
		if (strcmp(*known, note) == 0)
			return;
	if (readers->notes.count < NOTES_MAX)
		vector_push(&readers->notes, copy_string(note));
}

struct jit_reader *jit_readers_find(struct jit_readers *readers, struct machine *machine, int32_t pid)
{
	struct read_process *process = id_map_find(&readers->by_pid, (uint32_t)pid);

	if (!process) {
		id_map_put(&readers->by_pid, (uint32_t)pid, process = NEW(struct read_process));
		process->pid = pid;
	}
	if (!process->reader) {
		struct address_space space = machine_space(machine, pid);

		for (size_t i = 0;
		     space.count != process->mapping_count && i < space.count && !process->reader; i++) {
			process->binary = space.mappings[i].binary;
			process->reader = open_in_mapping(process, space, &space.mappings[i]);
		}
		process->mapping_count = space.count;
		if (!process->reader)
			return NULL;
		machine_keep_binary(machine, process->binary);
	}
	if (!process->reader->problem)
		return process->reader;
	keep_note(readers, process->reader->problem);
	return NULL;
}

static void forget(struct jit_readers *readers, int32_t pid)
{
	process_free(id_map_find(&readers->by_pid, (uint32_t)pid));
	id_map_remove(&readers->by_pid, (uint32_t)pid);
}

struct binary *jit_readers_binary(const struct jit_readers *readers, int32_t pid)
{
	return ((const struct read_process *)id_map_find(&readers->by_pid, (uint32_t)pid))->binary;
}

static void forget_ended(struct jit_readers *readers, uint64_t time_ns)
{
	size_t kept = 0;

	vector_for_each (pid, &readers->ending) {
		const struct read_process *process = id_map_find(&readers->by_pid, (uint32_t)*pid);

		if (!process || !process->exited_ns)
			continue;
		if (time_ns > process->exited_ns + LINGERING_NS)
			forget(readers, *pid);
		else
			readers->ending.items[kept++] = *pid;
	}
	readers->ending.count = kept;
}

void jit_readers_observe(struct jit_readers *readers, const struct event *event)
{
	struct read_process *exited =
		event->type == EVENT_EXIT ? id_map_find(&readers->by_pid, (uint32_t)event->tid) : NULL;

	if (exited && exited->reader) {
		exited->exited_ns = event->time_ns;
		vector_push(&readers->ending, event->tid);
	} else if (exited || event->type == EVENT_EXEC ||
		   (event->type == EVENT_THREAD && event->thread.forked && event->pid == event->tid)) {
		forget(readers, event->pid);
	} else if (event->type == EVENT_TICK) {
		forget_ended(readers, event->time_ns);
	}
}

frame_id jit_readers_intern(struct jit_reader *reader, struct jit_frame_id id, struct catalog *catalog,
			    module_id module)
{
	struct frame_key key = {id.code, module, id.position | READER_GENERATION, FRAME_JIT};

	if (reader->is_interpreter && id.position & JIT_POSITION_IN_BINARY)
		key = (struct frame_key){id.position & ~JIT_POSITION_IN_BINARY, module, 0, FRAME_USER};
	frame_id frame = catalog_frame(catalog, key);

	if (catalog->frames.items[frame].looked_up)
		return frame;
	struct symbol symbols[INLINE_DEPTH_MAX];
	struct locations found;

	found.count = 0;
	reader->operations->name(reader, id, &found);
	for (uint32_t i = 0; i < found.count; i++)
		symbols[i] =
			(struct symbol){catalog_string(catalog, found.items[i].function),
					catalog_string(catalog, found.items[i].file), found.items[i].line};
	catalog_name_frame(catalog, frame, symbols, found.count);
	return frame;
}

void jit_readers_add_notes(const struct jit_readers *readers, struct catalog *catalog,
			   struct profile_info *info)
{
	vector_for_each (note, &readers->notes)
		profile_note(catalog, info, *note);
}
