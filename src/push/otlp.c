// OTLP's ExportProfilesServiceRequest, as version 1.10 of its protocol has it. Profiles are still in
// development there, and their fields have been renumbered before.
#include "base/cursor.h"
#include "base/number.h"
#include "export/gzip.h"
#include "export/protobuf.h"
#include "export/slice_categories.h"
#include "push/formats.h"

// clang-format off
enum { REQUEST_RESOURCE_PROFILES = 1, REQUEST_DICTIONARY };
enum table { MAPPINGS = 1, LOCATIONS, FUNCTIONS, LINKS, STRINGS, ATTRIBUTES, STACKS, TABLE_END };
enum { GROUP_DESCRIPTION = 1, GROUP_MEMBERS }; // Of both ResourceProfiles and ScopeProfiles.
enum { RESOURCE_ATTRIBUTE = 1 };
enum { PAIR_FIRST = 1, PAIR_SECOND }; // A key and value, a type and unit, or a scope's name and version.
enum { VALUE_STRING = 1 };
enum { PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_TIME, PROFILE_DURATION, PROFILE_PERIOD_TYPE, PROFILE_PERIOD };
enum { SAMPLE_STACK = 1, SAMPLE_ATTRIBUTES, SAMPLE_VALUES = 4 };
enum { MAPPING_LIMIT = 2, MAPPING_FILE = 4, MAPPING_ATTRIBUTES };
enum { STACK_LOCATIONS = 1 };
enum { LOCATION_MAPPING = 1, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_NAME = 1, FUNCTION_FILE = 3 };
enum { RESPONSE_PARTIAL_SUCCESS = 1 };
enum { PARTIAL_REJECTED = 1, PARTIAL_MESSAGE };
// clang-format on

struct otlp {
	const struct push_part *part;
	const struct catalog *catalog;
	byte_vector out;
	struct intern_table tables[TABLE_END]; // The dictionary: encoded messages, or for STRINGS text.
	struct id_map locations, stacks;       // The indexes of frames and stacks that are in it.
};

static void otlp_free(struct otlp *otlp)
{
	vector_free(&otlp->out);
	for (enum table table = MAPPINGS; table < TABLE_END; table++)
		intern_table_free(&otlp->tables[table]);
	id_map_free(&otlp->locations);
	id_map_free(&otlp->stacks);
}
DEFINE_AUTO_VALUE(otlp)

static uint32_t string_index(struct otlp *otlp, const char *text)
{
	return intern(&otlp->tables[STRINGS], text, strlen(text));
}

static uint32_t index_in(struct otlp *otlp, enum table table, const byte_vector *message)
{
	return intern(&otlp->tables[table], message->items, message->count);
}

static void add_value(byte_vector *out, const char *text)
{
	size_t value = protobuf_begin(out, PAIR_SECOND);

	protobuf_text(out, VALUE_STRING, text);
	protobuf_end(out, value);
}

static void add_attributes(struct otlp *otlp, byte_vector *out, unsigned field, const struct label *labels,
			   size_t count)
{
	size_t list = protobuf_begin(out, field);

	for (size_t i = 0; i < count; i++) {
		AUTO(vector) byte_vector attribute = {0};

		protobuf_number(&attribute, PAIR_FIRST, string_index(otlp, labels[i].key));
		add_value(&attribute, labels[i].value);
		bytes_add_uleb(out, index_in(otlp, ATTRIBUTES, &attribute));
	}
	protobuf_end(out, list);
}

static uint32_t mapping_index(struct otlp *otlp, const struct module *module)
{
	AUTO(vector) byte_vector mapping = {0};

	protobuf_number(&mapping, MAPPING_LIMIT, UINT64_MAX);
	protobuf_number(&mapping, MAPPING_FILE,
			string_index(otlp, catalog_text(otlp->catalog, module->path)));
	if (module->build_id.size)
		add_attributes(otlp, &mapping, MAPPING_ATTRIBUTES,
			       &(struct label){"process.executable.build_id.gnu",
					       build_id_text(&module->build_id).text},
			       1);
	return index_in(otlp, MAPPINGS, &mapping);
}

static uint32_t function_index(struct otlp *otlp, const struct frame_function *at)
{
	const struct paths *paths = otlp->part->selection->paths;
	AUTO(vector) byte_vector function = {0};

	protobuf_number(&function, FUNCTION_NAME,
			string_index(otlp, paths->functions.items[at->function].name));
	protobuf_number(&function, FUNCTION_FILE, string_index(otlp, catalog_text(otlp->catalog, at->file)));
	return index_in(otlp, FUNCTIONS, &function);
}

static uint32_t location_index(struct otlp *otlp, frame_id frame)
{
	const struct frame_key *key = &otlp->catalog->frames.items[frame].key;
	AUTO(vector) byte_vector location = {0};
	uint32_t count;

	if (id_map_get(&otlp->locations, frame))
		return (uint32_t)id_map_get(&otlp->locations, frame);
	if (key->module) {
		protobuf_number(&location, LOCATION_MAPPING,
				mapping_index(otlp, &otlp->catalog->modules.items[key->module]));
		protobuf_number(&location, LOCATION_ADDRESS, key->address);
	}

	const struct frame_function *functions = paths_of_frame(otlp->part->selection->paths, frame, &count);
	while (count--) {
		size_t line = protobuf_begin(&location, LOCATION_LINE);

		protobuf_number(&location, LINE_FUNCTION, function_index(otlp, &functions[count]));
		protobuf_number(&location, LINE_NUMBER, functions[count].line);
		protobuf_end(&location, line);
	}
	id_map_set(&otlp->locations, frame, index_in(otlp, LOCATIONS, &location));
	return (uint32_t)id_map_get(&otlp->locations, frame);
}

static uint32_t stack_index(struct otlp *otlp, stack_id leaf)
{
	const struct stack_node *nodes = otlp->catalog->stacks.items;
	AUTO(vector) byte_vector message = {0};

	if (id_map_get(&otlp->stacks, leaf))
		return (uint32_t)id_map_get(&otlp->stacks, leaf);

	size_t list = protobuf_begin(&message, STACK_LOCATIONS);
	for (stack_id stack = leaf; stack; stack = nodes[stack].caller)
		bytes_add_uleb(&message, location_index(otlp, nodes[stack].frame));
	protobuf_end(&message, list);
	id_map_set(&otlp->stacks, leaf, index_in(otlp, STACKS, &message));
	return (uint32_t)id_map_get(&otlp->stacks, leaf);
}

static void add_type(struct otlp *otlp, unsigned field, const char *type)
{
	size_t pair = protobuf_begin(&otlp->out, field);

	protobuf_number(&otlp->out, PAIR_FIRST, string_index(otlp, type));
	protobuf_number(&otlp->out, PAIR_SECOND, string_index(otlp, "nanoseconds"));
	protobuf_end(&otlp->out, pair);
}

static void add_sample(struct otlp *otlp, const struct service_sample *sample)
{
	struct label labels[SAMPLE_LABELS_MAX];
	size_t message = protobuf_begin(&otlp->out, PROFILE_SAMPLE);

	protobuf_number(&otlp->out, SAMPLE_STACK, stack_index(otlp, sample->stack));
	add_attributes(otlp, &otlp->out, SAMPLE_ATTRIBUTES, labels, service_sample_labels(sample, labels));
	protobuf_number(&otlp->out, SAMPLE_VALUES, sample->weight_ns);
	protobuf_end(&otlp->out, message);
}

// A profile has only one type. `states` has a bit for each state whose time counts towards it.
static void add_profile(struct otlp *otlp, const char *type, unsigned states)
{
	const struct push_part *part = otlp->part;
	size_t profile = 0;

	for (size_t i = 0; i < part->sample_count; i++) {
		if (!(states & 1U << category_state(part->samples[i].category)))
			continue;
		profile = profile ?: protobuf_begin(&otlp->out, GROUP_MEMBERS);
		add_sample(otlp, &part->samples[i]);
	}
	if (!profile)
		return;
	add_type(otlp, PROFILE_SAMPLE_TYPE, type);
	protobuf_fixed64(&otlp->out, PROFILE_TIME, part->start_unix_ns);
	protobuf_number(&otlp->out, PROFILE_DURATION, part->selection->to_ns - part->selection->from_ns);
	add_type(otlp, PROFILE_PERIOD_TYPE, type);
	protobuf_number(&otlp->out, PROFILE_PERIOD, part->selection->profile->info.period_ns);
	protobuf_end(&otlp->out, profile);
}

static void add_resource(byte_vector *out, const struct push_part *part)
{
	size_t resource = protobuf_begin(out, GROUP_DESCRIPTION);

	for (size_t i = 0; i < part->label_count; i++) {
		size_t attribute = protobuf_begin(out, RESOURCE_ATTRIBUTE);

		protobuf_text(out, PAIR_FIRST, part->labels[i].key);
		add_value(out, part->labels[i].value);
		protobuf_end(out, attribute);
	}
	protobuf_end(out, resource);
}

static void add_scope_profiles(struct otlp *otlp)
{
	byte_vector *out = &otlp->out;
	size_t group = protobuf_begin(out, GROUP_MEMBERS), scope = protobuf_begin(out, GROUP_DESCRIPTION);

	protobuf_text(out, PAIR_FIRST, "dwell");
	protobuf_text(out, PAIR_SECOND, DWELL_VERSION);
	protobuf_end(out, scope);
	add_profile(otlp, "wall", ~0U);
	add_profile(otlp, "cpu", 1U << STATE_RUNNING);
	add_profile(otlp, "waiting", 1U << STATE_RUNNABLE | 1U << STATE_BLOCKED);
	protobuf_end(out, group);
}

static void add_dictionary(struct otlp *otlp)
{
	size_t dictionary = protobuf_begin(&otlp->out, REQUEST_DICTIONARY);

	for (enum table table = MAPPINGS; table < TABLE_END; table++) {
		vector_for_each (entry, &otlp->tables[table].values) {
			if (table == STRINGS)
				protobuf_text(&otlp->out, table, entry->bytes);
			else
				protobuf_bytes(&otlp->out, table, entry->bytes, entry->size);
		}
	}
	protobuf_end(&otlp->out, dictionary);
}

static size_t encode(const struct push_part *part, byte_vector *body)
{
	AUTO(otlp) struct otlp otlp = {.part = part, .catalog = part->selection->profile->catalog};

	// Index 0 of each table must be empty, and stands for none.
	for (enum table table = MAPPINGS; table < TABLE_END; table++)
		intern(&otlp.tables[table], "", 0);

	size_t group = protobuf_begin(&otlp.out, REQUEST_RESOURCE_PROFILES);
	add_resource(&otlp.out, part);
	add_scope_profiles(&otlp);
	protobuf_end(&otlp.out, group);
	add_dictionary(&otlp);
	gzip_compress(otlp.out.items, otlp.out.count, body, NULL);
	return otlp.out.count;
}

static char *read_refusal(const void *reply, size_t size)
{
	struct cursor partial = protobuf_find(cursor_over(reply, size), RESPONSE_PARTIAL_SUCCESS);
	struct cursor rejected = protobuf_find(partial, PARTIAL_REJECTED);
	struct cursor message = protobuf_find(partial, PARTIAL_MESSAGE);

	return cursor_uleb(&rejected) ? format_string("%.*s", (int)message.size, message.bytes) : NULL;
}

const struct push_format otlp_format = {
	.name = "otlp",
	.path = "/v1development/profiles",
	.headers = {"Content-Type: application/x-protobuf", "Content-Encoding: gzip"},
	.service_key = "service.name",
	.host_key = "host.name",
	.keys_have_dots = true,
	.encode = encode,
	.read_refusal = read_refusal,
};
