// The code that traced processes ran, as blocks.
#include "pt/code_cache.h"

#if HAVE_PT

#include "base/arena.h"
#include "base/id_map.h"
#include "base/memory.h"
#include "base/number.h"

struct code_file {
	struct id_map blocks; // By file offset.
	bool is_missing;
};

struct code_cache {
	struct machine *machine;
	struct binary *kcore;
	function_finder *find_function;
	struct block_reader *reader;
	struct id_map files; // By binary.
	struct arena arena;
	struct missing_code missing;
};

struct code_cache *code_cache_new(struct machine *machine, struct binary *kcore,
				  function_finder *find_function)
{
	struct code_cache *code = NEW(struct code_cache);

	*code = (struct code_cache){.machine = machine,
				    .kcore = kcore,
				    .find_function = find_function,
				    .reader = block_reader_new()};
	return code;
}

void code_cache_free(struct code_cache *code)
{
	id_map_for_each (entry, &code->files)
		id_map_free(&((struct code_file *)entry->pointer)->blocks);
	id_map_free(&code->files);
	arena_free(&code->arena);
	block_reader_free(code->reader);
	free(code);
}

static bool find_kernel_mapping(const struct code_cache *code, uint64_t address, struct mapping *mapping)
{
	size_t count = 0;
	const struct segment *segments = code->kcore ? binary_segments(code->kcore, &count) : NULL;

	for (size_t i = 0; i < count; i++) {
		const struct segment *segment = &segments[i];

		if (segment->type == PT_LOAD && address - segment->address < segment->file_size) {
			*mapping = (struct mapping){.start = segment->address,
						    .end = segment->address + segment->file_size,
						    .file_offset = segment->file_offset,
						    .binary = code->kcore};
			return true;
		}
	}
	return false;
}

static bool find_mapping(struct code_cache *code, int32_t pid, uint64_t address, struct mapping *mapping)
{
	if (is_kernel_address(address)) {
		code->missing.kernel |= !code->kcore;
		return find_kernel_mapping(code, address, mapping);
	}

	const struct mapping *found = address_space_find(machine_space(code->machine, pid), address);

	if (!found)
		return false;
	code->missing.generated |= !found->binary;
	*mapping = *found;
	return found->binary;
}

static struct code_file *file_of(struct code_cache *code, struct binary *binary)
{
	struct code_file *file = id_map_find(&code->files, (uintptr_t)binary);

	if (file)
		return file;
	file = arena_allocate(&code->arena, sizeof(*file));
	id_map_put(&code->files, (uintptr_t)binary, file);
	if (binary != code->kcore)
		machine_keep_binary(code->machine, binary);
	return file;
}

static struct block *read_block(struct code_cache *code, const struct mapped_code *mapped, uint64_t address)
{
	struct binary *binary = mapped->mapping.binary;
	uint64_t file_offset = mapping_file_offset(&mapped->mapping, address);
	struct block block;
	size_t size;

	if (!binary_load(binary)) {
		if (!mapped->file->is_missing && !code->missing.binaries++)
			code->missing.first_binary = binary;
		mapped->file->is_missing = true;
		return NULL;
	}

	const uint8_t *bytes = binary_bytes(binary, file_offset, &size);

	if (!bytes || !block_read(code->reader, bytes, MIN(size, mapped->mapping.end - address),
				  binary_architecture(binary) == ARCHITECTURE_X86, &block))
		return NULL;

	struct block *kept = arena_allocate(&code->arena, sizeof(block));

	*kept = block;
	id_map_put(&mapped->file->blocks, file_offset, kept);
	return kept;
}

struct block *code_block(struct code_cache *code, int32_t pid, uint64_t address, struct mapped_code *mapped)
{
	if (!mapped_code_holds(mapped, address)) {
		struct mapping mapping;

		if (!find_mapping(code, pid, address, &mapping))
			return NULL;
		*mapped = (struct mapped_code){mapping, file_of(code, mapping.binary)};
	}

	struct block *block =
		id_map_find(&mapped->file->blocks, mapping_file_offset(&mapped->mapping, address));

	return block ? block : read_block(code, mapped, address);
}

static struct binary *find_elf_address(const struct code_cache *code, int32_t pid, uint64_t address,
				       uint64_t *elf_address)
{
	const struct mapping *mapping = address_space_find(machine_space(code->machine, pid), address);

	if (!mapping || !mapping->binary || !binary_load(mapping->binary) ||
	    !binary_offset_to_address(mapping->binary, mapping_file_offset(mapping, address), elf_address))
		return NULL;
	return mapping->binary;
}

bool code_function(struct code_cache *code, int32_t pid, uint64_t address, struct function_extent *function)
{
	uint64_t elf_address;
	struct binary *binary = find_elf_address(code, pid, address, &elf_address);

	if (!binary || !code->find_function(binary, elf_address, function))
		return false;
	function->start += address - elf_address;
	function->end += address - elf_address;
	return true;
}

bool code_is_entry(struct code_cache *code, int32_t pid, uint64_t address)
{
	uint64_t elf_address;
	const struct binary *binary = find_elf_address(code, pid, address, &elf_address);

	return binary && elf_address == binary_entry_address(binary);
}

struct missing_code code_missing(const struct code_cache *code)
{
	return code->missing;
}

#endif
