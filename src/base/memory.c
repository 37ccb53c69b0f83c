// Allocation that never returns NULL.
#include "base/memory.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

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

// Large tables are written from end to end at once, and faulting in small pages would be much of that time.
static void *in_huge_pages(void *memory, size_t size)
{
	enum { HUGE_PAGE_BYTES = 2 << 20 };

	// Only aligned ranges of 2 MiB can become huge pages, so a smaller block would gain little.
	if (size < 4 * (size_t)HUGE_PAGE_BYTES)
		return memory;
	size_t offset = (uintptr_t)memory % (size_t)sysconf(_SC_PAGESIZE);

	madvise((char *)memory - offset, malloc_usable_size(memory) + offset, MADV_HUGEPAGE);
	return memory;
}

void *allocate(size_t count, size_t size)
{
	return in_huge_pages(checked(calloc(count ? count : 1, size ? size : 1)), count * size);
}

void *reallocate(void *memory, size_t count, size_t size)
{
	return in_huge_pages(checked(reallocarray(memory, count ? count : 1, size ? size : 1)), count * size);
}

char *copy_string(const char *text)
{
	return checked(strdup(text));
}

__attribute__((format(printf, 1, 0))) static char *format_arguments(const char *format, va_list arguments)
{
	char *text;

	return checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *format_string(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = format_arguments(format, arguments);
	va_end(arguments);
	return text;
}

void append_format(char **text, const char *format, ...)
{
	char *earlier = *text;
	va_list arguments;

	va_start(arguments, format);
	char *more = format_arguments(format, arguments);
	va_end(arguments);
	*text = format_string("%s%s", earlier ?: "", more);
	free(earlier);
	free(more);
}
