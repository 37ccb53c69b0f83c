// Stitches the windows of one trace that successive samples carry.
#include "pt/window.h"

#if HAVE_PT

#include "base/number.h"

enum { OVERLAP_TRIES_MAX = 4096 };

static size_t count_leading_zeros(const uint8_t *bytes, size_t size)
{
	size_t count = 0;

	while (count < size && !bytes[count])
		count++;
	return count;
}

// The most of the first bytes that repeat the end of the last window.
static size_t find_overlap(const struct window *last, const uint8_t *bytes, size_t size, bool *is_ambiguous)
{
	if (last->bytes.count < OVERLAP_MIN_BYTES)
		return 0;

	const uint8_t *last_end = last->bytes.items + last->bytes.count;
	const uint8_t *next = bytes, *end = bytes + MIN(size, last->bytes.count);
	size_t overlap = 0;

	for (unsigned tries = 0;
	     (next = memmem(next, end - next, last_end - OVERLAP_MIN_BYTES, OVERLAP_MIN_BYTES)); next++) {
		size_t length = next + OVERLAP_MIN_BYTES - bytes;

		if (++tries > OVERLAP_TRIES_MAX)
			return 0;
		if (memcmp(bytes, last_end - length, length) != 0)
			continue;
		*is_ambiguous = overlap;
		overlap = length;
	}
	return overlap;
}

bool window_feed(struct window *last, struct step_queue *queue, const uint8_t *bytes, size_t size)
{
	// Until its ring has filled, a window starts with zeros.
	size_t unused = count_leading_zeros(bytes, size);

	bytes += unused;
	size -= unused;

	bool is_ambiguous = false;
	size_t overlap = find_overlap(last, bytes, size, &is_ambiguous);

	if (!overlap && last->bytes.items)
		step_queue_add_gap(queue, GAP_BETWEEN_WINDOWS);
	step_queue_feed(queue, bytes + overlap, size - overlap);
	// Padding at the end may be the sample's and not the trace's.
	last->bytes.count = 0;
	vector_append(&last->bytes, bytes, excess(size, step_queue_padding(queue)));
	return is_ambiguous && !step_queue_is_dated(queue, bytes, overlap);
}

#endif
