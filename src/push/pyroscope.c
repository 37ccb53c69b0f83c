// Pyroscope's push.v1.PushRequest, as JSON.
//
// It has one profile. The server stores each of a request's profiles on its own and fails if any does, so a
// request with several could not be tried again without storing some twice.
#include "base/json.h"
#include "base/text.h"
#include "export/gzip.h"
#include "export/slice_categories.h"
#include "push/formats.h"

static void write_label(struct json *json, struct label label)
{
	json_object(json, NULL);
	json_string(json, "name", label.key);
	json_string(json, "value", label.value);
	json_end_object(json);
}

static void write_request(FILE *out, const struct push_part *part, const char *profile)
{
	struct json json = {.out = out};

	json_object(&json, NULL);
	json_array(&json, "series");
	json_object(&json, NULL);
	json_array(&json, "labels");
	write_label(&json, (struct label){"__name__", "wall"});
	for (size_t i = 0; i < part->label_count; i++)
		write_label(&json, part->labels[i]);
	json_end_array(&json);
	json_array(&json, "samples");
	json_object(&json, NULL);
	json_string(&json, "rawProfile", profile);
	json_end_object(&json);
	json_end_array(&json);
	json_end_object(&json);
	json_end_array(&json);
	json_end_object(&json);
}

static size_t encode(const struct push_part *part, byte_vector *body)
{
	AUTO(pprof) struct pprof *pprof = pprof_new(part->selection, part->start_unix_ns);
	AUTO(vector) byte_vector packed = {0};
	AUTO_FREE char *text = NULL;
	size_t size = 0;

	for (const struct service_sample *sample = part->samples; sample < part->samples + part->sample_count;
	     sample++) {
		struct label labels[SAMPLE_LABELS_MAX];

		pprof_set_labels(pprof, labels, service_sample_labels(sample, labels));
		pprof_add_sample(pprof, sample->stack, category_state(sample->category), sample->weight_ns);
	}

	const byte_vector *message = pprof_finish(pprof);
	gzip_compress(message->items, message->count, &packed, NULL);

	AUTO_FREE char *profile = base64_text(packed.items, packed.count);
	FILE *out = open_memstream(&text, &size);
	if (out) {
		write_request(out, part, profile);
		fclose(out);
	}
	vector_append(body, text, size);
	return message->count;
}

const struct push_format pyroscope_format = {
	.name = "pyroscope",
	.path = "/push.v1.PusherService/Push",
	.headers = {"Content-Type: application/json"},
	.service_key = "service_name",
	.host_key = "host",
	.retries_server_errors = true,
	.encode = encode,
};
