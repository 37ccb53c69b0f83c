// Reads objects on the Java heap. The collector may move them at any time, so what is read needs a check.
#pragma once

#include "runtimes/hotspot/jvm.h"

// The object that a reference outside the heap leads to, given its address.
uint64_t object_of_root(const struct jvm *jvm, uint64_t address);
// The same for a field of another object.
uint64_t object_of_field(const struct jvm *jvm, uint64_t address);
uint64_t object_class(const struct jvm *jvm, uint64_t object);
