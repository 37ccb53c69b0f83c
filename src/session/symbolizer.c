// Sends each frame to whatever can name it, and keeps the answers in the catalog.
#include "session/symbolizer.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/file.h"
#include "base/number.h"
#include "runtimes/runtime.h"
#include "session/segment.h"
#include "session/stack_resolver.h"
#include "symbols/binary_names.h"
#include "symbols/demangle.h"
#include "symbols/jit_files.h"
#include "symbols/kernel_names.h"

enum { BOOT_ID_BYTES_MAX = 64 };

struct module_state {
	struct binary_names *names;
	struct binary *reopened; // Only where there is no resolver to ask.
	struct jit_files *jit;
	bool lacks_file, lacks_jit_names;
};

struct symbolizer {
	struct symbolizer_options options;
	struct resolver *resolver; // NULL while recovering, and for a segment.
	struct catalog *catalog;
	struct profile_info *info;
	struct kernel_names *kernel;
	struct debuginfod *servers; // Only at the end: a download would stall a recording.
	VECTOR(struct module_state) modules;
	VECTOR(module_id) running_jits;
	struct id_map jit_times; // From a frame that cannot be named yet to when it was first seen.
	unsigned module_notes;
};

static struct module_state *state_of(struct symbolizer *symbolizer, module_id module)
{
	if (module >= symbolizer->modules.count)
		vector_resize(&symbolizer->modules, module + 1);
	return &symbolizer->modules.items[module];
}

static struct module_origin origin_of(const struct symbolizer *symbolizer, module_id module)
{
	return symbolizer->resolver ? resolver_module_origin(symbolizer->resolver, module)
				    : (struct module_origin){0};
}

static void keep_locations(struct symbolizer *symbolizer, frame_id frame, const struct location *items,
			   uint32_t count, bool mangled)
{
	struct symbol symbols[INLINE_DEPTH_MAX];
	struct readable_name name;

	for (uint32_t i = 0; i < count; i++) {
		const char *function = items[i].function;

		symbols[i] = (struct symbol){
			catalog_string(symbolizer->catalog,
				       function && mangled ? demangle(function, &name) : function),
			catalog_string(symbolizer->catalog, items[i].file), items[i].line};
	}
	catalog_name_frame(symbolizer->catalog, frame, symbols, count);
}

static void keep_name(struct symbolizer *symbolizer, frame_id frame, const char *name, bool mangled)
{
	keep_locations(symbolizer, frame, &(struct location){.function = name}, name ? 1 : 0, mangled);
}

// Reads what ended processes wrote last, before another takes the PID, and lets their descriptors go.
static void finish_ended_jits(struct symbolizer *symbolizer)
{
	size_t kept = 0;

	vector_for_each (module, &symbolizer->running_jits)
		if (resolver_module_origin(symbolizer->resolver, *module).jit->ended)
			jit_files_finish(state_of(symbolizer, *module)->jit);
		else
			symbolizer->running_jits.items[kept++] = *module;
	symbolizer->running_jits.count = kept;
}

static struct jit_files *jit_of(struct symbolizer *symbolizer, module_id module)
{
	struct module_state *state = state_of(symbolizer, module);

	if (!state->jit && origin_of(symbolizer, module).jit) {
		finish_ended_jits(symbolizer);
		state->jit = jit_files_new(origin_of(symbolizer, module).jit, symbolizer->options.live);
		vector_push(&symbolizer->running_jits, module);
	}
	return state->jit;
}

static void name_jit_frame(struct symbolizer *symbolizer, frame_id frame, struct frame_key key,
			   uint64_t time_ns)
{
	struct jit_files *jit = jit_of(symbolizer, key.module);
	const char *name = jit ? jit_files_find(jit, key.address, time_ns) : NULL;
	struct location location = {0};
	struct jit_name storage;

	if (name)
		location = runtimes_parse_jit_name(name, &storage);
	else if (jit)
		state_of(symbolizer, key.module)->lacks_jit_names = true;
	keep_locations(symbolizer, frame, &location, name ? 1 : 0, false);
}

// Names the frame at once where it can, as nothing could name it after the recorder is killed.
static uint32_t jit_generation(void *context, module_id module, uint64_t address, uint64_t time_ns)
{
	struct symbolizer *symbolizer = context;
	struct jit_files *jit = jit_of(symbolizer, module);

	if (!jit)
		return 0;
	struct jit_sighting sighting = jit_files_sight(jit, address, time_ns);
	struct frame_key key = {address, module, sighting.generation, FRAME_JIT};
	frame_id frame = catalog_frame(symbolizer->catalog, key);

	if (symbolizer->catalog->frames.items[frame].looked_up || id_map_get(&symbolizer->jit_times, frame))
		return key.generation;
	if (sighting.is_settled)
		name_jit_frame(symbolizer, frame, key, time_ns);
	else
		id_map_set(&symbolizer->jit_times, frame, time_ns);
	return key.generation;
}

struct symbolizer *symbolizer_new(const struct symbolizer_options *options, struct resolver *resolver,
				  struct catalog *catalog, struct profile_info *info)
{
	struct symbolizer *symbolizer = NEW(struct symbolizer);

	*symbolizer = (struct symbolizer){
		.options = *options, .resolver = resolver, .catalog = catalog, .info = info};
	symbolizer->kernel = kernel_names_new();
	if (resolver)
		resolver_set_jit_clock(resolver, (struct jit_clock){jit_generation, symbolizer});
	return symbolizer;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	vector_for_each (state, &symbolizer->modules) {
		binary_names_free(state->names);
		binary_free(state->reopened);
		jit_files_free(state->jit);
	}
	vector_free(&symbolizer->modules);
	vector_free(&symbolizer->running_jits);
	id_map_free(&symbolizer->jit_times);
	kernel_names_free(symbolizer->kernel);
	debuginfod_free(symbolizer->servers);
	free(symbolizer);
}

static struct address_space recorded_kernel(struct symbolizer *symbolizer)
{
	kernel_names_set_origin(symbolizer->kernel, catalog_text(symbolizer->catalog, symbolizer->info->host),
				catalog_text(symbolizer->catalog, symbolizer->info->kernel_release));
	return machine_kernel_space(resolver_machine(symbolizer->resolver));
}

void symbolizer_expect_kernel(struct symbolizer *symbolizer)
{
	if (symbolizer->options.live)
		kernel_names_prefetch(symbolizer->kernel);
	else
		kernel_names_prefetch_recorded(symbolizer->kernel, recorded_kernel(symbolizer));
}

void symbolizer_use_kallsyms(struct symbolizer *symbolizer, char *text)
{
	kernel_names_use(symbolizer->kernel, text);
}

static struct binary *binary_of(struct symbolizer *symbolizer, module_id id)
{
	const struct module *module = &symbolizer->catalog->modules.items[id];
	struct module_state *state = state_of(symbolizer, id);

	if (symbolizer->resolver)
		return origin_of(symbolizer, id).binary;
	// Without a build ID, nothing shows that the file at the path is still the one that ran.
	if (!state->reopened && module->build_id.size)
		state->reopened =
			binary_new(catalog_text(symbolizer->catalog, module->path), &module->build_id,
				   (struct binary_home){AT_FDCWD, symbolizer->options.read.symfs});
	return state->reopened;
}

static struct binary_names *names_of(struct symbolizer *symbolizer, module_id module, struct binary *binary)
{
	struct module_state *state = state_of(symbolizer, module);

	if (!binary || state->names || state->lacks_file)
		return state->names;
	if (binary_load(binary) || debuginfod_restore(symbolizer->servers, binary))
		state->names = binary_names_new(
			binary, (struct binary_names_options){symbolizer->options.read.no_inline,
							      symbolizer->servers});
	state->lacks_file = !state->names;
	return state->names;
}

static void name_user_frame(struct symbolizer *symbolizer, frame_id frame, struct frame_key key)
{
	struct binary *binary = binary_of(symbolizer, key.module);
	struct binary_names *names = names_of(symbolizer, key.module, binary);
	struct locations found;
	uint64_t address;

	found.count = 0;
	if (names && binary_offset_to_address(binary, key.address, &address))
		binary_names_find(names, address, &found);
	keep_locations(symbolizer, frame, found.items, found.count, true);
}

static void name_data_frame(struct symbolizer *symbolizer, frame_id frame, struct frame_key key)
{
	struct binary_names *names = names_of(symbolizer, key.module, binary_of(symbolizer, key.module));
	uint64_t offset = 0;
	const char *symbol = names ? binary_names_find_data(names, key.address, &offset) : NULL;
	struct readable_name name;

	if (!symbol || !offset) {
		keep_name(symbolizer, frame, symbol, true);
		return;
	}
	AUTO_FREE char *member = format_string("%s+0x%" PRIx64, demangle(symbol, &name), offset);
	keep_name(symbolizer, frame, member, false);
}

static const char *kernel_name(struct symbolizer *symbolizer, uint64_t address)
{
	if (symbolizer->options.live)
		return kernel_names_find(symbolizer->kernel, address);
	return symbolizer->resolver
		       ? kernel_names_find_recorded(symbolizer->kernel, recorded_kernel(symbolizer), address)
		       : NULL;
}

void symbolizer_name_frame(struct symbolizer *symbolizer, frame_id frame)
{
	struct frame_key key = symbolizer->catalog->frames.items[frame].key;

	if (symbolizer->catalog->frames.items[frame].looked_up)
		return;
	if (key.kind == FRAME_KERNEL && key.module)
		keep_name(symbolizer, frame, kernel_name(symbolizer, key.address), true);
	else if (key.kind == FRAME_USER && key.module)
		name_user_frame(symbolizer, frame, key);
	else if (key.kind == FRAME_DATA && key.module)
		name_data_frame(symbolizer, frame, key);
	else if (key.kind == FRAME_JIT)
		name_jit_frame(symbolizer, frame, key, id_map_get(&symbolizer->jit_times, frame));
	else
		keep_name(symbolizer, frame, NULL, false);
}

void symbolizer_name_stack(struct symbolizer *symbolizer, stack_id stack)
{
	for (; stack; stack = symbolizer->catalog->stacks.items[stack].caller)
		symbolizer_name_frame(symbolizer, symbolizer->catalog->stacks.items[stack].frame);
}

static void note(struct symbolizer *symbolizer, const char *text)
{
	if (text)
		profile_note(symbolizer->catalog, symbolizer->info, text);
}

// New text on why some of the module's frames have no names, or NULL.
static char *explain_module(struct symbolizer *symbolizer, module_id module)
{
	const struct module_state *state = state_of(symbolizer, module);
	struct module_origin origin = origin_of(symbolizer, module);

	if (state->lacks_file && binary_of(symbolizer, module)) {
		struct binary *binary = binary_of(symbolizer, module);

		return format_string(
			"%s has no names: %s%s", binary_path(binary), binary_missing_reason(binary),
			symbolizer->options.live ? "" : "; give --symfs a folder with the files that ran");
	}
	if (state->jit && jit_files_problem(state->jit))
		return copy_string(jit_files_problem(state->jit));
	if (!origin.jit || !state->lacks_jit_names || jit_files_exist(state->jit))
		return NULL;
	const char *program = origin.jit->executable ? origin.jit->executable : "a process";
	return format_string("the JIT code of %s has no names; %s", basename(program),
			     runtimes_jit_names_advice(program));
}

// One module's symbols and DWARF at a time are held in memory.
void symbolizer_leave_module(struct symbolizer *symbolizer, module_id module)
{
	if (!state_of(symbolizer, module)->names)
		return;
	binary_names_free(TAKE(state_of(symbolizer, module)->names));
	binary_rest(binary_of(symbolizer, module));
}

static void add_notes(struct symbolizer *symbolizer)
{
	note(symbolizer, kernel_names_problem(symbolizer->kernel));
	note(symbolizer, debuginfod_problem(symbolizer->servers));
	for (module_id module = 0;
	     module < symbolizer->modules.count && symbolizer->module_notes < MODULE_NOTES_MAX; module++) {
		AUTO_FREE char *text = explain_module(symbolizer, module);
		size_t before = symbolizer->info->notes.count;

		note(symbolizer, text);
		symbolizer->module_notes += symbolizer->info->notes.count - before;
	}
}

struct pending_frame {
	uint64_t order;
	frame_id frame;
};

static int compare_pending(const void *left, const void *right)
{
	const struct pending_frame *a = left, *b = right;

	return a->order != b->order ? COMPARE(a->order, b->order) : COMPARE(a->frame, b->frame);
}

static void read_jit_files(struct symbolizer *symbolizer, bool more_will_come)
{
	finish_ended_jits(symbolizer);
	vector_for_each (module, &symbolizer->running_jits)
		(more_will_come ? jit_files_catch_up : jit_files_finish)(state_of(symbolizer, *module)->jit);
}

static void name_pending(struct symbolizer *symbolizer)
{
	AUTO(vector) VECTOR(struct pending_frame) pending = {0};
	const struct catalog *catalog = symbolizer->catalog;

	// The kernel's come last, as its symbols may still be loading.
	vector_for_each (frame, &catalog->frames)
		if (!frame->looked_up)
			vector_push(&pending,
				    (struct pending_frame){(uint64_t)(frame->key.kind == FRAME_KERNEL) << 32 |
								   frame->key.module,
							   frame - catalog->frames.items});
	vector_sort(&pending, compare_pending);
	for (size_t i = 0; i < pending.count; i++) {
		progress_report(symbolizer->options.progress, "naming frames", i, pending.count);
		symbolizer_name_frame(symbolizer, pending.items[i].frame);
		if (i + 1 == pending.count || pending.items[i + 1].order != pending.items[i].order)
			symbolizer_leave_module(symbolizer, (module_id)pending.items[i].order);
	}
	add_notes(symbolizer);
}

void symbolizer_name_all(struct symbolizer *symbolizer)
{
	if (!symbolizer->servers)
		symbolizer->servers = debuginfod_new(symbolizer->options.progress);
	read_jit_files(symbolizer, false);
	name_pending(symbolizer);
}

void symbolizer_end_segment(struct symbolizer *symbolizer, bool more_will_come)
{
	read_jit_files(symbolizer, more_will_come);
	for (frame_id frame = 1; frame < symbolizer->catalog->frames.count; frame++)
		if (!frame_awaits_binary(&symbolizer->catalog->frames.items[frame]))
			symbolizer_name_frame(symbolizer, frame);
	add_notes(symbolizer);
}

void symbolizer_carry_over(struct symbolizer *symbolizer, const struct catalog_remap *remap)
{
	AUTO(vector) __typeof__(symbolizer->modules) old = symbolizer->modules;

	memset(&symbolizer->modules, 0, sizeof(old));
	for (module_id id = 1; id < old.count; id++) {
		binary_names_free(old.items[id].names);
		if (remap->modules[id])
			state_of(symbolizer, remap->modules[id])->jit = old.items[id].jit;
		else
			jit_files_free(old.items[id].jit);
	}
	vector_for_each (module, &symbolizer->running_jits)
		*module = remap->modules[*module];
	id_map_free(&symbolizer->jit_times);
	symbolizer->module_notes = 0;
}

void symbolizer_name_segment(const struct symbolizer_options *options, struct profile_segment *segment,
			     struct debuginfod *servers)
{
	AUTO(symbolizer) struct symbolizer *symbolizer =
		symbolizer_new(options, NULL, segment->profile->catalog, &segment->profile->info);

	for (module_id module = 0; module < segment->binaries.count; module++)
		state_of(symbolizer, module)->reopened = TAKE(segment->binaries.items[module]);
	symbolizer->servers = servers;
	name_pending(symbolizer);
	symbolizer->servers = NULL;
}

static bool is_this_boot(const char *recorded)
{
	AUTO_FREE char *now =
		file_read_path("/proc/sys/kernel/random/boot_id", BOOT_ID_BYTES_MAX, NULL, NULL);

	return now && *recorded && strncmp(now, recorded, strcspn(now, "\n")) == 0;
}

void symbolizer_recover(const struct symbolizer_options *options, struct catalog *catalog,
			struct profile_info *info)
{
	AUTO(symbolizer) struct symbolizer *symbolizer = symbolizer_new(options, NULL, catalog, info);

	symbolizer->options.live = is_this_boot(catalog_text(catalog, info->boot_id));
	symbolizer_name_all(symbolizer);
}
