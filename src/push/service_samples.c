// Sums slices by service, labels and stack.
#include "push/service_samples.h"

#include "analysis/waits/idle.h"
#include "base/number.h"
#include "export/slice_categories.h"

enum { OTHER_SERVICE = SERVICES_MAX };

static const uint64_t NAME_KEPT_NS = 3600 * NS_PER_S;

size_t service_sample_labels(const struct service_sample *sample, struct label labels[SAMPLE_LABELS_MAX])
{
	enum thread_state state = category_state(sample->category);

	labels[0] = (struct label){"state", state_name(state)};
	labels[1] = (struct label){"idle", sample->is_idle ? "true" : "false"};
	labels[2] = (struct label){"wait", category_name(sample->category)};
	return SAMPLE_LABELS_MAX - (state != STATE_BLOCKED);
}

void service_names_free(struct service_names *names)
{
	for (size_t i = 0; i < SERVICES_MAX; i++)
		free(TAKE(names->slots[i].name));
}

const char *service_names_get(const struct service_names *names, uint32_t service)
{
	return service == OTHER_SERVICE ? "other" : names->slots[service].name;
}

static uint32_t admit(struct service_names *names, const char *name, uint64_t now_ns)
{
	uint32_t unused = OTHER_SERVICE;

	if (strcmp(name, service_names_get(names, OTHER_SERVICE)) == 0)
		return OTHER_SERVICE;
	for (uint32_t i = SERVICES_MAX; i-- > 0;) {
		if (names->slots[i].name && strcmp(names->slots[i].name, name) == 0) {
			names->slots[i].used_ns = now_ns;
			return i;
		}
		if (!names->slots[i].name || names->slots[i].used_ns + NAME_KEPT_NS < now_ns)
			unused = i;
	}
	if (unused != OTHER_SERVICE) {
		free(TAKE_AS(names->slots[unused].name, copy_string(name)));
		names->slots[unused].used_ns = now_ns;
	}
	return unused;
}

// One for each thread; the caller frees them. The services that ran most get their names first.
static uint32_t *find_services(const struct selection *selection, struct service_names *names,
			       const char *only_service)
{
	AUTO(process_sets) struct process_sets sets = process_sets_find(selection->profile, BY_SERVICE);
	AUTO(vector) set_totals totals = set_totals_find(&sets, selection);
	AUTO_FREE uint32_t *of_set = allocate(sets.names.values.count + 1, sizeof(*of_set));
	uint32_t *of_thread = allocate(sets.of_thread.count + 1, sizeof(*of_thread));

	vector_for_each (set, &totals)
		of_set[set->index] = admit(names, only_service ?: set->name, selection->to_ns);
	for (size_t i = 0; i < sets.of_thread.count; i++)
		of_thread[i] = of_set[sets.of_thread.items[i]];
	return of_thread;
}

// Keeps the innermost frames, under `[truncated]`, as --user-depth does.
static stack_id limit_depth(struct catalog *catalog, stack_id leaf)
{
	frame_id frames[STACK_FRAMES_MAX];
	stack_id stack = leaf;

	for (size_t depth = 0; stack && depth < STACK_FRAMES_MAX; stack = catalog->stacks.items[stack].caller)
		frames[depth++] = catalog->stacks.items[stack].frame;
	if (!stack)
		return leaf;
	stack = catalog_stack_base(catalog, WALK_DEPTH_LIMIT);
	for (size_t depth = STACK_FRAMES_MAX - 1; depth-- > 0;)
		stack = catalog_stack(catalog, stack, frames[depth]);
	return stack;
}

static int compare_samples(const void *left, const void *right)
{
	const struct service_sample *a = left, *b = right;

	return COMPARE(a->service, b->service) ?: COMPARE(a->category, b->category) ?: COMPARE(a->is_idle, b->is_idle) ?: COMPARE(a->stack, b->stack);
}

static void join_equal(service_samples *samples)
{
	size_t kept = 0;

	vector_sort(samples, compare_samples);
	vector_for_each (sample, samples) {
		if (kept && compare_samples(&samples->items[kept - 1], sample) == 0)
			samples->items[kept - 1].weight_ns += sample->weight_ns;
		else
			samples->items[kept++] = *sample;
	}
	samples->count = kept;
}

service_samples service_samples_find(const struct selection *selection, struct service_names *names,
				     const char *only_service)
{
	AUTO_FREE uint32_t *services = find_services(selection, names, only_service);
	AUTO_FREE uint8_t *judgements = judge_slices(selection);
	service_samples samples = {0};

	for (size_t i = 0; i < selection->picks.count; i++) {
		struct slice slice = selection_slice(selection, i);

		vector_push(&samples,
			    (struct service_sample){services[slice.thread], slice.stack, category_of(&slice),
						    judgements[i] == JUDGED_IDLE, slice.weight});
	}
	join_equal(&samples);
	vector_for_each (sample, &samples)
		sample->stack = limit_depth(selection->profile->catalog, sample->stack);
	join_equal(&samples);
	return samples;
}
