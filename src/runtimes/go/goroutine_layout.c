// Learns where a goroutine's fields are from the program's own description of their type, which stripping
// leaves in place. The format of such descriptions is in Go's internal/abi/type.go.
#include "base/number.h"
#include "runtimes/go/goroutines.h"

enum {
	KIND_MASK = 31,
	KIND_STRUCT = 25,
	FIELDS_MAX = 256, // Go 1.26 has about 65.
};

struct struct_type {
	uint64_t size, pointer_bytes;
	uint32_t hash;
	uint8_t flags, alignment, field_alignment, kind;
	uint64_t equal, collector_data;
	uint32_t name, pointer_type;
	uint64_t package, fields, field_count;
};

struct struct_field {
	uint64_t name, type, offset;
};

// The length is a varint, which is one byte for any name that is wanted.
struct field_name {
	uint8_t flags, length;
	char text[16];
};

static const struct {
	const char *name;
	uint32_t bytes; // As many as are read of it.
} wanted[G_FIELD_COUNT] = {
	[G_STACK] = {"stack", 16},        [G_THREAD] = {"m", 8}, [G_CONTEXT] = {"sched", 24},
	[G_STATUS] = {"atomicstatus", 4}, [G_ID] = {"goid", 8},  [G_RUN_COUNT] = {"trackingSeq", 1},
};

static enum goroutine_field field_named(struct remote_memory memory, uint64_t address)
{
	struct field_name name = {0};
	enum goroutine_field field = 0;

	memory.read(memory.context, address, &name, sizeof(name));
	while (field < G_FIELD_COUNT && (name.length != strlen(wanted[field].name) ||
					 memcmp(name.text, wanted[field].name, name.length) != 0))
		field++;
	return field;
}

bool goroutine_layout_read(struct goroutine_layout *layout, struct remote_memory memory, uint64_t type)
{
	struct goroutine_layout found = {0};
	struct struct_type description;
	unsigned seen = 0;

	if (memory.read(memory.context, type, &description, sizeof(description)) != sizeof(description) ||
	    (description.kind & KIND_MASK) != KIND_STRUCT || description.field_count > FIELDS_MAX)
		return false;
	for (uint64_t i = 0; i < description.field_count; i++) {
		struct struct_field field;

		if (memory.read(memory.context, description.fields + i * sizeof(field), &field,
				sizeof(field)) != sizeof(field))
			return false;
		enum goroutine_field which = field_named(memory, field.name);

		if (which == G_FIELD_COUNT || field.offset > GOROUTINE_BYTES_MAX - wanted[which].bytes)
			continue;
		found.at[which] = (uint32_t)field.offset;
		found.bytes = MAX(found.bytes, found.at[which] + wanted[which].bytes);
		seen |= 1U << which;
	}
	if (seen != (1U << G_FIELD_COUNT) - 1)
		return false;
	*layout = found;
	return true;
}
