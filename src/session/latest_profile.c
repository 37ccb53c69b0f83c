// A window of segments on the worker's thread, and a mailbox for one profile.
#include "session/latest_profile.h"

#include <stdatomic.h>
#include <sys/eventfd.h>

#include "base/number.h"
#include "session/segment_window.h"

struct latest_profile {
	uint64_t last_ns;
	struct segment_window window;
	struct profile *_Atomic joined;
	int event_fd;
};

struct latest_profile *latest_profile_new(uint64_t last_ns, struct error *err)
{
	int fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);

	if (fd < 0) {
		error_set_errno(err, "preparing the live view");
		return NULL;
	}
	struct latest_profile *latest = NEW(struct latest_profile);

	latest->last_ns = last_ns;
	latest->event_fd = fd;
	return latest;
}

void latest_profile_free(struct latest_profile *latest)
{
	if (!latest)
		return;
	segment_window_free(&latest->window);
	profile_free(latest->joined);
	close(latest->event_fd);
	free(latest);
}

static void take_segment(void *context, struct profile *segment)
{
	struct latest_profile *latest = context;
	// Cuts come a little early or late, and the number of segments should not flicker with that.
	uint64_t from_ns = saturating_sub(
		segment->info.end_ns + segment_length_for_window(latest->last_ns) / 2, latest->last_ns);

	segment_window_add(&latest->window, segment);
	segment_window_drop_before(&latest->window, from_ns);
	profile_free(atomic_exchange(&latest->joined, segment_window_join(&latest->window, 0)));
	eventfd_write(latest->event_fd, 1);
}

static struct segment_output begin(void *context, struct profile *profile)
{
	return (struct segment_output){
		.sink = profile_sink(profile), .finish = take_segment, .context = context};
}

struct segment_consumer latest_profile_consumer(struct latest_profile *latest)
{
	return (struct segment_consumer){begin, latest};
}

int latest_profile_fd(const struct latest_profile *latest)
{
	return latest->event_fd;
}

struct profile *latest_profile_take(struct latest_profile *latest)
{
	eventfd_t count;

	eventfd_read(latest->event_fd, &count);
	return atomic_exchange(&latest->joined, NULL);
}
