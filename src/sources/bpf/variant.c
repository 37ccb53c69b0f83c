// Pairs the maps and programs of two builds of one BPF object, by name.
#include "sources/bpf/variant.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>

enum { FUNCTIONS_MAX = 256 }; // The kernel's limit for one program.

// False for a program that is not loaded, or whose settings let the verifier drop the call.
static bool calls(const struct bpf_object *object, const struct bpf_program *program, const char *function)
{
	struct bpf_func_info functions[FUNCTIONS_MAX] = {0};
	struct bpf_prog_info info = {.func_info = (uintptr_t)functions,
				     .func_info_rec_size = sizeof(*functions),
				     .nr_func_info = FUNCTIONS_MAX};
	int32_t wanted = btf__find_by_name_kind(bpf_object__btf(object), function, BTF_KIND_FUNC);

	if (!program || bpf_program__fd(program) < 0 ||
	    bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &(uint32_t){sizeof(info)}) != 0)
		return false;
	for (size_t i = 0; i < FUNCTIONS_MAX; i++)
		if (functions[i].type_id == (uint32_t)wanted)
			return true;
	return false;
}

bool variant_load(struct bpf_object *variant, const struct bpf_object *running, const char *function)
{
	struct bpf_program *program;
	struct bpf_map *map;

	bpf_object__for_each_map(map, variant)
	{
		const struct bpf_map *shared = bpf_object__find_map_by_name(running, bpf_map__name(map));

		if (shared && (bpf_map__value_size(shared) != bpf_map__value_size(map) ||
			       bpf_map__reuse_fd(map, bpf_map__fd(shared)) != 0))
			return false;
	}
	bpf_object__for_each_program(program, variant) bpf_program__set_autoload(
		program, calls(running, bpf_object__find_program_by_name(running, bpf_program__name(program)),
			       function));
	return bpf_object__load(variant) == 0;
}
