// Reads a Method, its class and its table of lines, and notices when an unloaded class's memory is used
// again.
#include "runtimes/hotspot/methods.h"

#include <ctype.h>
#include <stdio.h>

#include "base/number.h"
#include "base/text.h"
#include "runtimes/hotspot/objects.h"

enum {
	HAS_LINE_TABLE = 1,
	CONST_METHOD_BYTES_MAX = 128, // It has 48 or 56.
	// A method has at most 65,535 bytes of code, and most lines take one byte of the table.
	LINE_TABLE_BYTES_MAX = 64 << 10,
	TABLE_ENTRY_BYTES = 48, // What an intern table spends on each value.
};

void methods_clear(struct methods *methods)
{
	uint64_t first_id = methods->first_id + methods->frames.values.count;

	id_map_free(&methods->by_address);
	intern_table_free(&methods->texts);
	intern_table_free(&methods->frames);
	arena_free(&methods->arena);
	*methods = (struct methods){.unloading = methods->unloading, .first_id = first_id};
}

static uint32_t intern_counted(struct methods *methods, struct intern_table *table, const void *bytes,
			       size_t size)
{
	size_t count = table->values.count;
	uint32_t id = intern(table, bytes, size);

	methods->bytes += id == count ? size + TABLE_ENTRY_BYTES : 0;
	return id;
}

static uint32_t intern_text(struct methods *methods, const char *text)
{
	return intern_counted(methods, &methods->texts, text, strlen(text));
}

// A generated class has an address, and a lambda's also a serial number, that differ from run to run.
static void drop_numbers(char *class)
{
	char *lambda = strstr(class, "$$Lambda"), *address = strstr(class, "+0x");

	if (lambda)
		lambda[strlen("$$Lambda")] = '\0';
	else if (address)
		*address = '\0';
}

// As `shop.Cart.total` in `shop/Cart.java`.
static bool read_names(struct methods *methods, const struct jvm *jvm, uint64_t pool, uint64_t name_index,
		       struct method *method)
{
	char class[JVM_TEXT_BYTES], name[JVM_TEXT_BYTES], text[2 * JVM_TEXT_BYTES] = "";
	uint64_t holder = jvm_get(jvm, pool, JVM_POOL_CLASS, JVM_WORD);
	uint64_t file_index =
		jvm_get(jvm, jvm->version == 11 ? holder : pool, JVM_SOURCE_FILE, sizeof(uint16_t));

	if (!jvm_read_symbol(jvm, jvm_get(jvm, holder, JVM_CLASS_NAME, JVM_WORD), class))
		return false;
	method->class = holder;
	drop_numbers(class);
	if (file_index && jvm_read_pool_symbol(jvm, pool, file_index, name))
		snprintf(text, sizeof(text), "%.*s%s", (int)(basename(class) - class), class, name);
	method->file = intern_text(methods, text);
	if (!jvm_read_pool_symbol(jvm, pool, name_index, name))
		return false;
	for (char *slash = class; (slash = strchr(slash, '/'));)
		*slash = '.';
	snprintf(text, sizeof(text), "%s.%s", class, name);
	method->function = intern_text(methods, text);
	return true;
}

// Leaves out the lines, and gives the size of what holds them, which follows the bytecodes.
static bool read_method(struct methods *methods, const struct jvm *jvm, uint64_t address,
			struct method *method, size_t *tail_bytes)
{
	uint8_t bytes[CONST_METHOD_BYTES_MAX];
	uint64_t constant = jvm_get(jvm, address, JVM_METHOD_CONST, JVM_WORD);
	struct cursor header = cursor_over(bytes, MIN(sizeof(bytes), jvm->fields[JVM_CONST_BYTES]));

	if (!jvm_read(jvm, constant, bytes, header.size))
		return false;
	uint64_t pool = jvm_get_copied(jvm, header, JVM_CONST_POOL, JVM_WORD);
	uint64_t size = jvm_get_copied(jvm, header, JVM_CONST_WORDS, sizeof(uint32_t)) * JVM_WORD;

	*method = (struct method){.bytecodes = constant + header.size,
				  .bytecode_count =
					  jvm_get_copied(jvm, header, JVM_CONST_CODE_SIZE, sizeof(uint16_t)),
				  .pool_cache = jvm_get(jvm, pool, JVM_POOL_CACHE, JVM_WORD)};
	*tail_bytes = jvm_get_copied(jvm, header, JVM_CONST_FLAGS, 1) & HAS_LINE_TABLE
			      ? MIN(saturating_sub(size, header.size + method->bytecode_count),
				    LINE_TABLE_BYTES_MAX)
			      : 0;
	return read_names(methods, jvm, pool, jvm_get_copied(jvm, header, JVM_CONST_NAME, sizeof(uint16_t)),
			  method);
}

static bool are_same(const struct method *a, const struct method *b)
{
	return a->function == b->function && a->file == b->file && a->bytecodes == b->bytecodes &&
	       a->bytecode_count == b->bytecode_count && a->pool_cache == b->pool_cache;
}

static void look_at_unloading(struct unloading *seen, const struct jvm *jvm)
{
	uint64_t count;

	if (!jvm->unloaded_classes || !jvm_read(jvm, jvm->unloaded_classes, &count, sizeof(count)))
		return;
	uint64_t now_ns = monotonic_ns();

	if (seen->looked_ns && count != seen->count)
		seen->changed_ns = now_ns;
	seen->count = count;
	seen->looked_ns = now_ns;
}

void methods_watch_unloading(struct methods *methods, const struct jvm *jvm)
{
	if (monotonic_ns() - methods->unloading.looked_ns > NS_PER_MS)
		look_at_unloading(&methods->unloading, jvm);
}

// Whether the JDK's own loaders loaded it, as they do from the class path. The boot loader, which loads
// String, has no object.
static bool is_permanent(const struct jvm *jvm, uint64_t class)
{
	uint64_t data = jvm_get(jvm, class, JVM_CLASS_LOADER_DATA, JVM_WORD);
	char name[JVM_TEXT_BYTES];

	if (data ==
	    jvm_get(jvm, jvm_get(jvm, 0, JVM_STRING_CLASS, JVM_WORD), JVM_CLASS_LOADER_DATA, JVM_WORD))
		return true;
	uint64_t loader = object_of_root(jvm, jvm_get(jvm, data, JVM_LOADER, JVM_WORD));

	return jvm_read_symbol(jvm, jvm_get(jvm, object_class(jvm, loader), JVM_CLASS_NAME, JVM_WORD),
			       name) &&
	       starts_with(name, "jdk/internal/loader/ClassLoaders$");
}

static struct method *keep_method(struct methods *methods, const struct jvm *jvm, const struct method *read,
				  size_t tail_bytes)
{
	struct method *method = arena_allocate(&methods->arena, sizeof(*method) + tail_bytes);

	*method = *read;
	if (jvm_read(jvm, read->bytecodes + read->bytecode_count, method + 1, tail_bytes))
		method->lines = cursor_over(method + 1, tail_bytes);
	methods->bytes += sizeof(*method) + tail_bytes;
	return method;
}

const struct method *methods_find(struct methods *methods, const struct jvm *jvm, uint64_t address,
				  uint64_t time_ns)
{
	struct method *known = id_map_find(&methods->by_address, address), *method = known, read;
	size_t tail_bytes;

	if (known && time_ns <= known->checked_ns)
		return time_ns >= known->read_ns ? known : NULL;
	if (methods->bytes / 2 >= JVM_KEPT_BYTES_MAX)
		return NULL;
	uint64_t now_ns = monotonic_ns();

	if (!read_method(methods, jvm, address, &read, &tail_bytes))
		return known && jvm_has_ended(jvm) &&
				       (known->is_permanent ||
					known->checked_ns >= methods->unloading.changed_ns)
			       ? known
			       : NULL;
	if (!known || !are_same(known, &read)) {
		method = keep_method(methods, jvm, &read, tail_bytes);
		method->read_ns =
			known ? now_ns : 0; // Stacks from before now may have had either of the two.
		id_map_put(&methods->by_address, address, method);
	}
	method->checked_ns = now_ns;
	method->is_permanent = method->is_permanent || is_permanent(jvm, method->class);
	// A class of the same shape can take an unloaded one's very addresses, and give them back. So what is
	// read now holds only for stacks since the last unloading.
	if (!method->is_permanent) {
		look_at_unloading(&methods->unloading, jvm);
		method->read_ns = MAX(method->read_ns, methods->unloading.changed_ns);
	}
	return time_ns >= method->read_ns ? method : NULL;
}

static uint32_t decode_signed(const struct jvm *jvm, struct cursor *in)
{
	uint32_t value = jvm_decode_number(jvm, in);

	return (value >> 1) ^ -(value & 1);
}

// Each entry is a step in bytecodes and in lines: 5 and 3 bits of a byte, or two numbers after an escape.
struct java_location method_location(const struct method *method, const struct jvm *jvm,
				     uint64_t bytecode_index)
{
	enum { ESCAPE = 0xff, LINE_BITS = 3 };
	struct java_location location = {method->function, method->file, 0};
	struct cursor in = method->lines;
	uint32_t index = 0, line = 0, best_index = 0;

	if (bytecode_index >= method->bytecode_count)
		bytecode_index = 0;
	for (uint8_t step; (step = cursor_u8(&in));) {
		index += step == ESCAPE ? decode_signed(jvm, &in) : (uint32_t)step >> LINE_BITS;
		line += step == ESCAPE ? decode_signed(jvm, &in) : step % (1U << LINE_BITS);
		if (index > bytecode_index || index < best_index)
			continue;
		best_index = index;
		location.line = line;
		if (index == bytecode_index)
			break;
	}
	return location;
}

uint64_t methods_frame_id(struct methods *methods, const struct java_location *locations, size_t count)
{
	return methods->first_id + 1 +
	       intern_counted(methods, &methods->frames, locations, count * sizeof(*locations));
}

static uint64_t label_id(struct methods *methods, const char *label)
{
	return methods_frame_id(
		methods, &(struct java_location){intern_text(methods, label), intern_text(methods, ""), 0},
		1);
}

uint64_t methods_unread_id(struct methods *methods)
{
	return label_id(methods, UNREAD_METHOD);
}

uint64_t methods_stub_id(struct methods *methods, const char *name)
{
	char text[JVM_TEXT_BYTES] = "stub:";
	size_t size = strlen(text);

	for (; *name && size + 1 < sizeof(text); name++)
		if (isalnum((unsigned char)*name))
			text[size++] = *name;
		else if (isalnum((unsigned char)name[1]) && text[size - 1] != ':')
			text[size++] = '_';
	return label_id(methods, text);
}

void methods_name_frame(const struct methods *methods, uint64_t id, struct locations *found)
{
	struct interned frame = methods->frames.values.items[id - methods->first_id - 1];
	const struct java_location *locations = (const void *)frame.bytes;
	const struct interned *texts = methods->texts.values.items;

	for (size_t i = 0; i < frame.size / sizeof(*locations); i++)
		locations_add(found, (struct location){texts[locations[i].function].bytes,
						       texts[locations[i].file].bytes, locations[i].line});
}
