// The selections that a page holds. It runs no analysis, so each that a reader may ask for is made here.
#pragma once

#include "analysis/summary/overview.h"
#include "export/html_slices.h"

enum { NO_BIN = -1 };

// One view of one event.
struct dataset {
	enum view view;
	const char *event;
	uint16_t counter;
	bool in_ns;
	bool in_requests;
	bool has_other_paths; // It holds the critical paths of threads other than the first.
	int bin;              // Only the requests in this bin and the slower ones count; or NO_BIN.
	struct slice_table table;
};

struct latency_bar {
	uint64_t from_ns, to_ns;
	bool has_requests;
};

// A zeroed one is empty.
struct datasets {
	VECTOR(struct dataset) all; // The first is the one that the page opens with.
	VECTOR(struct latency_bar) bins;
	request_list requests; // Those that the filters allow.
	bool *idle_threads;    // NULL without wall time.
	// For each of the overview's slow calls, how many bins, from the fastest, leave it in when chosen.
	uint32_t *call_bins;
	struct awaited_table awaited;
};

// Adds their tables to the page. `overview` is of the selection that it opens with.
bool datasets_write(struct datasets *datasets, struct html_writer *writer, const struct overview *overview,
		    struct error *err);
void datasets_describe(const struct datasets *datasets, struct json *json);
void datasets_free(struct datasets *datasets);
DEFINE_AUTO_VALUE(datasets)
