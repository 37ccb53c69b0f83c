// HotSpot's JIT reader.
#pragma once

#include "runtimes/hotspot/jvm.h"

// NULL unless the binary is libjvm.
struct jit_reader *hotspot_open_reader(const struct jit_target *target);
// The same for a JVM that is already described.
struct jit_reader *hotspot_reader_new(const struct jvm *jvm);
