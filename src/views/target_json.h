// What waits were for, as JSON.
#pragma once

#include "analysis/waits/target_totals.h"
#include "base/json.h"

// The member "target", which is null for ID 0.
void target_write_json(struct json *json, const struct catalog *catalog, target_id target);
// An array of up to `limit` totals.
void target_list_write_json(struct json *json, const char *key, const struct catalog *catalog,
			    const target_total_list *list, size_t limit);
// The members "targets" and "cpu_queue", with up to `limit` entries each.
void target_totals_write_json(struct json *json, const struct catalog *catalog,
			      const struct target_totals *totals, size_t limit);
