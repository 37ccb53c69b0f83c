// The runtimes that have a folder. Only runtimes/ includes this.
#pragma once

#include "runtimes/runtime.h"

struct interpreter;

extern const struct runtime beam_runtime, cpython_runtime, go_runtime, hotspot_runtime, php_runtime,
	ruby_runtime, v8_runtime;

// Asks each runtime that has an interpreter.
bool runtimes_recognise_interpreter(struct binary *binary, struct interpreter *interpreter);
