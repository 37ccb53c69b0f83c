// Loads program/interpreters.bpf.c in place of the plain programs, and keeps its maps.
#include "sources/bpf/interpreters.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/sysinfo.h>

#include "base/number.h"
#include "runtimes/code_table.h"
#include "sources/bpf/interpreter_records.h"

// The skeleton includes nothing that defines the programs' own types.
#include "src/sources/bpf/interpreters.skeleton.h"

// Walks take a few hundredths of a CPU's time, so this many serve the largest machine.
enum { WORKSPACES_MAX = 64 };

struct bpf_interpreters {
	struct programs *programs;
	bool is_off;
	struct bpf_object *object;         // Belongs to `programs`.
	VECTOR(struct interpreter) builds; // As the map of layouts.
	struct code_table *codes;
	struct error problem;
};

struct bpf_interpreters *bpf_interpreters_new(struct programs *programs, const struct stack_options *options)
{
	struct bpf_interpreters *interpreters = NEW(struct bpf_interpreters);

	interpreters->programs = programs;
	interpreters->is_off = options->no_runtimes || !options->user_depth;
	interpreters->codes = code_table_new();
	return interpreters;
}

void bpf_interpreters_free(struct bpf_interpreters *interpreters)
{
	if (!interpreters)
		return;
	vector_free(&interpreters->builds);
	code_table_free(interpreters->codes);
	free(interpreters);
}

static uint32_t workspace_count(void)
{
	return MIN(2 * get_nprocs_conf() + 2, WORKSPACES_MAX);
}

static void size_maps(struct bpf_object *object)
{
	bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "workspaces"), workspace_count());
}

static void set(const struct bpf_interpreters *interpreters, const char *map, const void *key,
		const void *value)
{
	bpf_map_update_elem(bpf_object__find_map_fd_by_name(interpreters->object, map), key, value, BPF_ANY);
}

static void set_controls(const struct bpf_interpreters *interpreters)
{
	set(interpreters, "walk_controls", &(uint32_t){0},
	    &(struct walk_controls){workspace_count(), code_table_generation(interpreters->codes)});
}

static bool is_loaded(struct bpf_interpreters *interpreters)
{
	size_t size;
	const void *elf = interpreters_bpf__elf_bytes(&size);

	if (interpreters->is_off || interpreters->object)
		return !interpreters->is_off;
	interpreters->object =
		programs_load_variant(interpreters->programs, elf, size, "copy_user_side", size_maps);
	interpreters->is_off = !interpreters->object;
	if (interpreters->is_off) {
		error_set(&interpreters->problem, "The kernel refused the BPF programs that read "
						  "interpreters' frames, which need Linux 5.17 "
						  "or later, so only long waits have those. Record with "
						  "--backend perf to read them from "
						  "outside, or set DWELL_BPF_LOG=FILE for the details.");
		return false;
	}
	set_controls(interpreters);
	if (!programs_switch_to(interpreters->programs, interpreters->object, &interpreters->problem))
		error_prefix(&interpreters->problem, "samples are missing since an interpreter was found");
	return true;
}

void bpf_interpreters_expect(struct bpf_interpreters *interpreters)
{
	is_loaded(interpreters);
}

bool bpf_interpreters_are_awaited(const struct bpf_interpreters *interpreters)
{
	return interpreters->object && !interpreters->builds.count;
}

// Lets the programs know the interpreter by the size of its mapping, before the reader has seen that.
static void add_code_segment(struct bpf_interpreters *interpreters, struct loaded_interpreter loaded,
			     uint32_t index)
{
	uint64_t page_bytes = (uint64_t)sysconf(_SC_PAGESIZE);
	size_t count;
	const struct segment *segments = binary_segments(loaded.binary, &count);

	for (const struct segment *segment = segments; segment < segments + count; segment++) {
		struct interpreter_code code = {segment->address & -page_bytes, index};
		uint64_t size = roundup(segment->address + segment->file_size, page_bytes) - code.start;

		if (segment->type == PT_LOAD &&
		    loaded.interpreter->loop.start - segment->address < segment->file_size)
			set(interpreters, "codes_by_size", &size, &code);
	}
}

// BPF_INTERPRETERS_MAX if there is no room for it.
static uint32_t index_of(struct bpf_interpreters *interpreters, struct loaded_interpreter loaded)
{
	const struct interpreter *wanted = loaded.interpreter;
	uint32_t index = 0;

	for (; index < interpreters->builds.count; index++) {
		const struct interpreter *known = &interpreters->builds.items[index];

		if (known->layout.root == wanted->layout.root && known->loop.start == wanted->loop.start &&
		    strcmp(known->title, wanted->title) == 0)
			return index;
	}
	if (index == BPF_INTERPRETERS_MAX) {
		error_set(&interpreters->problem,
			  "There were more than %d builds of interpreters, and the frames of the "
			  "later ones were read only in long waits.",
			  BPF_INTERPRETERS_MAX);
		return index;
	}
	vector_push(&interpreters->builds, *wanted);
	set(interpreters, "layouts", &index, &wanted->layout);
	add_code_segment(interpreters, loaded, index);
	return index;
}

void bpf_interpreters_add(struct bpf_interpreters *interpreters, int32_t pid,
			  struct loaded_interpreter loaded)
{
	if (!loaded.interpreter || !loaded.interpreter->is_readable || !is_loaded(interpreters))
		return;
	struct interpreter_process process = {.bias = loaded.bias,
					      .interpreter = index_of(interpreters, loaded) + 1};

	if (process.interpreter <= BPF_INTERPRETERS_MAX)
		set(interpreters, "processes", &pid, &process);
}

void bpf_interpreters_remove(struct bpf_interpreters *interpreters, int32_t pid)
{
	if (interpreters->object)
		bpf_map_delete_elem(bpf_object__find_map_fd_by_name(interpreters->object, "processes"), &pid);
}

const char *bpf_interpreters_problem(const struct bpf_interpreters *interpreters)
{
	return *interpreters->problem.message ? interpreters->problem.message : NULL;
}

void bpf_interpreters_take_code(struct bpf_interpreters *interpreters, const void *record)
{
	const struct code_record *sent = record;
	uint32_t generation = code_table_generation(interpreters->codes);

	if (!interpreters->object || sent->interpreter >= interpreters->builds.count)
		return;
	code_table_add(interpreters->codes, &interpreters->builds.items[sent->interpreter], &sent->code);
	if (generation != code_table_generation(interpreters->codes))
		set_controls(interpreters);
}

const struct interpreted_stack *bpf_interpreters_name_stack(struct bpf_interpreters *interpreters,
							    const void *record)
{
	return code_table_name_stack(interpreters->codes,
				     &((const struct interpreted_record *)record)->stack);
}
