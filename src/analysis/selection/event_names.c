// Matches perf's event names. On a hybrid processor, perf records `cycles` as one event for each kind of
// core, such as `cpu_atom/cycles/` and `cpu_core/cycles/`, and either alone leaves out much of the run.
#include "analysis/selection/event_names.h"

#include "base/number.h"
#include "base/text.h"

// How the kernel's names for cores' PMUs begin, on Intel, Arm and Apple processors.
static const char *const CORE_PMUS[] = {"cpu/", "cpu_", "armv", "apple_"};

static const char *counter_name(const struct profile *profile, size_t index)
{
	return catalog_text(profile->catalog, profile->info.counters.items[index].name);
}

bool event_name_is(const char *name, const char *wanted)
{
	size_t size = strlen(wanted);

	return strncasecmp(name, wanted, size) == 0 && strchr(":/,", name[size]);
}

// `cycles:u` for `cpu_core/cycles/u`. NULL for a name without a core's PMU.
static char *without_core_pmu(const char *name)
{
	const char *first = strchr(name, '/'), *last = strrchr(name, '/');

	for (size_t i = 0; i < COUNT_OF(CORE_PMUS) && first != last; i++)
		if (starts_with(name, CORE_PMUS[i]))
			return format_string("%.*s%s%s", (int)(last - first - 1), first + 1,
					     last[1] ? ":" : "", last + 1);
	return NULL;
}

// From the best match to the worst.
enum match { MATCH_WHOLE, MATCH_WITHOUT_PMU, MATCH_WITHOUT_MODIFIERS, MATCH_NONE };

static enum match match_counter(const struct profile *profile, size_t index, const char *wanted)
{
	const char *name = counter_name(profile, index);

	if (!wanted)
		return profile->info.counters.items[index].samples ? MATCH_WITHOUT_PMU
								   : MATCH_WITHOUT_MODIFIERS;
	if (strcmp(name, wanted) == 0)
		return MATCH_WHOLE;

	AUTO_FREE char *plain = without_core_pmu(name);

	if (plain && strcmp(plain, wanted) == 0)
		return MATCH_WITHOUT_PMU;
	return event_name_is(name, wanted) || (plain && event_name_is(plain, wanted))
		       ? MATCH_WITHOUT_MODIFIERS
		       : MATCH_NONE;
}

static bool fail_for_event(const struct profile *profile, const char *event, struct error *err)
{
	AUTO_FREE char *names = copy_string(profile->info.has_wall_time ? WALL_TIME_NAME : "");

	for (size_t i = 0; i < profile->info.counters.count && strlen(names) < sizeof(err->message); i++)
		append_format(&names, "%s%s", *names ? ", " : "", counter_name(profile, i));
	return fail(err, "the recording has no event '%s'; it has %s", event, *names ? names : "none");
}

static bool has_name(const struct profile *profile, const struct named_event *event, const char *name)
{
	for (size_t i = 0; i < event->count; i++)
		if (strcmp(counter_name(profile, event->counters[i]), name) == 0)
			return true;
	return false;
}

// Naming a PMU, as in `cpu_core/cycles`, asks for that kind of core alone.
static void add_other_cores(const struct profile *profile, const char *wanted, struct named_event *event)
{
	AUTO_FREE char *plain = without_core_pmu(event->name);

	if (!plain || (wanted && event_name_is(event->name, wanted)))
		return;
	for (size_t i = 0; i < profile->info.counters.count && event->count < CORE_KINDS_MAX; i++) {
		AUTO_FREE char *other = without_core_pmu(counter_name(profile, i));

		if (other && strcmp(other, plain) == 0 && !has_name(profile, event, counter_name(profile, i)))
			event->counters[event->count++] = (uint16_t)i;
	}
	if (event->count > 1)
		event->name = catalog_text(profile->catalog, catalog_string(profile->catalog, plain));
}

bool event_find(const struct profile *profile, const char *name, struct named_event *event, struct error *err)
{
	enum match best = MATCH_NONE;

	for (size_t i = 0; i < profile->info.counters.count; i++) {
		enum match match = match_counter(profile, i, name);

		if (match < best) {
			best = match;
			*event = (struct named_event){counter_name(profile, i), {(uint16_t)i}, 1};
		}
	}
	if (best == MATCH_NONE)
		return fail_for_event(profile, name, err);
	add_other_cores(profile, name, event);
	return true;
}
