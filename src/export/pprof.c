// pprof's gzipped profile.proto, with each thread's samples under its labels.
#include "base/number.h"
#include "export/export.h"
#include "export/gzip.h"
#include "export/pprof_writer.h"
#include "export/slice_categories.h"

// What a thread's slices must share to become one sample, and their weight.
struct sample {
	string_id name;
	stack_id stack;
	uint32_t category;
	uint64_t weight;
};

static int compare_labels(const struct sample *a, const struct sample *b)
{
	return COMPARE(a->name, b->name) ?: COMPARE(a->category, b->category);
}

static int compare_samples(const void *left, const void *right)
{
	const struct sample *a = left, *b = right;

	return compare_labels(a, b) ?: COMPARE(a->stack, b->stack);
}

// IDs are text, since pprof would show a numeric label as a quantity with a unit.
static void set_labels(struct pprof *pprof, const struct profile *profile, uint32_t thread,
		       const struct sample *sample)
{
	enum thread_state state = category_state(sample->category);
	char pid[16], tid[16];
	const struct label labels[] = {{"thread", catalog_text(profile->catalog, sample->name)},
				       {"pid", pid},
				       {"tid", tid},
				       {"state", state_name(state)},
				       {"wait", category_name(sample->category)}};

	snprintf(pid, sizeof(pid), "%d", profile->threads.items[thread].pid);
	snprintf(tid, sizeof(tid), "%d", profile->threads.items[thread].tid);
	pprof_set_labels(pprof, labels, COUNT_OF(labels) - (state != STATE_BLOCKED));
}

// Sorting brings equal samples together, and after them those that have the same labels.
static void add_thread(struct pprof *pprof, const struct selection *selection, uint32_t thread)
{
	AUTO(vector) VECTOR(struct sample) samples = {0};
	const struct sample *labelled = NULL;

	for (size_t i = selection->first_slice[thread]; i < selection->first_slice[thread + 1]; i++) {
		struct slice slice = selection_slice(selection, i);

		vector_push(&samples,
			    (struct sample){slice.name, slice.stack, category_of(&slice), slice.weight});
	}
	vector_sort(&samples, compare_samples);
	vector_for_each (sample, &samples) {
		if (sample + 1 < samples.items + samples.count && compare_samples(sample, sample + 1) == 0) {
			sample[1].weight += sample->weight;
			continue;
		}
		if (!labelled || compare_labels(labelled, sample) != 0)
			set_labels(pprof, selection->profile, thread, labelled = sample);
		pprof_add_sample(pprof, sample->stack, category_state(sample->category), sample->weight);
	}
}

bool export_pprof(FILE *out, const struct selection *selection, struct error *err)
{
	const struct profile *profile = selection->profile;
	const struct profile_info *info = &profile->info;
	AUTO(pprof) struct pprof *pprof = pprof_new(
		selection,
		info->start_unix_ns ? info->start_unix_ns + selection->from_ns - info->start_ns : 0);
	AUTO(vector) byte_vector packed = {0};

	if (info->command)
		pprof_add_comment(pprof, catalog_text(profile->catalog, info->command));
	vector_for_each (note, &info->notes)
		pprof_add_comment(pprof, catalog_text(profile->catalog, *note));
	for (uint32_t thread = 0; thread < profile->threads.count; thread++)
		add_thread(pprof, selection, thread);

	const byte_vector *message = pprof_finish(pprof);
	if (!gzip_compress(message->items, message->count, &packed, err))
		return false;
	fwrite(packed.items, 1, packed.count, out);
	return true;
}
