// Typed growable arrays. A zeroed one is empty. Growing moves the items.
#pragma once

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define VECTOR(type)                                                                                         \
	struct {                                                                                             \
		type *items;                                                                                 \
		size_t count, capacity;                                                                      \
	}

// Frees a local vector at scope exit: `AUTO(vector) VECTOR(int) numbers = {0};`
static inline void vector_cleanup(void *vector)
{
	free(*(void **)vector);
}

static inline void *vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	if (items && wanted <= *capacity)
		return items;
	*capacity = wanted > *capacity * 2 ? wanted + 4 : *capacity * 2;
	return reallocate(items, *capacity, item_size);
}

// Makes room for `wanted` items in all.
#define vector_reserve(v, wanted)                                                                            \
	((void)((v)->items = vector_grow((v)->items, &(v)->capacity, (wanted), sizeof(*(v)->items))))

#define vector_push(v, ...)                                                                                  \
	do {                                                                                                 \
		__typeof__(*(v)->items) pushed_ = (__VA_ARGS__);                                             \
		vector_reserve((v), (v)->count + 1);                                                         \
		(v)->items[(v)->count++] = pushed_;                                                          \
	} while (0)

#define vector_append(v, source, source_count)                                                               \
	do {                                                                                                 \
		size_t added_ = (source_count);                                                              \
		vector_reserve((v), (v)->count + added_);                                                    \
		if (added_)                                                                                  \
			memcpy((v)->items + (v)->count, (source), added_ * sizeof(*(v)->items));             \
		(v)->count += added_;                                                                        \
	} while (0)

// Sets the count; new items are zeroed.
#define vector_resize(v, new_count)                                                                          \
	do {                                                                                                 \
		size_t resized_ = (new_count);                                                               \
		vector_reserve((v), resized_);                                                               \
		if (resized_ > (v)->count)                                                                   \
			memset((v)->items + (v)->count, 0, (resized_ - (v)->count) * sizeof(*(v)->items));   \
		(v)->count = resized_;                                                                       \
	} while (0)

#define vector_sort(v, compare)                                                                              \
	((v)->count > 1 ? qsort((v)->items, (v)->count, sizeof(*(v)->items), (compare)) : (void)0)

#define vector_free(v) (free((v)->items), (v)->items = NULL, (void)((v)->count = (v)->capacity = 0))

// `item` points at each item in turn.
#define vector_for_each(item, v)                                                                             \
	for (__typeof__(*(v)->items) *item = (v)->items; item && item < (v)->items + (v)->count; item++)
