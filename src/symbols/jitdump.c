// Reads the records that load and move code, and steps over the rest.
#include "symbols/jitdump.h"

#include "base/number.h"

enum {
	JITDUMP_MAGIC = 0x4a695444,
	HEADER_BYTES = 40,
	FLAG_ARCH_TIMESTAMP = 1,
	RECORD_HEADER_BYTES = 16,
	// All that is wanted of a record lies this near its start. The code itself follows.
	RECORD_HEAD_BYTES = 64 + JIT_NAME_BYTES_MAX,
	RECORD_LOAD = 0,
	RECORD_MOVE = 1,
};

static bool parse_header(struct jitdump *dump, struct cursor *in, struct error *err)
{
	uint32_t magic = cursor_u32(in), version = cursor_u32(in), size = cursor_u32(in);

	if (magic != JITDUMP_MAGIC || size < HEADER_BYTES)
		return fail(err, "not a little-endian jitdump file");
	if (version < 1 || version > 2)
		return fail(err, "jitdump version %u is not supported", version);
	cursor_take(in, 20); // Machine, padding, PID and time.
	dump->counts_cycles = cursor_u64(in) & FLAG_ARCH_TIMESTAMP;
	dump->has_header = true;
	dump->skip_bytes = size - HEADER_BYTES;
	return true;
}

static void load_code(struct jit_code *code, struct cursor *in, uint64_t time_ns)
{
	cursor_take(in, 16); // PID, TID and a second copy of the address.
	uint64_t start = cursor_u64(in), size = cursor_u64(in);
	cursor_u64(in); // Its serial number.
	size_t room = cursor_left(in);
	const char *name = cursor_take(in, room);

	if (name)
		jit_code_add(code, (struct jit_piece){start, size, time_ns, name}, strnlen(name, room));
}

static void move_code(struct jit_code *code, struct cursor *in, uint64_t time_ns)
{
	cursor_take(in, 16);
	uint64_t from = cursor_u64(in), to = cursor_u64(in), size = cursor_u64(in);
	const struct jit_piece *old = jit_code_find(code, from, time_ns);

	if (old && !in->failed)
		jit_code_add(code, (struct jit_piece){to, size, time_ns, old->name}, strlen(old->name));
}

bool jitdump_parse(struct jitdump *dump, struct jit_code *code, struct cursor *in, struct error *err)
{
	if (!dump->has_header && cursor_left(in) >= HEADER_BYTES && !parse_header(dump, in, err))
		return false;
	while (dump->has_header) {
		uint64_t skipped = MIN(dump->skip_bytes, cursor_left(in));

		cursor_take(in, skipped);
		dump->skip_bytes -= skipped;

		struct cursor header = *in;
		uint32_t type = cursor_u32(&header), size = cursor_u32(&header);
		uint64_t time_ns = cursor_u64(&header);
		if (!header.failed && size < RECORD_HEADER_BYTES)
			return fail(err, "a jitdump record claims a size of %u bytes", size);
		struct cursor head =
			cursor_slice(&header, MIN(size, RECORD_HEAD_BYTES) - RECORD_HEADER_BYTES);
		if (head.failed)
			break;

		time_ns = jitdump_clock_convert(&dump->clock, time_ns, dump->counts_cycles);
		if (type == RECORD_LOAD)
			load_code(code, &head, time_ns);
		else if (type == RECORD_MOVE)
			move_code(code, &head, time_ns);
		dump->newest_ns = MAX(dump->newest_ns, time_ns);
		dump->skip_bytes = size;
	}
	return true;
}
