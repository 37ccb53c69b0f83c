// Java methods' names and lines, and the IDs of the frames that are made of them.
#pragma once

#include "base/intern.h"
#include "runtimes/hotspot/jvm.h"

#define UNREAD_METHOD "[unread]"

// What has been seen of the JVM's count of unloaded classes.
struct unloading {
	uint64_t count, looked_ns;
	uint64_t changed_ns; // When the last change was seen.
};

// A zeroed one is ready for use.
struct methods {
	struct unloading unloading;
	struct id_map by_address;
	struct intern_table texts, frames;
	struct arena arena;
	uint64_t first_id; // The IDs up to here were given before the tables were last emptied.
	size_t bytes;      // Roughly what it holds.
};

struct method {
	uint32_t function, file; // Among the texts.
	uint64_t bytecodes, bytecode_count, pool_cache;
	struct cursor lines;
	uint64_t class;
	bool is_permanent;            // Its class is never unloaded.
	uint64_t read_ns, checked_ns; // It was at its address at both times.
};

// One level of a frame. It has no padding.
struct java_location {
	uint32_t function, file, line;
};

// Empties the tables. IDs are not used again.
void methods_clear(struct methods *methods);

// Comes before each walk, so that the time of an unloading is known closely.
void methods_watch_unloading(struct methods *methods, const struct jvm *jvm);
// The Method that was at the address at that time. NULL if that is not known.
const struct method *methods_find(struct methods *methods, const struct jvm *jvm, uint64_t address,
				  uint64_t time_ns);
// An index outside the bytecodes, as before a method's first, gives its first line.
struct java_location method_location(const struct method *method, const struct jvm *jvm,
				     uint64_t bytecode_index);

// Innermost first.
uint64_t methods_frame_id(struct methods *methods, const struct java_location *locations, size_t count);
// For code that is no method's. It is named as `stub:vtable_chunks`.
uint64_t methods_stub_id(struct methods *methods, const char *name);
// For code that is not known.
uint64_t methods_unread_id(struct methods *methods);
void methods_name_frame(const struct methods *methods, uint64_t id, struct locations *found);
