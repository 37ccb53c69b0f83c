// A profile held in memory.
#include "model/profile.h"

struct profile *profile_new(void)
{
	struct profile *profile = NEW(struct profile);

	profile->catalog = catalog_new();
	return profile;
}

void profile_info_free(struct profile_info *info)
{
	vector_free(&info->counters);
	vector_free(&info->notes);
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	catalog_free(profile->catalog);
	profile_info_free(&profile->info);
	vector_free(&profile->threads);
	vector_free(&profile->intervals);
	vector_free(&profile->syscalls);
	vector_free(&profile->requests);
	free(profile);
}

bool profile_is_perf_data(const struct profile *profile)
{
	return profile->info.abilities & ABILITY_PERF_SAMPLES;
}

bool profile_times_requests(const struct profile *profile)
{
	return (profile->info.abilities & ABILITY_REQUESTS) || profile->requests.count;
}

void profile_note(struct catalog *catalog, struct profile_info *info, const char *text)
{
	string_id note = catalog_string(catalog, text);

	vector_for_each (known, &info->notes)
		if (*known == note)
			return;
	vector_push(&info->notes, note);
}

static void keep_thread(void *context, uint32_t index, const struct thread *thread)
{
	struct profile *profile = context;

	if (index >= profile->threads.count)
		vector_resize(&profile->threads, (size_t)index + 1);
	profile->threads.items[index] = *thread;
}

static void keep_interval(void *context, const struct interval *interval)
{
	vector_push(&((struct profile *)context)->intervals, *interval);
}

static void keep_syscall(void *context, const struct slow_syscall *call)
{
	vector_push(&((struct profile *)context)->syscalls, *call);
}

static void keep_request(void *context, const struct request *request)
{
	vector_push(&((struct profile *)context)->requests, *request);
}

struct profile_sink profile_sink(struct profile *profile)
{
	return (struct profile_sink){keep_thread, keep_interval, keep_syscall, keep_request, profile};
}
