// Opens a reader on a process, or says why it cannot, and bounds what the reader keeps.
#include "runtimes/v8/reader.h"

#include "base/number.h"
#include "runtimes/v8/frames.h"

// A stripped binary's builtins can be listed only once V8 has started, which takes about this long.
static const uint64_t RETRY_NS = 20 * NS_PER_MS;

// The one version whose frames have been checked on arm64.
enum { ARM64_MAJOR = 10 };

static bool holds(struct jit_reader *base, uint64_t address, bool is_in_file)
{
	struct v8_reader *reader = (struct v8_reader *)base;
	uint32_t offset;

	return reader->builtins.list.count &&
	       (!is_in_file || v8_builtins_hold(&reader->builtins, &reader->heap, address, &offset));
}

static void step(struct jit_reader *base, const struct jit_frame *frame, struct jit_step *result)
{
	struct v8_reader *reader = (struct v8_reader *)base;

	reader->heap.stack_ns = frame->time_ns;
	v8_step(reader, frame, result);
}

static void name(struct jit_reader *base, struct jit_frame_id id, struct locations *found)
{
	const struct v8_reader *reader = (struct v8_reader *)base;

	for (const struct v8_name *each = id_map_find(&reader->identities.functions.names, id.code); each;
	     each = each->caller)
		locations_add(found, each->location);
}

static void give_up(struct v8_reader *reader, const char *reason)
{
	const struct v8_layout *layout = &reader->heap.layout;

	reader->base.problem = reader->problem = format_string(
		"cannot read JavaScript functions from V8 %u.%u in %s, as %s; their names come only from a "
		"perf map or jitdump",
		layout->major, layout->minor, binary_path(reader->target.binary), reason);
}

static void begin_walk(struct jit_reader *base)
{
	struct v8_reader *reader = (struct v8_reader *)base;

	reader->identities.has_named_callee = false;
	if (v8_identities_bytes(&reader->identities) > V8_KEPT_BYTES_MAX)
		v8_identities_free(&reader->identities);
	if (reader->builtins.list.count || monotonic_ns() < reader->tried_ns + RETRY_NS)
		return;
	reader->heap.stack_ns = reader->tried_ns = monotonic_ns();
	if (v8_builtins_load(&reader->builtins, &reader->target, &reader->heap))
		reader->identities.live_address = reader->builtins.code.address;
	else if (reader->builtins.are_unreadable)
		give_up(reader, "dwell does not know its table of builtins");
}

static void reader_free(struct jit_reader *base)
{
	struct v8_reader *reader = (struct v8_reader *)base;

	v8_identities_free(&reader->identities);
	v8_builtins_free(&reader->builtins);
	free(reader->problem);
	free(reader);
}

struct v8_reader *v8_reader_new(const struct jit_target *target, const struct v8_layout *layout)
{
	static const struct jit_reader_operations operations = {
		.holds = holds, .step = step, .name = name, .begin_walk = begin_walk, .free = reader_free};
	struct v8_reader *reader = NEW(struct v8_reader);

	reader->base.operations = &operations;
	reader->base.is_interpreter = true;
	reader->target = *target;
	reader->heap.memory = target->memory;
	reader->heap.layout = *layout;
	return reader;
}

struct jit_reader *v8_open_reader(const struct jit_target *target)
{
	struct v8_layout layout;

	if (!v8_read_version(target->binary, &layout))
		return NULL;
	bool is_known = v8_read_layout(target->binary, &layout);
	struct v8_reader *reader = v8_reader_new(target, &layout);

	if (layout.architecture == ARCHITECTURE_ARM64 && layout.major != ARM64_MAJOR)
		give_up(reader, "on arm64 dwell reads only that of Node.js 18");
	else if (!is_known)
		give_up(reader, "dwell does not know this build");
	else if (!v8_builtins_are_described(target->binary))
		give_up(reader, "its symbols were stripped");
	return &reader->base;
}
