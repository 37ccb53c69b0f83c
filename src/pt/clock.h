// Turns the trace's timing packets into the times that events carry.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// ns = zero_ns + (tsc * multiplier >> shift), as in struct perf_event_mmap_page.
struct tsc_scale {
	uint64_t zero_ns;
	uint32_t multiplier; // 0 where the trace's times cannot be used.
	uint8_t shift;       // Less than 64.
	uint64_t near_tsc;   // A TSC value within months of the trace, for the top byte that packets lack.
};

// Between timestamp (TSC) packets, mini time counter (MTC) packets count the ticks of a slower clock, the
// common timestamp copy (CTC). A TMA packet aligns the two clocks.
struct mtc_scale {
	uint32_t tsc_ticks, ctc_ticks; // Their ratio; 0 where unknown.
	uint8_t shift; // A packet holds eight bits of the CTC, from this one up. Less than 16.
};

struct trace_timing {
	struct tsc_scale tsc;
	struct mtc_scale mtc;
};

// The current time in one trace. Zeroed, the time is unknown.
struct trace_clock {
	uint64_t tsc;
	uint64_t aligned_tsc, ctc_since; // When the CTC last gave a packet's value, and its ticks since then.
	uint8_t mtc, mtc_mask;           // The mask has the bits of `mtc` that are known; 0 for none.
};

void tsc_scale_set_near(struct tsc_scale *tsc, uint64_t time_ns);

void trace_clock_take_tsc(struct trace_clock *clock, const struct trace_timing *timing, uint64_t low_bytes);
void trace_clock_take_tma(struct trace_clock *clock, const struct trace_timing *timing, uint16_t ctc,
			  uint16_t fast_counter);
// False where the packet does not move the clock.
bool trace_clock_take_mtc(struct trace_clock *clock, const struct trace_timing *timing, uint8_t mtc);
uint64_t trace_clock_ns(const struct trace_clock *clock, const struct trace_timing *timing);
