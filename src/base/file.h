// Opening and reading files, including those whose paths a target controls.
#pragma once

#include <stddef.h>

#include "base/error.h"

// Opens a regular file for reading, or returns -1. A FIFO or device is refused without being opened.
// With a `root_fd`, the path and every symlink in it resolve inside that directory; AT_FDCWD for none.
int file_open_regular(int root_fd, const char *path, struct error *err);

// Reads to the end, into new memory with a NUL after it. More than `limit` bytes is an error.
// `size` may be NULL.
char *file_read_all(int fd, size_t limit, size_t *size, struct error *err);
char *file_read_path(const char *path, size_t limit, size_t *size, struct error *err);

bool file_write_all(int fd, const void *bytes, size_t size, struct error *err);
