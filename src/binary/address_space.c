// Sorted lists of mappings: replacing ranges, and looking up code and data.
#include "binary/address_space.h"

#include "base/number.h"

// The index of the first mapping that ends after the address.
static size_t first_ending_after(struct address_space space, uint64_t runtime_address)
{
	size_t low = 0, high = space.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (space.mappings[middle].end <= runtime_address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct address_space space_overlapping(struct address_space space, uint64_t start, uint64_t end)
{
	size_t first = first_ending_after(space, start), last = first;

	while (last < space.count && space.mappings[last].start < end)
		last++;
	return first < last ? (struct address_space){space.mappings + first, last - first}
			    : (struct address_space){0};
}

// A JIT may map each page on its own, and a list of them all would make every insertion slow.
static void join_jit_neighbours(struct address_space space, struct mapping *mapping)
{
	const struct mapping *neighbours[] = {address_space_find(space, mapping->start - 1),
					      address_space_find(space, mapping->end)};

	for (size_t i = 0; i < COUNT_OF(neighbours); i++) {
		const struct mapping *other = neighbours[i];

		if (!other || other->binary || other->fingerprint != mapping->fingerprint ||
		    other->epoch != mapping->epoch)
			continue;
		mapping->start = MIN(mapping->start, other->start);
		mapping->end = MAX(mapping->end, other->end);
	}
}

void space_insert(mapping_list *list, struct mapping mapping)
{
	if (!mapping.binary)
		join_jit_neighbours(space_of(list), &mapping);
	size_t first = first_ending_after(space_of(list), mapping.start), count = 0;
	size_t last = first + space_overlapping(space_of(list), mapping.start, mapping.end).count;
	struct mapping pieces[3];

	if (first < last && list->items[first].start < mapping.start) {
		pieces[count] = list->items[first];
		pieces[count++].end = mapping.start;
	}
	pieces[count++] = mapping;
	if (first < last && list->items[last - 1].end > mapping.end) {
		pieces[count] = list->items[last - 1];
		pieces[count].file_offset = mapping_file_offset(&pieces[count], mapping.end);
		pieces[count++].start = mapping.end;
	}
	vector_reserve(list, list->count + count);
	memmove(list->items + first + count, list->items + last, (list->count - last) * sizeof(mapping));
	memcpy(list->items + first, pieces, count * sizeof(mapping));
	list->count = list->count + count - (last - first);
}

const struct mapping *address_space_find(struct address_space space, uint64_t runtime_address)
{
	size_t index = first_ending_after(space, runtime_address);

	return index < space.count && space.mappings[index].start <= runtime_address ? &space.mappings[index]
										     : NULL;
}

// What was added to the binary's addresses to load it.
static bool find_bias(const struct mapping *mapping, uint64_t *bias)
{
	size_t count;
	const struct segment *segments = binary_segments(mapping->binary, &count);

	for (size_t i = 0; i < count; i++) {
		const struct segment *code = &segments[i];

		if (code->type == PT_LOAD && (code->flags & PF_X) &&
		    code->file_offset < mapping_file_offset(mapping, mapping->end) &&
		    mapping->file_offset < code->file_offset + code->file_size) {
			*bias = mapping->start - mapping->file_offset + code->file_offset - code->address;
			return true;
		}
	}
	return false;
}

// Only code mappings are known. Linkers put data after code, so the owner is the nearest binary below.
struct binary *address_space_find_data(struct address_space space, uint64_t runtime_address,
				       uint64_t *elf_address)
{
	size_t index = first_ending_after(space, runtime_address), count;
	uint64_t bias;

	// A loader first maps the whole file as it does the first segment, which on arm64 is the code.
	if (address_space_find(space, runtime_address))
		index++;
	while (index && !space.mappings[index - 1].binary)
		index--;
	const struct mapping *below = index ? &space.mappings[index - 1] : NULL;

	if (!below || !binary_load(below->binary) || !find_bias(below, &bias))
		return NULL;
	const struct segment *segments = binary_segments(below->binary, &count);

	*elf_address = runtime_address - bias;
	for (size_t i = 0; i < count; i++)
		if (segments[i].type == PT_LOAD &&
		    *elf_address - segments[i].address < segments[i].memory_size)
			return below->binary;
	return NULL;
}
