// Mapping and dropping the pages of a file of stack copies takes half as long as unwinding them.
#include "sources/perfdata/readahead.h"

#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/memory.h"
#include "base/number.h"
#include "base/thread.h"

enum {
	BEHIND_BYTES = 24 << 20,
	BEHIND_BYTES_MIN = 1 << 20,
	AHEAD_BYTES = 20 << 20,
	STRIDE_BYTES = 8 << 20, // Between orders to the thread, as each costs a wake-up.
	// The kernel maps the pages around one that is read: by default the first, and at most the second.
	FAULT_BYTES = 64 << 10,
	HUGE_PAGE_BYTES = 2 << 20,
};

struct byte_range {
	size_t from, to;
};

struct pager {
	struct cursor mapping;
	size_t behind_bytes;
	size_t offset, ordered_offset;
	size_t lowest_read, read_bytes; // Since the last drop.

	pthread_t thread;
	pthread_mutex_t lock; // For the rest.
	pthread_cond_t has_work;
	struct byte_range to_map, to_drop;
	bool has_thread, is_ending;
};

struct pager *pager_new(struct cursor mapping, size_t sharers)
{
	struct pager *pager = NEW(struct pager);

	*pager = (struct pager){.mapping = mapping,
				.behind_bytes = MAX(BEHIND_BYTES / sharers, BEHIND_BYTES_MIN),
				.lock = PTHREAD_MUTEX_INITIALIZER,
				.has_work = PTHREAD_COND_INITIALIZER};
	return pager;
}

// MADV_POPULATE_READ takes twice as long, as it visits every page.
static void map_pages(const struct pager *pager, struct byte_range interval)
{
	for (size_t offset = interval.from; offset < interval.to; offset += FAULT_BYTES)
		(void)*(const volatile uint8_t *)(pager->mapping.bytes + offset);
}

static void drop_pages(const struct pager *pager, struct byte_range interval)
{
	if (interval.from < interval.to)
		madvise((void *)(pager->mapping.bytes + interval.from), interval.to - interval.from,
			MADV_DONTNEED);
}

static void *serve(void *context)
{
	struct pager *pager = context;

	pthread_mutex_lock(&pager->lock);
	while (!pager->is_ending) {
		struct byte_range to_map = TAKE_AS(pager->to_map, (struct byte_range){0});
		struct byte_range to_drop = TAKE_AS(pager->to_drop, (struct byte_range){0});

		if (!to_map.to && !to_drop.to) {
			pthread_cond_wait(&pager->has_work, &pager->lock);
			continue;
		}
		pthread_mutex_unlock(&pager->lock);
		map_pages(pager, to_map);
		drop_pages(pager, to_drop);
		pthread_mutex_lock(&pager->lock);
	}
	pthread_mutex_unlock(&pager->lock);
	return NULL;
}

static void order_mapping(struct pager *pager)
{
	size_t from = pager->ordered_offset ? pager->ordered_offset + AHEAD_BYTES : 0;

	pager->ordered_offset = MAX(pager->offset, 1);
	pthread_mutex_lock(&pager->lock);
	pager->to_map = (struct byte_range){MAX(pager->to_map.to ? pager->to_map.from : from, pager->offset),
					    MIN(pager->offset + AHEAD_BYTES, pager->mapping.size)};
	pthread_mutex_unlock(&pager->lock);
	pthread_cond_signal(&pager->has_work);
}

// The newest pages stay, as their records are still waiting to be put in order.
static void drop_behind(struct pager *pager)
{
	size_t end = saturating_sub(pager->offset, pager->behind_bytes / 8) / FAULT_BYTES * FAULT_BYTES;
	struct byte_range interval = {pager->lowest_read / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES, end};

	pager->lowest_read = end;
	pager->read_bytes = 0;
	// The thread gets to this one with its next order. One that it has not got to is not left to pile up.
	if (pager->has_thread) {
		pthread_mutex_lock(&pager->lock);
		interval = TAKE_AS(pager->to_drop, interval);
		pthread_mutex_unlock(&pager->lock);
	}
	drop_pages(pager, interval);
}

static void count_read(struct pager *pager, size_t size)
{
	pager->read_bytes += size;
	if (pager->read_bytes >= pager->behind_bytes)
		drop_behind(pager);
}

void pager_use_thread(struct pager *pager)
{
	pager->has_thread =
		pager->mapping.size > AHEAD_BYTES && thread_start(&pager->thread, serve, pager, NULL);
}

void pager_advance(struct pager *pager, size_t offset)
{
	count_read(pager, offset - TAKE_AS(pager->offset, offset));
	if (pager->has_thread && (!pager->ordered_offset || offset - pager->ordered_offset >= STRIDE_BYTES))
		order_mapping(pager);
}

void pager_revisit(struct pager *pager, const void *bytes, size_t size)
{
	pager->lowest_read = MIN(pager->lowest_read, (size_t)((const uint8_t *)bytes - pager->mapping.bytes));
	count_read(pager, size);
}

void pager_free(struct pager *pager)
{
	if (pager && pager->has_thread) {
		pthread_mutex_lock(&pager->lock);
		pager->is_ending = true;
		pthread_mutex_unlock(&pager->lock);
		pthread_cond_signal(&pager->has_work);
		pthread_join(pager->thread, NULL);
	}
	free(pager);
}
