// Copies structs from the kernel's BTF. Only their layout matters, so every pointer becomes `void *`.
#include "sources/bpf/kernel_types.h"

#include <bpf/btf.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/intern.h"

struct copier {
	const struct btf *kernel;
	struct btf *out;
	struct id_map copies; // By the kernel's ID.
};

static int copy_type(struct copier *copier, uint32_t id);

static int copy_struct(struct copier *copier, const struct btf_type *type)
{
	const char *name = btf__name_by_offset(copier->kernel, type->name_off);
	AUTO_FREE int *member_types = allocate(btf_vlen(type) + 1, sizeof(int));

	// Nothing else may be added between a struct and its members.
	for (int i = 0; i < btf_vlen(type); i++)
		member_types[i] = copy_type(copier, btf_members(type)[i].type);
	int copy = btf_is_union(type) ? btf__add_union(copier->out, name, type->size)
				      : btf__add_struct(copier->out, name, type->size);
	for (int i = 0; copy > 0 && i < btf_vlen(type); i++)
		if (btf__add_field(copier->out,
				   btf__name_by_offset(copier->kernel, btf_members(type)[i].name_off),
				   member_types[i], btf_member_bit_offset(type, i),
				   btf_member_bitfield_size(type, i)) != 0)
			return -errno;
	return copy;
}

// Returns the copy's ID, or a negative errno.
static int copy_type(struct copier *copier, uint32_t id)
{
	int bare_id = btf__resolve_type(copier->kernel, id),
	    copy = (int)id_map_get(&copier->copies, (uint32_t)bare_id);

	if (bare_id < 0 || copy)
		return copy ?: bare_id;
	const struct btf_type *type = btf__type_by_id(copier->kernel, (uint32_t)bare_id);
	if (btf_is_composite(type)) {
		copy = copy_struct(copier, type);
	} else if (btf_is_array(type)) {
		int index = copy_type(copier, btf_array(type)->index_type),
		    element = copy_type(copier, btf_array(type)->type);

		copy = btf__add_array(copier->out, index, element, btf_array(type)->nelems);
	} else {
		copy = btf_is_ptr(type) ? btf__add_ptr(copier->out, 0)
					: btf__add_type(copier->out, copier->kernel, type);
	}
	id_map_set(&copier->copies, (uint32_t)bare_id, (uint32_t)copy);
	return copy;
}

static const char *struct_name(const struct btf *btf, uint32_t id)
{
	const struct btf_type *type = btf__type_by_id(btf, id);

	return btf_is_struct(type) && type->name_off ? btf__name_by_offset(btf, type->name_off) : NULL;
}

static bool copy_namesakes(struct copier *copier, const struct btf *own)
{
	AUTO(intern_table) struct intern_table names = {0};

	// What follows `___` tells apart the layouts of one type.
	for (uint32_t id = 1; id < btf__type_cnt(own); id++) {
		const char *name = struct_name(own, id), *suffix = name ? strstr(name, "___") : NULL;

		if (name)
			intern(&names, name, suffix ? (size_t)(suffix - name) : strlen(name));
	}
	size_t wanted_count = names.values.count;
	for (uint32_t id = 1; id < btf__type_cnt(copier->kernel); id++) {
		const char *name = struct_name(copier->kernel, id);

		if (name && intern(&names, name, strlen(name)) < wanted_count && copy_type(copier, id) < 0)
			return false;
	}
	return true;
}

// The limit on a file's size, `ulimit -f`, applies to files in memory too.
static bool use_whole_btf(int fd, struct error *err)
{
	AUTO_CLOSE int whole = open("/sys/kernel/btf/vmlinux", O_RDONLY | O_CLOEXEC);

	return (whole >= 0 && dup3(whole, fd, O_CLOEXEC) >= 0) ||
	       fail_errno(err, "reading the kernel's types");
}

bool kernel_types_write(int fd, const struct btf *own, struct error *err)
{
	struct btf *kernel = btf__load_vmlinux_btf();
	struct copier copier = {kernel, btf__new_empty(), {0}};
	uint32_t size = 0;
	const void *bytes = kernel && copier.out && copy_namesakes(&copier, own)
				    ? btf__raw_data(copier.out, &size)
				    : NULL;
	bool written = (bytes && file_write_all(fd, bytes, size, NULL)) || use_whole_btf(fd, err);

	btf__free(kernel);
	btf__free(copier.out);
	id_map_free(&copier.copies);
	return written;
}

static bool has_member(const struct btf *btf, struct kernel_member member)
{
	int id = btf__find_by_name_kind(btf, member.type, BTF_KIND_STRUCT);
	const struct btf_type *type = id > 0 ? btf__type_by_id(btf, (uint32_t)id) : NULL;

	for (int i = 0; type && i < btf_vlen(type); i++)
		if (strcmp(btf__name_by_offset(btf, btf_members(type)[i].name_off), member.name) == 0)
			return true;
	return false;
}

bool kernel_types_have(const char *path, const struct kernel_member *members, size_t count)
{
	struct btf *btf = btf__parse_raw(path);
	size_t found = 0;

	while (btf && found < count && has_member(btf, members[found]))
		found++;
	btf__free(btf);
	return found == count;
}
