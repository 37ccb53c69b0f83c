// Writes requests' counts and percentiles.
#include "base/text.h"
#include "base/json.h"
#include "views/latency/latency_output.h"

void latency_print(FILE *out, const struct profile *profile, const struct request_groups *groups)
{
	vector_for_each (group, &groups->all) {
		text_write_safe(out, catalog_text(profile->catalog, group->name), NULL);
		fprintf(out, ": %s request%s; p50 %s, p99 %s, max %s\n",
			format_count(group->durations.count).text, plural(group->durations.count),
			format_duration(group->p50_ns).text, format_duration(group->p99_ns).text,
			format_duration(group->durations.most).text);
	}
}

void latency_write_json(FILE *out, const struct profile *profile, const struct request_groups *groups)
{
	struct json json = {.out = out};

	json_object(&json, NULL);
	json_for_each (group, &groups->all, &json, "groups") {
		json_string(&json, "name", catalog_text(profile->catalog, group->name));
		json_unsigned(&json, "count", group->durations.count);
		json_unsigned(&json, "p50_ns", group->p50_ns);
		json_unsigned(&json, "p99_ns", group->p99_ns);
		json_unsigned(&json, "max_ns", group->durations.most);
	}
	json_end_object(&json);
}
