// A profile's waits, gathered by the place in the code where they happened. The idle rule judges these.
#pragma once

#include "analysis/selection/interval_index.h"
#include "analysis/waits/call_site.h"
#include "analysis/waits/wait_kinds.h"

// Chains of wakers are followed this far. So many rivals in a row are a queue: no pipeline has so many
// stages.
enum { CHAIN_MAX = 64 };

// What the idle rule has made of a site so far.
enum site_standing {
	SITE_UNDECIDED, // Shown as a wait, unless later evidence decides.
	SITE_HELD_UP,
	SITE_IDLE,      // Surely: by the user's word, or as a runtime's own thread is.
	SITE_SERVING,   // Surely idle, and waiting for a client.
	SITE_FED,       // Seems to wait for the next job or event.
	SITE_ON_TIMER,  // Seems to wait for its next turn, as a heartbeat does.
	SITE_DELEGATED, // Waits for a recorded child or thread to end, whose own time tells why.
};

// The waits with one user stack, kind and socket role.
struct wait_site {
	path_id path; // Of one of them, without the kernel's part unless that is all.
	path_id call_site;
	enum wait_kind kind;
	enum socket_role role;
	family_set families; // Of the system call, and of the frames under the call site.
	bool in_background;  // Its processes are ones that the first thread does not wait for.

	VECTOR(uint32_t) waits;   // Indexes into the intervals, ascending: by thread, then by start.
	VECTOR(uint32_t) threads; // Ascending.
	uint64_t weight, count, first_ns, last_ns;
	uint64_t weight_by_waker[WAKER_KIND_COUNT], unfinished_weight;

	enum site_standing standing;
	bool is_overruled;     // By --idle or --not-idle.
	bool only_seemed_idle; // It is shown as held up because the report would have nothing else to show.
	bool is_mutex, is_contended;
	bool is_minor; // So light, among very many sites, that it is judged only by what it waits on.
};

struct wait_sites {
	const struct profile *profile;
	struct paths *paths;
	struct interval_index *interval_index;
	VECTOR(struct wait_site) all;
	uint32_t *of_interval; // Indexes into `all` plus one; 0 for an interval that is no wait.
	// Each thread's sites, heaviest first: thread t's from first_of_thread[t] to first_of_thread[t + 1].
	VECTOR(uint32_t) of_threads;
	size_t *first_of_thread;
};

struct wait_sites *wait_sites_new(const struct profile *profile, struct paths *paths,
				  struct wait_kinds *wait_kinds);
void wait_sites_free(struct wait_sites *sites);
DEFINE_AUTO(wait_sites)

// NULL for NULL, and for an interval that is no wait.
struct wait_site *wait_site_of(const struct wait_sites *sites, const struct interval *interval);
// The wait with a stack of its own that the thread was in at that time, or NULL.
const struct interval *wait_at(const struct wait_sites *sites, uint32_t thread, uint64_t time_ns);
// The thread's last wait at the site that began before that time, or NULL.
const struct interval *wait_site_last_before(const struct wait_sites *sites, const struct wait_site *site,
					     uint32_t thread, uint64_t time_ns);
bool wait_site_has_thread(const struct wait_site *site, uint32_t thread);

static inline bool wait_site_is_idle(const struct wait_site *site)
{
	return site->standing > SITE_HELD_UP;
}

// Moments spread evenly over a site's waiting time. With 64, a share is known to within about 6 points.
enum { SITE_MOMENTS = 64 };
struct moment {
	const struct interval *wait;
	uint64_t time_ns;
};
void wait_site_moments(const struct wait_sites *sites, const struct wait_site *site,
		       struct moment moments[SITE_MOMENTS]);

// The other sites at which the site's threads wait. Of very many, the heaviest. None for a minor site.
typedef VECTOR(struct wait_site *) site_list;
site_list wait_site_neighbours(const struct wait_sites *sites, const struct wait_site *site);

// The same for both futex words of a condition variable, which glibc keeps side by side and uses in turn.
uint64_t condition_identity(const struct catalog *catalog, frame_id lock);
