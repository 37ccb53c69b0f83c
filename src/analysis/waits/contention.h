// Tells threads that compete for something from threads that are handed work, by who ends their waits.
#pragma once

#include "analysis/waits/wait_sites.h"

// Whether most of the site's waits were ended by rivals: threads that need the same thing, and that were
// using it meanwhile. Sites that wait for clients or events must have their standing already.
bool site_is_contended(const struct wait_sites *sites, const struct wait_site *site);

// For recordings without wakers: whether at times all of the site's threads wait there. Of threads that
// compete for something, one always has it.
bool site_is_sometimes_full(const struct wait_sites *sites, const struct wait_site *site);

// Whether the mutex only decides whose turn it is to wait for work, as in a leader-followers pool.
bool site_is_queue_for_idle_wait(const struct wait_sites *sites, const struct wait_site *site);

// The wait at the end of the chain of wakers at that moment, or NULL if the chain leads to a running thread.
const struct interval *wait_behind(const struct wait_sites *sites, struct moment moment);
