// Writes requests' percentiles and causes as JSON. dwell-latency(1) lists the members.
#include "base/json.h"
#include "base/number.h"
#include "views/latency/latency_output.h"
#include "views/target_json.h"

static void write_thread(struct json *json, const struct profile *profile, uint32_t index)
{
	json_signed(json, "pid", index == NO_THREAD ? 0 : profile->threads.items[index].pid);
	json_signed(json, "tid", index == NO_THREAD ? 0 : profile->threads.items[index].tid);
}

static void write_cause(struct json *json, const struct selection *selection,
			const struct latency_cause *cause)
{
	const struct extra_time *time = &cause->time;

	json_string(json, "text", cause->text);
	json_string(json, "state", state_name(time->state));
	json_string(json, "kind", time->state == STATE_RUNNING ? NULL : wait_kind_name(time->wait_kind));
	json_array(json, "path");
	if (time->is_collection)
		json_string(json, NULL, LABEL_GARBAGE_COLLECTION);
	for (path_id path = time->path; path; path = selection->paths->nodes.items[path].caller)
		json_string(json, NULL, path_function(selection->paths, path)->name);
	json_end_array(json);
	json_unsigned(json, "extra_ns", time->extra_ns);
	target_write_json(json, selection->profile->catalog, time->target);
	if (time->other_thread != NO_THREAD)
		write_thread(json, selection->profile, time->other_thread);
}

static void write_optional_cause(struct json *json, const char *key, const struct selection *selection,
				 const struct latency_cause *cause)
{
	if (!cause->text) {
		json_string(json, key, NULL);
		return;
	}
	json_object(json, key);
	write_cause(json, selection, cause);
	json_end_object(json);
}

static void write_tier(struct json *json, const struct selection *selection, const struct slow_tier *tier)
{
	json_unsigned(json, "slow_count", tier->count);
	json_unsigned(json, "slow_least_ns", tier->least_ns);
	json_unsigned(json, "slow_mean_ns", tier->mean_ns);
	json_bool(json, "shares_thread", tier->shares_thread);
	json_for_each (cause, &tier->causes, json, "causes") {
		write_cause(json, selection, &cause->own);
		write_optional_cause(json, "behind", selection, &cause->behind);
	}
}

static void write_slowest(struct json *json, const struct selection *selection,
			  const struct slowest_request *slowest)
{
	const struct profile *profile = selection->profile;

	write_thread(json, profile, slowest->request->thread);
	json_unsigned(json, "start_ns", saturating_sub(slowest->request->start_ns, profile->info.start_ns));
	json_unsigned(json, "duration_ns", slowest->request->duration_ns);
	json_unsigned(json, "running_ns", slowest->state_ns[STATE_RUNNING]);
	json_unsigned(json, "runnable_ns", slowest->state_ns[STATE_RUNNABLE]);
	json_unsigned(json, "blocked_ns", slowest->state_ns[STATE_BLOCKED]);
	write_optional_cause(json, "cause", selection, &slowest->cause);
}

static void write_group(struct json *json, const struct selection *selection,
			const struct group_latency *latency)
{
	const struct request_group *group = latency->group;

	json_string(json, "name", catalog_text(selection->profile->catalog, group->name));
	json_unsigned(json, "count", group->durations.count);
	json_unsigned(json, "p50_ns", group->p50_ns);
	json_unsigned(json, "p90_ns", group->p90_ns);
	json_unsigned(json, "p99_ns", group->p99_ns);
	json_unsigned(json, "max_ns", group->durations.most);
	json_unsigned(json, "typical_ns", latency->typical_ns);
	json_unsigned(json, "unfinished", group->unfinished.count);
	json_bool(json, "pipelined", group->is_pipelined);
	write_tier(json, selection, &latency->tiers[0]);
	json_object(json, "next");
	write_tier(json, selection, &latency->tiers[1]);
	json_end_object(json);
	json_for_each (bin, &latency->bins, json, "histogram") {
		json_unsigned(json, "from_ns", bin->from_ns);
		json_unsigned(json, "to_ns", bin->to_ns);
		json_unsigned(json, "count", bin->count);
	}
	json_for_each (slowest, &latency->slowest, json, "slowest")
		write_slowest(json, selection, slowest);
}

void latency_write_json(FILE *out, const struct selection *selection, const struct latency *latency)
{
	const struct profile *profile = selection->profile;
	struct json json = {.out = out};

	json_object(&json, NULL);
	json_for_each (explained, &latency->explained, &json, "groups")
		write_group(&json, selection, explained);
	json_unsigned(&json, "lost_records", profile->info.lost_records);
	json_array(&json, "notes");
	vector_for_each (note, &profile->info.notes)
		json_string(&json, NULL, catalog_text(profile->catalog, *note));
	json_end_array(&json);
	json_end_object(&json);
}
