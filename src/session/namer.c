// Sends each frame to whatever can name it, and keeps the answers in the catalog.
#include "session/namer.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/file.h"
#include "base/number.h"
#include "session/resolver.h"
#include "symbols/binary_names.h"
#include "symbols/jit_files.h"
#include "symbols/jit_runtime.h"
#include "symbols/kernel_names.h"

enum {
	// Further binaries and runtimes are left out of the notes.
	MODULE_NOTES_MAX = 5,
	BOOT_ID_BYTES_MAX = 64,
};

struct module_state {
	struct binary_names *names;
	struct binary *reopened; // Only where there is no resolver to ask.
	struct jit_files *jit;
	bool lacks_file, lacks_jit_names;
};

struct namer {
	struct namer_options options;
	struct resolver *resolver; // NULL while recovering.
	struct catalog *catalog;
	struct profile_info *info;
	struct kernel_names *kernel;
	struct debuginfod *servers; // Only at the end: a download would stall a recording.
	VECTOR(struct module_state) modules;
	VECTOR(module_id) running_jits;
	struct id_map jit_times; // From a frame that cannot be named yet to when it was first seen.
	unsigned module_notes;
};

static struct module_state *state_of(struct namer *namer, module_id module)
{
	if (module >= namer->modules.count)
		vector_resize(&namer->modules, module + 1);
	return &namer->modules.items[module];
}

static struct module_origin origin_of(const struct namer *namer, module_id module)
{
	return namer->resolver ? resolver_module_origin(namer->resolver, module) : (struct module_origin){0};
}

static void keep_locations(struct namer *namer, frame_id frame, const struct location *items, uint32_t count,
			   bool mangled)
{
	struct symbol symbols[INLINE_DEPTH_MAX];
	struct readable_name name;

	for (uint32_t i = 0; i < count; i++) {
		const char *function = items[i].function;

		symbols[i] = (struct symbol){
			catalog_string(namer->catalog,
				       function && mangled ? demangle(function, &name) : function),
			catalog_string(namer->catalog, items[i].file), items[i].line};
	}
	catalog_name_frame(namer->catalog, frame, symbols, count);
}

static void keep_name(struct namer *namer, frame_id frame, const char *name, bool mangled)
{
	keep_locations(namer, frame, &(struct location){.function = name}, name ? 1 : 0, mangled);
}

// Reads what ended processes wrote last, before another takes the PID, and lets their descriptors go.
static void finish_ended_jits(struct namer *namer)
{
	size_t kept = 0;

	vector_for_each (module, &namer->running_jits)
		if (origin_of(namer, *module).jit->ended)
			jit_files_finish(state_of(namer, *module)->jit);
		else
			namer->running_jits.items[kept++] = *module;
	namer->running_jits.count = kept;
}

static struct jit_files *jit_of(struct namer *namer, module_id module)
{
	struct module_state *state = state_of(namer, module);

	if (!state->jit && origin_of(namer, module).jit) {
		finish_ended_jits(namer);
		state->jit = jit_files_new(origin_of(namer, module).jit, namer->options.live);
		vector_push(&namer->running_jits, module);
	}
	return state->jit;
}

static void name_jit_frame(struct namer *namer, frame_id frame, struct frame_key key, uint64_t time_ns)
{
	struct jit_files *jit = jit_of(namer, key.module);
	const char *name = jit ? jit_files_find(jit, key.address, time_ns) : NULL;
	struct location location = {0};
	struct jit_name storage;

	if (name)
		location = jit_runtime_location(name, &storage);
	else if (jit)
		state_of(namer, key.module)->lacks_jit_names = true;
	keep_locations(namer, frame, &location, name ? 1 : 0, false);
}

// Names the frame at once where it can, as nothing could name it after the recorder is killed.
static uint32_t jit_generation(void *context, module_id module, uint64_t address, uint64_t time_ns)
{
	struct namer *namer = context;
	struct jit_files *jit = jit_of(namer, module);

	if (!jit)
		return 0;
	struct jit_sighting sighting = jit_files_sight(jit, address, time_ns);
	struct frame_key key = {address, module, sighting.generation, FRAME_JIT};
	frame_id frame = catalog_frame(namer->catalog, key);

	if (namer->catalog->frames.items[frame].looked_up || id_map_get(&namer->jit_times, frame))
		return key.generation;
	if (sighting.is_settled)
		name_jit_frame(namer, frame, key, time_ns);
	else
		id_map_set(&namer->jit_times, frame, time_ns);
	return key.generation;
}

struct namer *namer_new(const struct namer_options *options, struct resolver *resolver,
			struct catalog *catalog, struct profile_info *info)
{
	struct namer *namer = NEW(struct namer);

	*namer = (struct namer){.options = *options, .resolver = resolver, .catalog = catalog, .info = info};
	namer->kernel = kernel_names_new();
	if (resolver)
		resolver_set_jit_clock(resolver, (struct jit_clock){jit_generation, namer});
	return namer;
}

void namer_free(struct namer *namer)
{
	if (!namer)
		return;
	vector_for_each (state, &namer->modules) {
		binary_names_free(state->names);
		binary_free(state->reopened);
		jit_files_free(state->jit);
	}
	vector_free(&namer->modules);
	vector_free(&namer->running_jits);
	id_map_free(&namer->jit_times);
	kernel_names_free(namer->kernel);
	debuginfod_free(namer->servers);
	free(namer);
}

static struct address_space recorded_kernel(struct namer *namer)
{
	kernel_names_set_origin(namer->kernel, catalog_text(namer->catalog, namer->info->host),
				catalog_text(namer->catalog, namer->info->kernel_release));
	return machine_kernel_space(resolver_machine(namer->resolver));
}

void namer_expect_kernel(struct namer *namer)
{
	if (namer->options.live)
		kernel_names_prefetch(namer->kernel);
	else
		kernel_names_prefetch_recorded(namer->kernel, recorded_kernel(namer));
}

void namer_use_kallsyms(struct namer *namer, char *text)
{
	kernel_names_use(namer->kernel, text);
}

static struct binary *binary_of(struct namer *namer, module_id id)
{
	const struct module *module = &namer->catalog->modules.items[id];
	struct module_state *state = state_of(namer, id);

	if (namer->resolver)
		return origin_of(namer, id).binary;
	// Without a build ID, nothing shows that the file at the path is still the one that ran.
	if (!state->reopened && module->build_id.size)
		state->reopened = binary_new(catalog_text(namer->catalog, module->path), &module->build_id,
					     (struct binary_home){AT_FDCWD, namer->options.read.symfs});
	return state->reopened;
}

static struct binary_names *names_of(struct namer *namer, module_id module, struct binary *binary)
{
	struct module_state *state = state_of(namer, module);

	if (!binary || state->names || state->lacks_file)
		return state->names;
	if (binary_load(binary) || debuginfod_restore(namer->servers, binary))
		state->names = binary_names_new(
			binary, (struct binary_names_options){namer->options.read.no_inline, namer->servers});
	state->lacks_file = !state->names;
	return state->names;
}

static void name_user_frame(struct namer *namer, frame_id frame, struct frame_key key)
{
	struct binary *binary = binary_of(namer, key.module);
	struct binary_names *names = names_of(namer, key.module, binary);
	struct locations found;
	uint64_t address;

	found.count = 0;
	if (names && binary_offset_to_address(binary, key.address, &address))
		binary_names_find(names, address, &found);
	keep_locations(namer, frame, found.items, found.count, true);
}

static void name_data_frame(struct namer *namer, frame_id frame, struct frame_key key)
{
	struct binary_names *names = names_of(namer, key.module, binary_of(namer, key.module));
	uint64_t offset = 0;
	const char *symbol = names ? binary_names_find_data(names, key.address, &offset) : NULL;
	struct readable_name name;

	if (!symbol || !offset) {
		keep_name(namer, frame, symbol, true);
		return;
	}
	AUTO_FREE char *member = format_string("%s+0x%" PRIx64, demangle(symbol, &name), offset);
	keep_name(namer, frame, member, false);
}

static const char *kernel_name(struct namer *namer, uint64_t address)
{
	if (namer->options.live)
		return kernel_names_find(namer->kernel, address);
	return namer->resolver ? kernel_names_find_recorded(namer->kernel, recorded_kernel(namer), address)
			       : NULL;
}

void namer_name_frame(struct namer *namer, frame_id frame)
{
	struct frame_key key = namer->catalog->frames.items[frame].key;

	if (namer->catalog->frames.items[frame].looked_up)
		return;
	if (key.kind == FRAME_KERNEL && key.module)
		keep_name(namer, frame, kernel_name(namer, key.address), true);
	else if (key.kind == FRAME_USER && key.module)
		name_user_frame(namer, frame, key);
	else if (key.kind == FRAME_DATA && key.module)
		name_data_frame(namer, frame, key);
	else if (key.kind == FRAME_JIT)
		name_jit_frame(namer, frame, key, id_map_get(&namer->jit_times, frame));
	else
		keep_name(namer, frame, NULL, false);
}

void namer_name_stack(struct namer *namer, stack_id stack)
{
	for (; stack; stack = namer->catalog->stacks.items[stack].caller)
		namer_name_frame(namer, namer->catalog->stacks.items[stack].frame);
}

static void note(struct namer *namer, const char *text)
{
	if (text)
		profile_note(namer->catalog, namer->info, text);
}

// New text on why some of the module's frames have no names, or NULL.
static char *explain_module(struct namer *namer, module_id module)
{
	const struct module_state *state = state_of(namer, module);
	struct module_origin origin = origin_of(namer, module);

	if (state->lacks_file) {
		struct binary *binary = binary_of(namer, module);

		return format_string(
			"%s has no names: %s%s", binary_path(binary), binary_missing_reason(binary),
			namer->options.live ? "" : "; give --symfs a folder with the files that ran");
	}
	if (state->jit && jit_files_problem(state->jit))
		return copy_string(jit_files_problem(state->jit));
	if (!origin.jit || !state->lacks_jit_names || jit_files_exist(state->jit))
		return NULL;
	const char *program = origin.jit->executable ? origin.jit->executable : "a process";
	return format_string("the JIT code of %s has no names; %s", basename(program),
			     jit_runtime_advice(program));
}

// One module's symbols and DWARF at a time are held in memory.
static void leave_module(struct namer *namer, module_id module)
{
	if (!state_of(namer, module)->names)
		return;
	binary_names_free(TAKE(state_of(namer, module)->names));
	binary_rest(binary_of(namer, module));
}

static void add_notes(struct namer *namer)
{
	note(namer, kernel_names_problem(namer->kernel));
	note(namer, debuginfod_problem(namer->servers));
	for (module_id module = 0; module < namer->modules.count && namer->module_notes < MODULE_NOTES_MAX;
	     module++) {
		AUTO_FREE char *text = explain_module(namer, module);
		size_t before = namer->info->notes.count;

		note(namer, text);
		namer->module_notes += namer->info->notes.count - before;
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

void namer_name_all(struct namer *namer, bool more_will_come)
{
	AUTO(vector) VECTOR(struct pending_frame) pending = {0};
	const struct catalog *catalog = namer->catalog;

	if (!namer->servers)
		namer->servers = debuginfod_new(namer->options.progress);
	finish_ended_jits(namer);
	vector_for_each (module, &namer->running_jits)
		(more_will_come ? jit_files_catch_up : jit_files_finish)(state_of(namer, *module)->jit);
	// The kernel's come last, as its symbols may still be loading.
	vector_for_each (frame, &catalog->frames)
		if (!frame->looked_up)
			vector_push(&pending,
				    (struct pending_frame){(uint64_t)(frame->key.kind == FRAME_KERNEL) << 32 |
								   frame->key.module,
							   frame - catalog->frames.items});
	vector_sort(&pending, compare_pending);
	for (size_t i = 0; i < pending.count; i++) {
		progress_report(namer->options.progress, "naming frames", i, pending.count);
		namer_name_frame(namer, pending.items[i].frame);
		if (i + 1 == pending.count || pending.items[i + 1].order != pending.items[i].order)
			leave_module(namer, (module_id)pending.items[i].order);
	}
	id_map_free(&namer->jit_times);
	add_notes(namer);
}

static bool is_this_boot(const char *recorded)
{
	AUTO_FREE char *now =
		file_read_path("/proc/sys/kernel/random/boot_id", BOOT_ID_BYTES_MAX, NULL, NULL);

	return now && *recorded && strncmp(now, recorded, strcspn(now, "\n")) == 0;
}

void namer_recover(const struct namer_options *options, struct catalog *catalog, struct profile_info *info)
{
	AUTO(namer) struct namer *namer = namer_new(options, NULL, catalog, info);

	namer->options.live = is_this_boot(catalog_text(catalog, info->boot_id));
	namer_name_all(namer, false);
}
