// pprof's gzipped profile.proto.
#include "analysis/wait_kinds.h"
#include "base/number.h"
#include "export/export.h"
#include "export/gzip.h"
#include "export/protobuf.h"
#include "export/slices.h"

// clang-format off
enum {
	PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_MAPPING, PROFILE_LOCATION, PROFILE_FUNCTION,
	PROFILE_STRING, PROFILE_TIME = 9, PROFILE_DURATION, PROFILE_PERIOD_TYPE, PROFILE_PERIOD, PROFILE_COMMENT,
	PROFILE_DEFAULT_SAMPLE_TYPE
};
enum { PAIR_FIRST = 1, PAIR_SECOND };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum {
	MAPPING_ID = 1, MAPPING_LIMIT = 3, MAPPING_FILE = 5, MAPPING_BUILD_ID, MAPPING_HAS_FUNCTIONS,
	MAPPING_HAS_FILES, MAPPING_HAS_LINES, MAPPING_HAS_INLINES
};
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4 };
// clang-format on

// What slices must share to become one sample.
struct sample_key {
	uint32_t thread, name, stack, category;
};

struct pprof {
	const struct selection *selection;
	const struct catalog *catalog;
	byte_vector out;
	struct intern_table strings;
	struct intern_table functions; // Of a name and a file.
	struct id_map frames, modules; // Those that samples use.
};

static void pprof_free(struct pprof *pprof)
{
	vector_free(&pprof->out);
	intern_table_free(&pprof->strings);
	intern_table_free(&pprof->functions);
	id_map_free(&pprof->frames);
	id_map_free(&pprof->modules);
}
DEFINE_AUTO_VALUE(pprof)

static uint32_t string_index(struct pprof *pprof, const char *text)
{
	return intern(&pprof->strings, text, strlen(text));
}

static void add_string(struct pprof *pprof, unsigned field, const char *text)
{
	protobuf_number(&pprof->out, field, string_index(pprof, text));
}

// Value types and labels are both two strings.
static void add_pair(struct pprof *pprof, unsigned field, const char *first, const char *second)
{
	size_t pair = protobuf_begin(&pprof->out, field);

	add_string(pprof, PAIR_FIRST, first);
	add_string(pprof, PAIR_SECOND, second);
	protobuf_end(&pprof->out, pair);
}

static void add_header(struct pprof *pprof)
{
	const struct selection *selection = pprof->selection;
	const struct profile_info *info = &selection->profile->info;
	const char *unit = selection->in_ns ? "nanoseconds" : "count", *type = selection->event;

	if (selection->counter == WALL_TIME) {
		type = "wall";
		add_pair(pprof, PROFILE_SAMPLE_TYPE, "cpu", unit);
		add_pair(pprof, PROFILE_SAMPLE_TYPE, "waiting", unit);
		add_pair(pprof, PROFILE_PERIOD_TYPE, type, unit);
		protobuf_number(&pprof->out, PROFILE_PERIOD, info->period_ns);
	}
	add_pair(pprof, PROFILE_SAMPLE_TYPE, type, unit);
	add_string(pprof, PROFILE_DEFAULT_SAMPLE_TYPE, type);
	if (info->start_unix_ns)
		protobuf_number(&pprof->out, PROFILE_TIME,
				info->start_unix_ns + selection->from_ns - info->start_ns);
	protobuf_number(&pprof->out, PROFILE_DURATION, selection->to_ns - selection->from_ns);
	if (info->command)
		add_string(pprof, PROFILE_COMMENT, catalog_text(pprof->catalog, info->command));
	vector_for_each (note, &info->notes)
		add_string(pprof, PROFILE_COMMENT, catalog_text(pprof->catalog, *note));
}

// As text, since pprof would show a numeric label as a quantity with a unit.
static void add_id_label(struct pprof *pprof, const char *key, int32_t id)
{
	char text[16];

	snprintf(text, sizeof(text), "%d", id);
	add_pair(pprof, SAMPLE_LABEL, key, text);
}

static void add_sample(struct pprof *pprof, const struct sample_key *key, uint64_t weight)
{
	const struct thread *thread = &pprof->selection->profile->threads.items[key->thread];
	const struct stack_node *stacks = pprof->catalog->stacks.items;
	enum thread_state state = category_state(key->category);
	byte_vector *out = &pprof->out;
	size_t sample = protobuf_begin(out, PROFILE_SAMPLE), list = protobuf_begin(out, SAMPLE_LOCATIONS);

	for (stack_id stack = key->stack; stack; stack = stacks[stack].caller) {
		bytes_add_uleb(out, stacks[stack].frame);
		id_map_set(&pprof->frames, stacks[stack].frame, true);
	}
	protobuf_end(out, list);
	list = protobuf_begin(out, SAMPLE_VALUES);
	if (pprof->selection->counter == WALL_TIME) {
		bytes_add_uleb(out, state == STATE_RUNNING ? weight : 0);
		bytes_add_uleb(out, state == STATE_RUNNABLE || state == STATE_BLOCKED ? weight : 0);
	}
	bytes_add_uleb(out, weight);
	protobuf_end(out, list);
	add_pair(pprof, SAMPLE_LABEL, "thread", catalog_text(pprof->catalog, key->name));
	add_id_label(pprof, "pid", thread->pid);
	add_id_label(pprof, "tid", thread->tid);
	add_pair(pprof, SAMPLE_LABEL, "state", state_name(state));
	if (state == STATE_BLOCKED)
		add_pair(pprof, SAMPLE_LABEL, "wait", wait_kind_name(key->category - CATEGORY_BLOCKED));
	protobuf_end(out, sample);
}

static void add_samples(struct pprof *pprof)
{
	AUTO(intern_table) struct intern_table keys = {0};
	AUTO(vector) VECTOR(uint64_t) weights = {0};

	selection_for_each (slice, pprof->selection) {
		struct sample_key key = {slice->thread, slice->name, slice->stack, category_of(slice)};
		uint32_t id = intern(&keys, &key, sizeof(key));

		vector_resize(&weights, keys.values.count);
		weights.items[id] += slice->weight;
	}
	for (size_t i = 0; i < weights.count; i++)
		add_sample(pprof, (const struct sample_key *)keys.values.items[i].bytes, weights.items[i]);
}

static void add_location(struct pprof *pprof, frame_id frame)
{
	const struct frame_key *key = &pprof->catalog->frames.items[frame].key;
	struct paths *paths = pprof->selection->paths;
	size_t location = protobuf_begin(&pprof->out, PROFILE_LOCATION);
	uint32_t count;
	const struct frame_function *places = paths_of_frame(paths, frame, &count);

	protobuf_number(&pprof->out, LOCATION_ID, frame);
	if (key->module) {
		protobuf_number(&pprof->out, LOCATION_MAPPING, key->module);
		protobuf_number(&pprof->out, LOCATION_ADDRESS, key->address);
		id_map_set(&pprof->modules, key->module, true);
	}
	while (count--) {
		uint32_t function[] = {
			string_index(pprof, paths->functions.items[places[count].function].name),
			string_index(pprof, catalog_text(pprof->catalog, places[count].file))};
		size_t line = protobuf_begin(&pprof->out, LOCATION_LINE);

		protobuf_number(&pprof->out, LINE_FUNCTION,
				intern(&pprof->functions, function, sizeof(function)) + 1);
		protobuf_number(&pprof->out, LINE_NUMBER, places[count].line);
		protobuf_end(&pprof->out, line);
	}
	protobuf_end(&pprof->out, location);
}

static void add_functions(struct pprof *pprof)
{
	for (size_t i = 0; i < pprof->functions.values.count; i++) {
		const uint32_t *strings = (const uint32_t *)pprof->functions.values.items[i].bytes;
		size_t function = protobuf_begin(&pprof->out, PROFILE_FUNCTION);

		protobuf_number(&pprof->out, FUNCTION_ID, i + 1);
		protobuf_number(&pprof->out, FUNCTION_NAME, strings[0]);
		protobuf_number(&pprof->out, FUNCTION_FILE, strings[1]);
		protobuf_end(&pprof->out, function);
	}
}

static void add_mapping(struct pprof *pprof, module_id id)
{
	const struct module *module = &pprof->catalog->modules.items[id];
	size_t mapping = protobuf_begin(&pprof->out, PROFILE_MAPPING);
	char build_id[2 * BUILD_ID_MAX + 1] = "";

	for (size_t i = 0; i < module->build_id.size; i++)
		snprintf(build_id + 2 * i, 3, "%02x", module->build_id.bytes[i]);
	protobuf_number(&pprof->out, MAPPING_ID, id);
	protobuf_number(&pprof->out, MAPPING_LIMIT, UINT64_MAX);
	add_string(pprof, MAPPING_FILE, catalog_text(pprof->catalog, module->path));
	add_string(pprof, MAPPING_BUILD_ID, build_id);
	// These stop pprof from looking for the binary.
	for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINES; field++)
		protobuf_number(&pprof->out, field, true);
	protobuf_end(&pprof->out, mapping);
}

static bool is_program(const struct pprof *pprof, module_id id)
{
	const char *path = catalog_text(pprof->catalog, pprof->catalog->modules.items[id].path);

	return *path == '/' && !strstr(module_short_name(path), ".so");
}

// pprof takes the first for the program that was profiled.
static void add_mappings(struct pprof *pprof, bool programs)
{
	for (module_id id = 1; id < pprof->catalog->modules.count; id++)
		if (id_map_get(&pprof->modules, id) && is_program(pprof, id) == programs)
			add_mapping(pprof, id);
}

bool export_pprof(FILE *out, const struct selection *selection, struct error *err)
{
	AUTO(pprof) struct pprof pprof = {.selection = selection, .catalog = selection->profile->catalog};
	AUTO(vector) byte_vector packed = {0};

	string_index(&pprof, "");
	add_header(&pprof);
	add_samples(&pprof);
	for (frame_id frame = 1; frame < pprof.catalog->frames.count; frame++)
		if (id_map_get(&pprof.frames, frame))
			add_location(&pprof, frame);
	add_functions(&pprof);
	add_mappings(&pprof, true);
	add_mappings(&pprof, false);
	vector_for_each (string, &pprof.strings.values)
		protobuf_text(&pprof.out, PROFILE_STRING, string->bytes);
	if (!gzip_compress(pprof.out.items, pprof.out.count, &packed, err))
		return false;
	fwrite(packed.items, 1, packed.count, out);
	return true;
}
