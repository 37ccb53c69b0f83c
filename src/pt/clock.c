// Turns the trace's timing packets into the times that events carry.
#include "pt/clock.h"

#include "base/number.h"

enum { TMA_CTC_BITS = 16, MTC_BITS = 8 };

void tsc_scale_set_near(struct tsc_scale *tsc, uint64_t time_ns)
{
	tsc->near_tsc = scale(time_ns - tsc->zero_ns, UINT64_C(1) << tsc->shift, tsc->multiplier);
}

void trace_clock_take_tsc(struct trace_clock *clock, const struct trace_timing *timing, uint64_t low_bytes)
{
	int64_t distance = (int64_t)((low_bytes - timing->tsc.near_tsc) << 8) >> 8;

	*clock = (struct trace_clock){.tsc = timing->tsc.near_tsc + distance};
}

void trace_clock_take_tma(struct trace_clock *clock, const struct trace_timing *timing, uint16_t ctc,
			  uint16_t fast_counter)
{
	const struct mtc_scale *mtc = &timing->mtc;
	uint64_t ticks_into_period = ctc & ((1U << mtc->shift) - 1);

	if (!clock->tsc || !mtc->ctc_ticks)
		return;
	clock->aligned_tsc =
		clock->tsc - fast_counter - scale(ticks_into_period, mtc->tsc_ticks, mtc->ctc_ticks);
	clock->ctc_since = 0;
	clock->mtc = ctc >> mtc->shift;
	clock->mtc_mask = (1U << MIN(MTC_BITS, TMA_CTC_BITS - mtc->shift)) - 1;
}

bool trace_clock_take_mtc(struct trace_clock *clock, const struct trace_timing *timing, uint8_t mtc)
{
	if (!clock->mtc_mask)
		return false;
	clock->ctc_since += (uint64_t)((mtc - clock->mtc) & clock->mtc_mask) << timing->mtc.shift;
	clock->mtc = mtc;
	clock->mtc_mask = UINT8_MAX;

	uint64_t tsc =
		clock->aligned_tsc + scale(clock->ctc_since, timing->mtc.tsc_ticks, timing->mtc.ctc_ticks);

	if (tsc <= clock->tsc)
		return false;
	clock->tsc = tsc;
	return true;
}

uint64_t trace_clock_ns(const struct trace_clock *clock, const struct trace_timing *timing)
{
	const struct tsc_scale *tsc = &timing->tsc;

	return tsc->zero_ns + (uint64_t)((unsigned __int128)clock->tsc * tsc->multiplier >> tsc->shift);
}
