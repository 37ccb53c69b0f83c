// Allocation that never returns NULL.
#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void (*exhaustion_handler)(void);

void memory_on_exhaustion(void (*handler)(void))
{
	exhaustion_handler = handler;
}

static void *checked(void *memory)
{
	if (memory)
		return memory;
	if (exhaustion_handler)
		exhaustion_handler();
	abort();
}

void *allocate(size_t count, size_t size)
{
	return checked(calloc(count ? count : 1, size ? size : 1));
}

void *reallocate(void *memory, size_t count, size_t size)
{
	return checked(reallocarray(memory, count ? count : 1, size ? size : 1));
}

char *copy_string(const char *text)
{
	return checked(strdup(text));
}

char *format_string(const char *format, ...)
{
	char *text;
	va_list arguments;

	va_start(arguments, format);
	int size = vasprintf(&text, format, arguments);
	va_end(arguments);
	return checked(size < 0 ? NULL : text);
}
