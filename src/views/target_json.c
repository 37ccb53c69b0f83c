// Writes targets and their totals. dwell-report(1) lists the members.
#include "views/target_json.h"

#include "base/number.h"

static void write_members(struct json *json, const struct catalog *catalog, const struct wait_target *target)
{
	bool is_queue = is_for_cpu(target->kind);

	json_string(json, is_queue ? "cause" : "kind", target_kind_name(target->kind));
	json_string(json, is_queue ? "by" : "name", catalog_text(catalog, target->name));
	if (target->kind == FOR_SOCKET)
		json_string(json, "role", socket_role_name(target->role));
	if (target->kind == FOR_FILE_LOCK)
		json_string(json, "holder", target->holder ? catalog_text(catalog, target->holder) : NULL);
	if (target->pid)
		json_signed(json, "pid", target->pid);
}

void target_write_json(struct json *json, const struct catalog *catalog, target_id target)
{
	if (!target) {
		json_string(json, "target", NULL);
		return;
	}
	json_object(json, "target");
	write_members(json, catalog, &catalog->targets.items[target]);
	json_end_object(json);
}

void target_list_write_json(struct json *json, const char *key, const struct catalog *catalog,
			    const target_total_list *list, size_t limit)
{
	json_array(json, key);
	for (size_t i = 0; i < MIN(list->count, limit); i++) {
		json_object(json, NULL);
		write_members(json, catalog, &list->items[i].target);
		json_unsigned(json, "weight", list->items[i].weight);
		json_unsigned(json, "count", list->items[i].count);
		json_end_object(json);
	}
	json_end_array(json);
}

void target_totals_write_json(struct json *json, const struct catalog *catalog,
			      const struct target_totals *totals, size_t limit)
{
	target_list_write_json(json, "targets", catalog, &totals->blocked, limit);
	target_list_write_json(json, "cpu_queue", catalog, &totals->cpu_queue, limit);
}
