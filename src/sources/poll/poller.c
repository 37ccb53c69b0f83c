// What every part of the poll back end needs: notes, jitter and noticing stalls.
#include "sources/poll/poller.h"

#include "base/number.h"

#define STALL_NS (300 * NS_PER_MS) // Half as long again as the longest pause between two rounds.

void poller_note(struct poller *poller, const char *text)
{
	event_emit_note(poller->sink, poller->round_ns, text);
}

// Marsaglia's xorshift64.
static uint64_t next_random(struct poller *poller)
{
	poller->random ^= poller->random << 13;
	poller->random ^= poller->random >> 7;
	return poller->random ^= poller->random << 17;
}

uint64_t poller_jitter(struct poller *poller, uint64_t ns)
{
	return ns - ns / 4 + next_random(poller) % (ns / 2 + 1);
}

void poller_notice_stall(struct poller *poller, uint64_t now_ns)
{
	if (saturating_sub(now_ns, TAKE_AS(poller->polled_ns, now_ns)) < STALL_NS)
		return;
	poller->stall_end_ns = now_ns;
	event_emit_passing_note(
		poller->sink, poller->round_ns,
		"dwell was suspended or had no CPU for a while, so poll missed the threads that lived "
		"only then, and time that it could not place is lost");
}
