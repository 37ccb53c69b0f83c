// Weighted reservoir sampling, with a reservoir of one for each thread and state.
#include "store/sample_thinning.h"

#include "base/number.h"

static bool is_sample(const struct interval *interval)
{
	return interval->counter == WALL_TIME && !(interval->flags & ~INTERVAL_SPLIT) &&
	       interval->state != STATE_LOST;
}

// The result ends when the chosen sample was taken, as blame goes by that moment.
static void combine(struct sample_thinning *thinning, const struct thread *thread, struct interval *kept,
		    const struct interval *next)
{
	uint64_t weight = kept->weight + next->weight, start_ns = MIN(kept->start_ns, next->start_ns);
	uint32_t count = kept->count + next->count;

	if (erand48(thinning->seed) * (double)weight < (double)next->weight)
		*kept = *next;
	kept->start_ns = MIN(start_ns, MAX(thread->start_ns, saturating_sub(kept->end_ns, weight)));
	kept->weight = weight;
	kept->count = count;
}

void sample_thinning_add(struct sample_thinning *thinning, struct profile *profile,
			 const struct interval *interval)
{
	uint64_t wanted_ns = profile->info.thinned_to_ns,
		 key = (uint64_t)interval->thread << 8 | interval->state;

	if (is_sample(interval) && interval->weight < wanted_ns) {
		uint64_t number = id_map_get(&thinning->open_samples, key);
		struct interval *open = number ? &profile->intervals.items[number - 1] : NULL;

		if (open && open->weight < wanted_ns && open->name == interval->name) {
			combine(thinning, &profile->threads.items[interval->thread], open, interval);
			return;
		}
		id_map_set(&thinning->open_samples, key, profile->intervals.count + 1);
	}
	thinning->samples += is_sample(interval);
	vector_push(&profile->intervals, *interval);
}

bool sample_thinning_make_room(struct sample_thinning *thinning, struct profile *profile)
{
	struct profile_info *info = &profile->info;

	if (!thinning->samples_max || thinning->samples <= thinning->samples_max)
		return false;
	// A little under twice, as two samples that jitter around one period should be enough.
	info->thinned_to_ns =
		info->thinned_to_ns ? 2 * info->thinned_to_ns : (info->period_ns ?: NS_PER_MS) / 10 * 19;
	thinning->samples = 0;
	id_map_free(&thinning->open_samples);
	for (size_t i = 0, count = TAKE_AS(profile->intervals.count, 0); i < count; i++) {
		struct interval interval = profile->intervals.items[i];

		sample_thinning_add(thinning, profile, &interval);
	}
	// Heavy samples and brief threads may not thin out. They must not cause a pass for each new sample.
	thinning->samples_max = MAX(thinning->samples_max, thinning->samples + thinning->samples / 4);
	return true;
}

void sample_thinning_free(struct sample_thinning *thinning)
{
	id_map_free(&thinning->open_samples);
}
