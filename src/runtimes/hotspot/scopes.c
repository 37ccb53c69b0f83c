// A sorted table of PcDescs leads from an address to a scope, and each scope to the one that it is inlined
// in.
#include "runtimes/hotspot/scopes.h"

// Inlining stops at a depth of 15, but method handles do not count towards that.
enum { SCOPES_MAX = 128 };

struct scope {
	uint32_t method; // From 1, in the blob's metadata.
	uint32_t bytecode_index;
};

// Innermost first.
struct scope_chain {
	struct scope items[SCOPES_MAX];
	size_t count;
};

static size_t count_descs(const struct blob *blob, const struct jvm *jvm)
{
	return jvm->fields[JVM_PC_DESC_BYTES] ? blob->pc_descs.size / jvm->fields[JVM_PC_DESC_BYTES] : 0;
}

// 0 outside the table.
static int32_t desc_field(const struct blob *blob, const struct jvm *jvm, size_t index, enum jvm_field field)
{
	struct cursor in = blob->pc_descs;

	cursor_seek(&in, index * jvm->fields[JVM_PC_DESC_BYTES]);
	return (int32_t)jvm_get_copied(jvm, in, field, sizeof(int32_t));
}

// The first at or after the address.
static size_t find_desc(const struct blob *blob, const struct jvm *jvm, uint64_t address)
{
	size_t low = 0, high = count_descs(blob, jvm);

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (desc_field(blob, jvm, middle, JVM_PC_DESC_OFFSET) < (int64_t)(address - blob->code))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool scopes_describe(const struct blob *blob, const struct jvm *jvm, uint64_t address)
{
	size_t index = find_desc(blob, jvm, address);

	return desc_field(blob, jvm, index, JVM_PC_DESC_OFFSET) == (int64_t)(address - blob->code) &&
	       desc_field(blob, jvm, index, JVM_PC_DESC_SCOPE);
}

// Empty for the entries that begin and end the table, and for a damaged one.
static void read_chain(const struct blob *blob, const struct jvm *jvm, size_t index,
		       struct scope_chain *chain)
{
	struct cursor in = blob->scopes;

	chain->count = 0;
	for (uint32_t offset = (uint32_t)desc_field(blob, jvm, index, JVM_PC_DESC_SCOPE); offset;) {
		struct scope *scope = &chain->items[chain->count++];

		cursor_seek(&in, offset);
		offset = jvm_decode_number(jvm, &in);
		scope->method = jvm_decode_number(jvm, &in);
		scope->bytecode_index = jvm_decode_number(jvm, &in) - 1; // A method's entry is -1.
		if (in.failed || (offset && chain->count == SCOPES_MAX)) {
			chain->count = 0;
			return;
		}
	}
}

// How many outer scopes are the same calls in both. The innermost of those may be at two places.
static size_t count_shared(const struct scope_chain *a, const struct scope_chain *b)
{
	size_t shared = 0;

	while (shared < a->count && shared < b->count) {
		struct scope x = a->items[a->count - 1 - shared], y = b->items[b->count - 1 - shared];

		if (x.method != y.method)
			break;
		shared++;
		if (x.bytecode_index != y.bytecode_index)
			break;
	}
	return shared;
}

static uint64_t method_address(const struct blob *blob, uint32_t number)
{
	struct cursor in = blob->metadata;

	cursor_seek(&in, ((uint64_t)number - 1) * JVM_WORD);
	return cursor_u64(&in);
}

uint64_t scopes_frame_id(const struct blob *blob, const struct jvm *jvm, struct methods *methods,
			 uint64_t address, bool is_exact, uint64_t time_ns)
{
	struct java_location locations[SCOPES_MAX];
	struct scope_chain next, previous;
	size_t index = find_desc(blob, jvm, address), kept;

	read_chain(blob, jvm, index, &next);
	kept = next.count;
	if (!is_exact && kept) {
		read_chain(blob, jvm, index - 1, &previous);
		kept = count_shared(&next, &previous) ?: 1;
	}
	for (size_t i = 0; i < (kept ?: 1); i++) {
		struct scope scope = kept ? next.items[next.count - kept + i] : (struct scope){0};
		const struct method *method = methods_find(
			methods, jvm, kept ? method_address(blob, scope.method) : blob->identity.method,
			time_ns);

		if (!method)
			return 0;
		locations[i] = method_location(method, jvm, scope.bytecode_index);
	}
	return methods_frame_id(methods, locations, kept ?: 1);
}
