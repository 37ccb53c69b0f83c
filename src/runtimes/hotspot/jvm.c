// Reads the gHotSpotVM tables that libjvm exports for debuggers, its options, and its basic encodings.
#include "runtimes/hotspot/jvm.h"

#include <stdio.h>

#include "base/number.h"

// Java 25 has about 800 fields, 350 types and 1,300 options.
enum { TABLE_ENTRIES_MAX = 8192, NAME_BYTES = 128 };

static const struct {
	uint32_t first_version, last_version;
	const char *names;
} wanted[] = {
#define AS_ROW(name, ...) {__VA_ARGS__},
	JVM_FIELDS(AS_ROW)
#undef AS_ROW
};

void jvm_read_text(const struct jvm *jvm, uint64_t address, char *text, size_t size)
{
	text[jvm->memory.read(jvm->memory.context, address, text, size - 1)] = '\0';
}

bool jvm_read_symbol(const struct jvm *jvm, uint64_t symbol, char text[JVM_TEXT_BYTES])
{
	size_t size = jvm_get(jvm, symbol, JVM_SYMBOL_LENGTH, sizeof(uint16_t));

	size = MIN(size, JVM_TEXT_BYTES - 1);
	text[jvm_read(jvm, symbol + jvm->fields[JVM_SYMBOL_TEXT], text, size) ? size : 0] = '\0';
	// The memory of an unloaded class's names soon holds other data.
	for (size_t i = 0; i < size && *text; i++)
		if ((unsigned char)text[i] < ' ')
			return false;
	return *text;
}

bool jvm_read_pool_symbol(const struct jvm *jvm, uint64_t pool, uint64_t index, char text[JVM_TEXT_BYTES])
{
	return jvm_read_symbol(
		jvm, jvm_number(jvm, pool + jvm->fields[JVM_POOL_BYTES] + index * JVM_WORD, JVM_WORD), text);
}

uint32_t jvm_decode_number(const struct jvm *jvm, struct cursor *in)
{
	enum { BYTES_MAX = 5, FIRST_CONTINUING_BYTE = 192, BITS_PER_BYTE = 6 };
	// From Java 20 the encoding avoids the byte 0.
	uint32_t excluded = jvm->version >= 20, sum = 0;

	for (unsigned i = 0; i < BYTES_MAX; i++) {
		uint32_t byte = cursor_u8(in);

		sum += (byte - excluded) << (i * BITS_PER_BYTE);
		if (byte < FIRST_CONTINUING_BYTE)
			break;
	}
	return sum;
}

static uint64_t read_exported(const struct jvm *jvm, struct jvm_symbols symbols, const char *name)
{
	return jvm_number(jvm, symbols.find(symbols.context, name, false), JVM_WORD);
}

static bool has_name(const char *names, const char *name)
{
	size_t size = strlen(name);

	for (const char *end; *names; names = end + (*end == ' ')) {
		end = strchrnul(names, ' ');
		if ((size_t)(end - names) == size && memcmp(names, name, size) == 0)
			return true;
	}
	return false;
}

static void take_field(struct jvm *jvm, bool *found, const char *name, uint64_t value)
{
	for (size_t i = 0; i < JVM_FIELD_COUNT; i++)
		if (has_name(wanted[i].names, name)) {
			jvm->fields[i] = value;
			found[i] = true;
		}
}

static bool read_name(const struct jvm *jvm, uint64_t pointer, char name[NAME_BYTES])
{
	jvm_read_text(jvm, jvm_number(jvm, pointer, JVM_WORD), name, NAME_BYTES);
	return *name;
}

static void read_fields(struct jvm *jvm, struct jvm_symbols symbols, bool *found)
{
	uint64_t entry = read_exported(jvm, symbols, "gHotSpotVMStructs"),
		 stride = read_exported(jvm, symbols, "gHotSpotVMStructEntryArrayStride"),
		 type_at = read_exported(jvm, symbols, "gHotSpotVMStructEntryTypeNameOffset"),
		 field_at = read_exported(jvm, symbols, "gHotSpotVMStructEntryFieldNameOffset"),
		 offset_at = read_exported(jvm, symbols, "gHotSpotVMStructEntryOffsetOffset"),
		 address_at = read_exported(jvm, symbols, "gHotSpotVMStructEntryAddressOffset");
	char type[NAME_BYTES], field[NAME_BYTES], name[sizeof(type) + sizeof("::") + sizeof(field)];

	for (int i = 0; i < TABLE_ENTRIES_MAX && read_name(jvm, entry + type_at, type);
	     i++, entry += stride) {
		read_name(jvm, entry + field_at, field);
		snprintf(name, sizeof(name), "%s::%s", type, field);
		take_field(jvm, found, name,
			   jvm_number(jvm, entry + address_at, JVM_WORD)
				   ?: jvm_number(jvm, entry + offset_at, JVM_WORD));
	}
}

static void read_sizes(struct jvm *jvm, struct jvm_symbols symbols, bool *found)
{
	uint64_t entry = read_exported(jvm, symbols, "gHotSpotVMTypes"),
		 stride = read_exported(jvm, symbols, "gHotSpotVMTypeEntryArrayStride"),
		 type_at = read_exported(jvm, symbols, "gHotSpotVMTypeEntryTypeNameOffset"),
		 size_at = read_exported(jvm, symbols, "gHotSpotVMTypeEntrySizeOffset");
	char type[NAME_BYTES];

	for (int i = 0; i < TABLE_ENTRIES_MAX && read_name(jvm, entry + type_at, type); i++, entry += stride)
		take_field(jvm, found, type, jvm_number(jvm, entry + size_at, JVM_WORD));
}

static void read_flags(struct jvm *jvm)
{
	static const char *const names[JVM_FLAG_KINDS] = {
		"UseCompressedOops", "UseCompressedClassPointers", "UseCompactObjectHeaders", "UseZGC",
		"ZGenerational",     "DebugNonSafepoints",         "PreserveFramePointer"};
	uint64_t entry = jvm_get(jvm, 0, JVM_FLAGS, JVM_WORD),
		 count = jvm_get(jvm, 0, JVM_FLAG_COUNT, JVM_WORD);
	char name[NAME_BYTES];

	for (uint64_t i = 0; i < MIN(count, TABLE_ENTRIES_MAX); i++, entry += jvm->fields[JVM_FLAG_BYTES]) {
		read_name(jvm, entry + jvm->fields[JVM_FLAG_NAME], name);
		for (int flag = 0; flag < JVM_FLAG_KINDS; flag++)
			if (strcmp(name, names[flag]) == 0)
				jvm->flags[flag] =
					jvm_number(jvm, jvm_get(jvm, entry, JVM_FLAG_ADDRESS, JVM_WORD), 1);
	}
	// Java 24 dropped the other kind, and the option with it.
	jvm->flags[JVM_HAS_GENERATIONAL_ZGC] =
		jvm->flags[JVM_USES_ZGC] && (jvm->flags[JVM_HAS_GENERATIONAL_ZGC] || jvm->version >= 24);
}

// The address of one of the counters that jstat shows, or 0.
static uint64_t find_counter(const struct jvm *jvm, const char *wanted_name)
{
	uint64_t start = jvm_get(jvm, 0, JVM_COUNTERS, JVM_WORD),
		 count = jvm_get(jvm, start, JVM_COUNTERS_COUNT, sizeof(uint32_t));
	uint64_t entry = start + jvm_get(jvm, start, JVM_COUNTERS_FIRST, sizeof(uint32_t));
	char name[NAME_BYTES];

	for (uint64_t i = 0; i < MIN(count, TABLE_ENTRIES_MAX); i++) {
		jvm_read_text(jvm, entry + jvm_get(jvm, entry, JVM_COUNTER_NAME, sizeof(uint32_t)), name,
			      sizeof(name));
		if (strcmp(name, wanted_name) == 0)
			return entry + jvm_get(jvm, entry, JVM_COUNTER_VALUE, sizeof(uint32_t));
		entry += jvm_get(jvm, entry, JVM_COUNTER_SIZE, sizeof(uint32_t));
	}
	return 0;
}

char *jvm_describe(struct jvm *jvm, struct remote_memory memory, struct jvm_symbols symbols)
{
	bool found[JVM_FIELD_COUNT] = {false};

	*jvm = (struct jvm){.memory = memory, .architecture = jvm->architecture};
	read_fields(jvm, symbols, found);
	read_sizes(jvm, symbols, found);
	jvm->version = (uint32_t)jvm_get(jvm, 0, JVM_MAJOR_VERSION, sizeof(uint32_t));
	if (!jvm->version)
		return copy_string("a Java process had ended, or dwell may not read its memory");
	// The tables do not describe frames or encodings, so only versions that have been tested are read.
	if (jvm->version != 11 && jvm->version != 17 && jvm->version != 21 && jvm->version != 25)
		return format_string("dwell reads the methods of Java 11, 17, 21 and 25, but not of Java %u",
				     jvm->version);
	if (jvm->architecture == ARCHITECTURE_ARM64 && jvm->version != 17)
		return format_string("on arm64 dwell reads the methods of Java 17, but not of Java %u",
				     jvm->version);
	for (size_t i = 0; i < JVM_FIELD_COUNT; i++)
		if (!found[i] && jvm->version >= wanted[i].first_version &&
		    jvm->version <= wanted[i].last_version)
			return format_string("this build of Java %u does not describe %.*s", jvm->version,
					     (int)strcspn(wanted[i].names, " "), wanted[i].names);
	read_flags(jvm);
	jvm->unloaded_classes = find_counter(jvm, "java.cls.unloadedClasses");
	jvm->stub_list = symbols.find(symbols.context, "_ZN12StubCodeDesc5_listE", true);
	jvm->return_barrier = symbols.find(symbols.context, "_ZN12StubRoutines19_cont_returnBarrierE", true);
	return NULL;
}
