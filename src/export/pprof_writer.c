// Samples are written as they come, and at the end the frames and strings that they used.
#include "export/pprof_writer.h"

#include "export/protobuf.h"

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

struct pprof {
	const struct selection *selection;
	const struct catalog *catalog;
	byte_vector out;
	byte_vector labels; // The next sample's, encoded.
	struct intern_table strings;
	struct intern_table functions; // Of a name and a file.
	struct id_map frames, modules; // Those that samples use.
	// Each stack's field of locations, encoded. A large recording has millions of samples, and far fewer
	// stacks.
	VECTOR(struct interned) locations;
	struct arena arena;
};

void pprof_free(struct pprof *pprof)
{
	if (!pprof)
		return;
	vector_free(&pprof->out);
	vector_free(&pprof->labels);
	intern_table_free(&pprof->strings);
	intern_table_free(&pprof->functions);
	id_map_free(&pprof->frames);
	id_map_free(&pprof->modules);
	vector_free(&pprof->locations);
	arena_free(&pprof->arena);
	free(pprof);
}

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

struct pprof *pprof_new(const struct selection *selection, uint64_t start_unix_ns)
{
	struct pprof *pprof = NEW(struct pprof);
	const char *unit = selection->in_ns ? "nanoseconds" : "count", *type = selection->event;

	*pprof = (struct pprof){.selection = selection, .catalog = selection->profile->catalog};
	vector_resize(&pprof->locations, pprof->catalog->stacks.count);
	string_index(pprof, "");
	if (selection->counter == WALL_TIME) {
		type = "wall";
		add_pair(pprof, PROFILE_SAMPLE_TYPE, "cpu", unit);
		add_pair(pprof, PROFILE_SAMPLE_TYPE, "waiting", unit);
		add_pair(pprof, PROFILE_PERIOD_TYPE, type, unit);
		protobuf_number(&pprof->out, PROFILE_PERIOD, selection->profile->info.period_ns);
	}
	add_pair(pprof, PROFILE_SAMPLE_TYPE, type, unit);
	add_string(pprof, PROFILE_DEFAULT_SAMPLE_TYPE, type);
	if (start_unix_ns)
		protobuf_number(&pprof->out, PROFILE_TIME, start_unix_ns);
	protobuf_number(&pprof->out, PROFILE_DURATION, selection->to_ns - selection->from_ns);
	return pprof;
}

void pprof_add_comment(struct pprof *pprof, const char *text)
{
	add_string(pprof, PROFILE_COMMENT, text);
}

void pprof_set_labels(struct pprof *pprof, const struct label *labels, size_t count)
{
	size_t start = pprof->out.count;

	for (size_t i = 0; i < count; i++)
		add_pair(pprof, SAMPLE_LABEL, labels[i].key, labels[i].value);
	pprof->labels.count = 0;
	vector_append(&pprof->labels, pprof->out.items + start, pprof->out.count - start);
	pprof->out.count = start;
}

static void add_stack(struct pprof *pprof, stack_id leaf)
{
	const struct stack_node *stacks = pprof->catalog->stacks.items;
	struct interned *known = &pprof->locations.items[leaf];
	byte_vector *out = &pprof->out;

	if (known->size) {
		vector_append(out, known->bytes, known->size);
		return;
	}

	size_t start = out->count, list = protobuf_begin(out, SAMPLE_LOCATIONS);
	for (stack_id stack = leaf; stack; stack = stacks[stack].caller) {
		bytes_add_uleb(out, stacks[stack].frame);
		id_map_set(&pprof->frames, stacks[stack].frame, true);
	}
	protobuf_end(out, list);
	*known = (struct interned){arena_copy(&pprof->arena, out->items + start, out->count - start),
				   out->count - start};
}

void pprof_add_sample(struct pprof *pprof, stack_id stack, enum thread_state state, uint64_t weight)
{
	byte_vector *out = &pprof->out;
	size_t message = protobuf_begin(out, PROFILE_SAMPLE);

	add_stack(pprof, stack);
	size_t values = protobuf_begin(out, SAMPLE_VALUES);
	if (pprof->selection->counter == WALL_TIME) {
		bytes_add_uleb(out, state == STATE_RUNNING ? weight : 0);
		bytes_add_uleb(out, state == STATE_RUNNABLE || state == STATE_BLOCKED ? weight : 0);
	}
	bytes_add_uleb(out, weight);
	protobuf_end(out, values);
	vector_append(out, pprof->labels.items, pprof->labels.count);
	protobuf_end(out, message);
}

static void add_location(struct pprof *pprof, frame_id frame)
{
	const struct frame_key *key = &pprof->catalog->frames.items[frame].key;
	struct paths *paths = pprof->selection->paths;
	size_t location = protobuf_begin(&pprof->out, PROFILE_LOCATION);
	uint32_t count;
	const struct frame_function *functions_at = paths_of_frame(paths, frame, &count);

	protobuf_number(&pprof->out, LOCATION_ID, frame);
	if (key->module) {
		protobuf_number(&pprof->out, LOCATION_MAPPING, key->module);
		protobuf_number(&pprof->out, LOCATION_ADDRESS, key->address);
		id_map_set(&pprof->modules, key->module, true);
	}
	while (count--) {
		uint32_t function[] = {
			string_index(pprof, paths->functions.items[functions_at[count].function].name),
			string_index(pprof, catalog_text(pprof->catalog, functions_at[count].file))};
		size_t line = protobuf_begin(&pprof->out, LOCATION_LINE);

		protobuf_number(&pprof->out, LINE_FUNCTION,
				intern(&pprof->functions, function, sizeof(function)) + 1);
		protobuf_number(&pprof->out, LINE_NUMBER, functions_at[count].line);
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

	protobuf_number(&pprof->out, MAPPING_ID, id);
	protobuf_number(&pprof->out, MAPPING_LIMIT, UINT64_MAX);
	add_string(pprof, MAPPING_FILE, catalog_text(pprof->catalog, module->path));
	add_string(pprof, MAPPING_BUILD_ID, build_id_text(&module->build_id).text);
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

// pprof takes the first mapping for the program that was profiled, so programs go before libraries.
static void add_mappings(struct pprof *pprof, bool programs)
{
	for (module_id id = 1; id < pprof->catalog->modules.count; id++)
		if (id_map_get(&pprof->modules, id) && is_program(pprof, id) == programs)
			add_mapping(pprof, id);
}

const byte_vector *pprof_finish(struct pprof *pprof)
{
	for (frame_id frame = 1; frame < pprof->catalog->frames.count; frame++)
		if (id_map_get(&pprof->frames, frame))
			add_location(pprof, frame);
	add_functions(pprof);
	add_mappings(pprof, true);
	add_mappings(pprof, false);
	vector_for_each (string, &pprof->strings.values)
		protobuf_text(&pprof->out, PROFILE_STRING, string->bytes);
	return &pprof->out;
}
