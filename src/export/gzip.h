// Compression in the gzip format, which pprof and browsers both read.
#pragma once

#include "base/bytes.h"
#include "base/error.h"

// Appends to `out`.
bool gzip_compress(const void *bytes, size_t size, byte_vector *out, struct error *err);
