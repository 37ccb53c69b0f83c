// AUTO frees a variable at the end of its scope. TAKE moves its value out, so that it is not freed.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

// Lets `AUTO(name) struct name *x` call `name_free(x)`, which must accept NULL.
#define DEFINE_AUTO(name)                                                                                    \
	static inline void name##_cleanup(struct name **object)                                              \
	{                                                                                                    \
		name##_free(*object);                                                                        \
	}

// Lets `AUTO(name) struct name x` call `name_free(&x)`, for objects held by value.
#define DEFINE_AUTO_VALUE(name)                                                                              \
	static inline void name##_cleanup(struct name *object)                                               \
	{                                                                                                    \
		name##_free(object);                                                                         \
	}

#define AUTO(name) __attribute__((cleanup(name##_cleanup), unused))
#define AUTO_FREE AUTO(memory)
#define AUTO_CLOSE AUTO(descriptor)
#define AUTO_FILE AUTO(file)

#define TAKE_AS(variable, empty)                                                                             \
	({                                                                                                   \
		__typeof__(variable) taken_ = (variable);                                                    \
		(variable) = (empty);                                                                        \
		taken_;                                                                                      \
	})
#define TAKE(pointer) TAKE_AS(pointer, NULL)
#define TAKE_FD(fd) TAKE_AS(fd, -1)

static inline void memory_cleanup(void *pointer)
{
	free(*(void **)pointer);
}

static inline void descriptor_cleanup(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

static inline void file_cleanup(FILE **stream)
{
	if (*stream)
		fclose(*stream);
}
