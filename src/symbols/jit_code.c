// Indexes pieces of code by address, in buckets of several widths. A piece goes in the narrowest that is at
// least as wide as itself, so it touches two at most, and nothing needs sorting when one is added.
#include "symbols/jit_code.h"

#include "base/number.h"

enum {
	// Widths from 1 KiB, about one compiled function, to 1 GiB, each 32 times the last: five look-ups an
	// address.
	NARROWEST_SHIFT = 10,
	WIDENING_SHIFT = 5,
	WIDEST_SHIFT = 30,
};

// A bucket's pieces, newest first. Links count from 1.
struct jit_link {
	uint32_t piece, next;
};

static uint64_t bucket_key(uint64_t address, unsigned shift)
{
	return address >> shift << NARROWEST_SHIFT | shift;
}

static void link_newest(struct jit_code *code, uint64_t key)
{
	vector_push(&code->links, (struct jit_link){code->pieces.count - 1, id_map_get(&code->buckets, key)});
	id_map_set(&code->buckets, key, code->links.count);
}

static const char *keep_name(struct jit_code *code, const char *name, size_t length)
{
	size_t known = code->names.values.count;
	uint32_t id = intern(&code->names, name, length);

	if (id == known)
		code->name_bytes += length;
	return code->names.values.items[id].bytes;
}

void jit_code_add(struct jit_code *code, struct jit_piece piece, size_t name_length)
{
	uint64_t last = piece.start + piece.size - 1;
	unsigned shift = NARROWEST_SHIFT;

	if (!piece.size || piece.size > UINT64_C(1) << WIDEST_SHIFT || last < piece.start || !name_length)
		return;
	if (code->pieces.count == JIT_PIECES_MAX || code->name_bytes >= JIT_ALL_NAMES_BYTES_MAX) {
		code->overflowed = true;
		return;
	}
	piece.name = keep_name(code, piece.name, MIN(name_length, JIT_NAME_BYTES_MAX));
	vector_push(&code->pieces, piece);
	while (piece.size > UINT64_C(1) << shift)
		shift += WIDENING_SHIFT;
	link_newest(code, bucket_key(piece.start, shift));
	if (bucket_key(last, shift) != bucket_key(piece.start, shift))
		link_newest(code, bucket_key(last, shift));
}

static bool comes_sooner(const struct jit_piece *a, const struct jit_piece *b)
{
	return a->since_ns != b->since_ns ? a->since_ns < b->since_ns : a > b;
}

const struct jit_piece *jit_code_find(const struct jit_code *code, uint64_t address, uint64_t time_ns)
{
	const struct jit_piece *current = NULL, *future = NULL;

	for (unsigned shift = NARROWEST_SHIFT; shift <= WIDEST_SHIFT; shift += WIDENING_SHIFT) {
		uint32_t link = id_map_get(&code->buckets, bucket_key(address, shift));

		for (; link; link = code->links.items[link - 1].next) {
			const struct jit_piece *piece =
				&code->pieces.items[code->links.items[link - 1].piece];

			if (current && piece < current)
				break;
			if (address - piece->start >= piece->size)
				continue;
			if (piece->since_ns <= time_ns)
				current = piece;
			else if (!future || comes_sooner(piece, future))
				future = piece;
		}
	}
	return current ? current : future;
}

void jit_code_free(struct jit_code *code)
{
	vector_free(&code->pieces);
	vector_free(&code->links);
	id_map_free(&code->buckets);
	intern_table_free(&code->names);
}
