// Lends the Intel PT decoder what unwind tables know about functions.
#pragma once

#include "pt/code_cache.h"

function_finder trace_find_function;
