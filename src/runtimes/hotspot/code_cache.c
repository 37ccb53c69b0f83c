// A code heap is cut into segments, and a map has a byte for each that leads back to the start of its block.
#include "runtimes/hotspot/code_cache.h"

#include "base/number.h"
#include "base/text.h"

enum {
	FREE_SEGMENT = 0xff,
	SEGMENT_SHIFT_MIN = 6, // Segments have 64 or 128 bytes.
	SEGMENT_SHIFT_MAX = 12,
	// The compilers give up on a method long before this. The interpreter has about 100 KB.
	BLOB_BYTES_MAX = 8 << 20,
	// A hop passes up to 254 segments, but blocks that were merged have many shorter ones.
	HOPS_MAX = 4096,
	HEADER_BYTES = 512, // A block's header and an nmethod's, which has at most 376.
	MAP_ENTRY_BYTES = 2 * sizeof(struct id_entry),
};

void code_cache_clear(struct code_cache *cache)
{
	id_map_free(&cache->by_address);
	id_map_free(&cache->by_segment);
	arena_free(&cache->arena);
	cache->bytes = 0;
}

static void read_heaps(struct code_cache *cache, const struct jvm *jvm)
{
	uint64_t list = jvm_get(jvm, 0, JVM_CODE_HEAPS, JVM_WORD),
		 items = jvm_get(jvm, list, JVM_LIST_ITEMS, JVM_WORD);
	uint64_t count = jvm_get(jvm, list, JVM_LIST_LENGTH, sizeof(uint32_t));

	for (cache->heap_count = 0; cache->heap_count < MIN(count, CODE_HEAPS_MAX); cache->heap_count++) {
		uint64_t heap = jvm_number(jvm, items + cache->heap_count * JVM_WORD, JVM_WORD);
		uint64_t memory = heap + jvm->fields[JVM_HEAP_MEMORY];
		uint64_t shift = jvm_get(jvm, heap, JVM_HEAP_SEGMENT_SHIFT, sizeof(uint32_t));

		cache->heaps[cache->heap_count] = (struct code_heap){
			jvm_get(jvm, memory, JVM_SPACE_START, JVM_WORD),
			jvm_get(jvm, memory, JVM_SPACE_END, JVM_WORD),
			jvm_get(jvm, heap + jvm->fields[JVM_HEAP_SEGMENT_MAP], JVM_SPACE_START, JVM_WORD),
			MIN(MAX(shift, SEGMENT_SHIFT_MIN), SEGMENT_SHIFT_MAX)};
	}
}

static const struct code_heap *find_heap(const struct code_cache *cache, uint64_t address)
{
	for (const struct code_heap *heap = cache->heaps; heap < cache->heaps + cache->heap_count; heap++)
		if (address >= heap->start && address < heap->end)
			return heap;
	return NULL;
}

bool code_cache_holds(struct code_cache *cache, const struct jvm *jvm, uint64_t address)
{
	// The heaps are all made before any code is, and never move.
	if (!cache->heap_count)
		read_heaps(cache, jvm);
	return find_heap(cache, address);
}

// 0 in free space.
static uint64_t find_block(const struct code_heap *heap, const struct jvm *jvm, uint64_t address)
{
	uint64_t segment = (address - heap->start) >> heap->segment_shift;
	uint8_t hop;

	for (int i = 0; i < HOPS_MAX && jvm_read(jvm, heap->segment_map + segment, &hop, 1);
	     i++, segment -= hop) {
		if (hop == FREE_SEGMENT || hop > segment)
			break;
		if (!hop)
			return heap->start + (segment << heap->segment_shift);
	}
	return 0;
}

struct header {
	uint8_t bytes[HEADER_BYTES];
	struct cursor blob;
};

// `address` is the blob's. False for a block that is free.
static bool read_header(const struct jvm *jvm, uint64_t address, struct header *header)
{
	uint64_t block = address - jvm->fields[JVM_BLOCK_BYTES];
	struct cursor in = cursor_over(
		header->bytes, jvm->memory.read(jvm->memory.context, block, header->bytes, HEADER_BYTES));

	header->blob = in;
	cursor_seek(&header->blob, jvm->fields[JVM_BLOCK_BYTES]);
	return jvm_get_copied(jvm, in, JVM_BLOCK_IS_USED, 1);
}

static uint64_t get_int(const struct jvm *jvm, const struct header *header, enum jvm_field field)
{
	return jvm_get_copied(jvm, header->blob, field, sizeof(uint32_t));
}

static uint64_t get_pointer(const struct jvm *jvm, const struct header *header, enum jvm_field field)
{
	return jvm_get_copied(jvm, header->blob, field, JVM_WORD);
}

static bool is_method(const struct blob *blob)
{
	return blob->kind == BLOB_METHOD || blob->kind == BLOB_NATIVE_METHOD;
}

// An nmethod that is no longer in use may have lost its method, so that does not count.
static bool is_same(const struct blob *blob, const struct jvm *jvm, const struct header *header)
{
	return blob->identity.size == get_int(jvm, header, JVM_BLOB_SIZE) &&
	       blob->identity.name == get_pointer(jvm, header, JVM_BLOB_NAME) &&
	       (!is_method(blob) ||
		blob->identity.compile_id == get_int(jvm, header, JVM_NMETHOD_COMPILE_ID));
}

static enum blob_kind kind_of_name(const char *name)
{
	if (strcmp(name, "nmethod") == 0)
		return BLOB_METHOD;
	if (strcmp(name, "native nmethod") == 0)
		return BLOB_NATIVE_METHOD;
	if (strcmp(name, "Interpreter") == 0)
		return BLOB_INTERPRETER;
	if (strstr(name, "adapters"))
		return BLOB_ADAPTER;
	return starts_with(name, "Deoptimization") || starts_with(name, "UncommonTrap") ? BLOB_DEOPTIMIZER
											: BLOB_STUB;
}

// Empty if it cannot be read.
static struct cursor copy_bytes(struct code_cache *cache, const struct jvm *jvm, uint64_t address,
				uint64_t size)
{
	void *bytes = size && size <= BLOB_BYTES_MAX && cache->bytes / 2 < JVM_KEPT_BYTES_MAX
			      ? arena_allocate(&cache->arena, size)
			      : NULL;

	cache->bytes += bytes ? size : 0;
	return cursor_over(bytes && jvm_read(jvm, address, bytes, size) ? bytes : NULL, size);
}

static struct cursor part(struct cursor whole, uint64_t start, uint64_t end)
{
	cursor_seek(&whole, start);
	return cursor_slice(&whole, end - start);
}

static void copy_method(struct code_cache *cache, const struct jvm *jvm, const struct header *header,
			struct blob *blob)
{
	uint64_t address = blob->identity.address, pcs = get_int(jvm, header, JVM_NMETHOD_PCS);

	blob->identity.method = get_pointer(jvm, header, JVM_NMETHOD_METHOD);
	blob->identity.compile_id = get_int(jvm, header, JVM_NMETHOD_COMPILE_ID);
	blob->stubs = address + get_int(jvm, header, JVM_NMETHOD_STUBS);
	blob->original_pc_slot = get_int(jvm, header, JVM_NMETHOD_ORIGINAL_PC);
	blob->copy = copy_bytes(cache, jvm, address, blob->identity.size);
	if (blob->kind == BLOB_NATIVE_METHOD)
		return;
	if (jvm->version < 25) {
		uint64_t scopes = get_pointer(jvm, header, JVM_NMETHOD_SCOPES) - address;

		blob->metadata = part(blob->copy, get_int(jvm, header, JVM_NMETHOD_METADATA), scopes);
		blob->scopes = part(blob->copy, scopes, pcs);
		blob->pc_descs = part(blob->copy, pcs, get_int(jvm, header, JVM_NMETHOD_DEPENDENCIES));
		return;
	}
	// Java 25 keeps all but the code outside the code cache.
	struct cursor data = copy_bytes(cache, jvm, get_pointer(jvm, header, JVM_NMETHOD_IMMUTABLE_DATA),
					get_int(jvm, header, JVM_NMETHOD_IMMUTABLE_SIZE));
	uint64_t scopes = get_int(jvm, header, JVM_NMETHOD_SCOPES),
		 skipped = get_int(jvm, header, JVM_BLOB_RELOCATION_SIZE);

	blob->pc_descs = part(data, pcs, scopes);
	blob->scopes = part(data, scopes, data.size);
	blob->metadata = copy_bytes(cache, jvm, get_pointer(jvm, header, JVM_BLOB_MUTABLE_DATA) + skipped,
				    get_int(jvm, header, JVM_BLOB_MUTABLE_SIZE) - skipped);
}

static struct blob *read_blob(struct code_cache *cache, const struct jvm *jvm, uint64_t address,
			      const struct header *header)
{
	struct blob *blob = arena_allocate(&cache->arena, sizeof(*blob));
	int64_t words = (int32_t)get_int(jvm, header, JVM_BLOB_FRAME_WORDS);
	int64_t complete = jvm->version < 25 ? (int32_t)get_int(jvm, header, JVM_BLOB_FRAME_COMPLETE)
					     : (int16_t)get_int(jvm, header, JVM_BLOB_FRAME_COMPLETE);

	cache->bytes += sizeof(*blob);
	blob->identity = (struct blob_identity){address, get_int(jvm, header, JVM_BLOB_SIZE),
						.name = get_pointer(jvm, header, JVM_BLOB_NAME)};
	jvm_read_text(jvm, blob->identity.name, blob->name, sizeof(blob->name));
	blob->kind = kind_of_name(blob->name);
	blob->code = jvm->version < 25 ? get_pointer(jvm, header, JVM_BLOB_CODE)
				       : address + get_int(jvm, header, JVM_BLOB_CODE);
	blob->frame_bytes = (uint64_t)MAX(words, 0) * JVM_WORD;
	blob->frame_complete = complete >= 0 ? blob->code + (uint64_t)complete : 0;
	if (is_method(blob))
		copy_method(cache, jvm, header, blob);
	return blob;
}

// Reads the header at most once for all the stacks that were waiting.
static bool is_still_there(struct blob *blob, const struct jvm *jvm, uint64_t time_ns)
{
	struct header header;

	if (blob->is_gone || time_ns <= blob->checked_ns)
		return time_ns <= blob->checked_ns;
	uint64_t now_ns = monotonic_ns();

	if ((read_header(jvm, blob->identity.address, &header) && is_same(blob, jvm, &header)) ||
	    jvm_has_ended(jvm))
		blob->checked_ns = now_ns;
	else
		blob->is_gone = true;
	return !blob->is_gone;
}

static struct blob *look_up(struct code_cache *cache, const struct jvm *jvm, uint64_t address,
			    uint64_t time_ns)
{
	const struct code_heap *heap = find_heap(cache, address);
	uint64_t now_ns = monotonic_ns(), block = heap ? find_block(heap, jvm, address) : 0;
	uint64_t start = block + jvm->fields[JVM_BLOCK_BYTES];
	struct blob *known = id_map_find(&cache->by_address, start);
	struct header header;

	if (!block ||
	    (known && is_still_there(known, jvm, time_ns) && address - start < known->identity.size))
		return block ? known : NULL;
	if (!read_header(jvm, start, &header) || address - start >= get_int(jvm, &header, JVM_BLOB_SIZE))
		return NULL;
	struct blob *blob = read_blob(cache, jvm, start, &header);

	blob->checked_ns = now_ns;
	blob->read_ns = known ? now_ns : 0;
	id_map_put(&cache->by_address, start, blob);
	return blob;
}

const struct blob *code_cache_find(struct code_cache *cache, const struct jvm *jvm, uint64_t address,
				   uint64_t time_ns)
{
	uint64_t segment = address >> SEGMENT_SHIFT_MIN;
	struct blob *known = id_map_find(&cache->by_segment, segment), *blob = known;

	if (!known || !is_still_there(known, jvm, time_ns)) {
		blob = look_up(cache, jvm, address, time_ns);
		if (!blob)
			return NULL;
		// Stacks from before it was read may have had either of the two.
		if (known && !blob->read_ns)
			blob->read_ns = blob->checked_ns;
		id_map_put(&cache->by_segment, segment, blob);
		cache->bytes += MAP_ENTRY_BYTES;
	}
	return time_ns >= blob->read_ns && address - blob->identity.address < blob->identity.size ? blob
												  : NULL;
}

size_t blob_read_code(const struct blob *blob, const struct jvm *jvm, uint64_t address, void *bytes,
		      size_t size)
{
	uint64_t offset = address - blob->identity.address;

	size = MIN(size, saturating_sub(blob->identity.size, offset));
	// Stubs are written into their blob one after another, so an early copy would lack some.
	if (!blob->copy.size)
		return jvm->memory.read(jvm->memory.context, address, bytes, size);
	if (size)
		memcpy(bytes, blob->copy.bytes + offset, size);
	return size;
}
