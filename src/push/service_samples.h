// A profile's time as the samples that are pushed: for each service, a sum for each stack and set of labels.
#pragma once

#include "analysis/summary/services.h"
#include "export/pprof_writer.h"

enum {
	SERVICES_MAX = 100,
	STACK_FRAMES_MAX = 1000, // Pyroscope's default. It would drop the innermost frames of a deeper stack.
	SAMPLE_LABELS_MAX = 3,
};

struct service_sample {
	uint32_t service; // An index into the names.
	stack_id stack;
	uint32_t category; // As in export/slice_categories.h.
	uint32_t is_idle;
	uint64_t weight_ns;
};

// Gives the labels for its state, kind of wait and idleness, and returns how many those are.
size_t service_sample_labels(const struct service_sample *sample, struct label labels[SAMPLE_LABELS_MAX]);

// A server keeps a series for each value of a label. So only SERVICES_MAX names are in use within an hour,
// and any more services are pushed as "other". A zeroed one is empty.
struct service_names {
	struct {
		char *name;
		uint64_t used_ns;
	} slots[SERVICES_MAX];
};

void service_names_free(struct service_names *names);
const char *service_names_get(const struct service_names *names, uint32_t service);

typedef VECTOR(struct service_sample) service_samples;

// In order of service, and then of labels. With `only_service`, all time goes to that one. It adds the cut
// forms of very deep stacks to the catalog.
service_samples service_samples_find(const struct selection *selection, struct service_names *names,
				     const char *only_service);
