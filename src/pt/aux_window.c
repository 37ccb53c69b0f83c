// Stitches the windows of one trace that successive samples carry.
#include "pt/aux_window.h"

#if HAVE_PT

#include "base/number.h"

// Each try compares up to a whole window, so this keeps a repetitive trace from taking quadratic time.
enum { OVERLAP_TRIES_MAX = 4096 };

static size_t count_leading_zeros(const uint8_t *bytes, size_t size)
{
	size_t count = 0;

	while (count < size && !bytes[count])
		count++;
	return count;
}

// The length of the longest prefix of `bytes` that is also a suffix of the last window.
static size_t find_overlap(const struct aux_window *last, const uint8_t *bytes, size_t size,
			   bool *is_ambiguous)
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

bool aux_window_feed(struct aux_window *last, struct step_queue *queue, const uint8_t *bytes, size_t size)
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
	// Zeros at the end may only pad the sample, and then the next window will not repeat them.
	last->bytes.count = 0;
	vector_append(&last->bytes, bytes, saturating_sub(size, step_queue_padding(queue)));
	return is_ambiguous && !step_queue_has_timestamp(queue, bytes, overlap);
}

#endif
