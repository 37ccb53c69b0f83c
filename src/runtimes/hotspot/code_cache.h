// HotSpot's code cache: finds the blob that holds an address, and keeps a copy of it.
#pragma once

#include "base/arena.h"
#include "base/id_map.h"
#include "runtimes/hotspot/jvm.h"

enum { CODE_HEAPS_MAX = 8, BLOB_NAME_BYTES = 64 };

enum blob_kind {
	BLOB_METHOD,        // A compiled method, which HotSpot calls an nmethod.
	BLOB_NATIVE_METHOD, // The wrapper of one that is not written in Java.
	BLOB_INTERPRETER,
	BLOB_ADAPTER,     // Moves arguments between compiled and interpreted code.
	BLOB_DEOPTIMIZER, // Replaces a compiled frame with interpreted ones.
	BLOB_STUB,        // Any other.
};

// What tells one blob from the next at the same address. It has no padding.
struct blob_identity {
	uint64_t address, size, name, method, compile_id;
};

struct blob {
	struct blob_identity identity;
	enum blob_kind kind;
	char name[BLOB_NAME_BYTES];
	uint64_t code;           // Where its instructions begin.
	uint64_t frame_bytes;    // With the return address. 0 where the size is not fixed.
	uint64_t frame_complete; // Where its prologue ends, or 0.

	// Only for methods.
	struct cursor copy; // Of the whole blob.
	struct cursor pc_descs, scopes, metadata;
	uint64_t stubs;            // Where its handlers for exceptions and deoptimization begin.
	uint64_t original_pc_slot; // From SP to where a deoptimized frame keeps its true return address.

	uint64_t read_ns, checked_ns; // It was at its address at both times.
	bool is_gone;
};

struct code_heap {
	uint64_t start, end, segment_map;
	unsigned segment_shift;
};

// A zeroed one is ready for use.
struct code_cache {
	struct code_heap heaps[CODE_HEAPS_MAX];
	size_t heap_count;
	struct id_map by_address, by_segment;
	struct arena arena;
	size_t bytes; // Roughly what it holds.
};

// Forgets the blobs.
void code_cache_clear(struct code_cache *cache);
bool code_cache_holds(struct code_cache *cache, const struct jvm *jvm, uint64_t address);
// The blob that held the address at that time. NULL if that is not known.
const struct blob *code_cache_find(struct code_cache *cache, const struct jvm *jvm, uint64_t address,
				   uint64_t time_ns);

static inline struct elf_range blob_code(const struct blob *blob)
{
	return (struct elf_range){blob->code, blob->identity.address + blob->identity.size};
}

// Copies instructions, as far as the blob reaches. Returns how many bytes that is.
size_t blob_read_code(const struct blob *blob, const struct jvm *jvm, uint64_t address, void *bytes,
		      size_t size);
