// Allocation that never returns NULL. Parsers must bound sizes from outside before they allocate.
#pragma once

#include <stddef.h>

// `handler` runs when memory is exhausted and must not return. Without one, the program aborts.
void memory_on_exhaustion(void (*handler)(void));

// Zeroed memory for `count` items.
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull, malloc));
void *reallocate(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
char *copy_string(const char *text) __attribute__((returns_nonnull));
char *format_string(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
// Replaces the allocated string in `*text`, which may be NULL, by a longer one.
void append_format(char **text, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define NEW(type) ((type *)allocate(1, sizeof(type)))
