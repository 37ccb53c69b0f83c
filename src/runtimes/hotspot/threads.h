// Java threads: their names, and the holders of the monitors that they wait for.
#pragma once

#include "base/id_map.h"
#include "runtimes/hotspot/jvm.h"

// A zeroed one is ready for use.
struct java_threads {
	struct id_map by_tid; // The addresses of JavaThreads.
	uint64_t search_after_ns;
	uint64_t name_field, value_field, coder_field; // Offsets in a Thread and a String, or 0.
};

// As `read_thread` of a JIT reader.
bool java_threads_read(struct java_threads *threads, const struct jvm *jvm, int32_t inner_tid,
		       struct jit_thread *thread);
void java_threads_free(struct java_threads *threads);
