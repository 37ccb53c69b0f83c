// Answers the walker and the session from HotSpot's code cache, methods and threads.
#include "runtimes/hotspot/reader.h"

#include "runtimes/hotspot/arch/frames.h"
#include "runtimes/hotspot/threads.h"

struct hotspot_reader {
	struct jit_reader base;
	struct jit_target target;
	struct jvm_code code;
	struct java_threads threads;
	char *problem;
};

static uint64_t find_symbol(void *context, const char *name, bool may_be_hidden)
{
	const struct jit_target *target = context;
	struct elf_range found;

	return interpreter_find_symbol(target->binary, name, may_be_hidden, &found)
		       ? found.start + target->bias
		       : 0;
}

// Only a JVM that has started has filled in its tables, and generated code shows that it has.
static bool is_readable(struct hotspot_reader *reader)
{
	if (!reader->code.jvm.version && !reader->problem) {
		AUTO_FREE char *reason = jvm_describe(&reader->code.jvm, reader->target.memory,
						      (struct jvm_symbols){find_symbol, &reader->target});

		if (reason)
			reader->base.problem = reader->problem = format_string(
				"%s, so its stacks rely on frame pointers and a perf map", reason);
	}
	return !reader->problem;
}

static bool holds(struct jit_reader *base, uint64_t address, bool is_in_file)
{
	struct hotspot_reader *reader = (struct hotspot_reader *)base;

	return !is_in_file && is_readable(reader) &&
	       code_cache_holds(&reader->code.cache, &reader->code.jvm, address);
}

static void step(struct jit_reader *base, const struct jit_frame *frame, struct jit_step *result)
{
	frames_step(&((struct hotspot_reader *)base)->code, frame, result);
}

static void name(struct jit_reader *base, struct jit_frame_id id, struct locations *found)
{
	methods_name_frame(&((struct hotspot_reader *)base)->code.methods, id.code, found);
}

static void begin_walk(struct jit_reader *base)
{
	struct jvm_code *code = &((struct hotspot_reader *)base)->code;

	if (jvm_code_bytes(code) > JVM_KEPT_BYTES_MAX)
		jvm_code_clear(code);
	methods_watch_unloading(&code->methods, &code->jvm);
}

static bool read_thread(struct jit_reader *base, int32_t inner_tid, struct jit_thread *thread)
{
	struct hotspot_reader *reader = (struct hotspot_reader *)base;

	return reader->code.jvm.version && !reader->problem &&
	       java_threads_read(&reader->threads, &reader->code.jvm, inner_tid, thread);
}

static void reader_free(struct jit_reader *base)
{
	struct hotspot_reader *reader = (struct hotspot_reader *)base;

	jvm_code_clear(&reader->code);
	java_threads_free(&reader->threads);
	free(reader->problem);
	free(reader);
}

struct jit_reader *hotspot_reader_new(const struct jvm *jvm)
{
	static const struct jit_reader_operations operations = {.holds = holds,
								.step = step,
								.name = name,
								.begin_walk = begin_walk,
								.read_thread = read_thread,
								.free = reader_free};
	struct hotspot_reader *reader = NEW(struct hotspot_reader);

	reader->base.operations = &operations;
	reader->code.jvm = *jvm;
	return &reader->base;
}

struct jit_reader *hotspot_open_reader(const struct jit_target *target)
{
	struct elf_range table;

	if (!interpreter_find_symbol(target->binary, "gHotSpotVMStructs", false, &table))
		return NULL;
	struct jit_reader *reader =
		hotspot_reader_new(&(struct jvm){.architecture = binary_architecture(target->binary)});

	((struct hotspot_reader *)reader)->target = *target;
	return reader;
}
