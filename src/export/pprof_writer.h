// Writes pprof's profile.proto, a sample at a time.
#pragma once

#include "analysis/selection/selection.h"
#include "base/bytes.h"

struct label {
	const char *key, *value;
};

// The selection gives the profile its types, duration and frames. A `start_unix_ns` of 0 is left out.
struct pprof *pprof_new(const struct selection *selection, uint64_t start_unix_ns);
void pprof_free(struct pprof *pprof);
DEFINE_AUTO(pprof)

void pprof_add_comment(struct pprof *pprof, const char *text);
// For the samples that follow.
void pprof_set_labels(struct pprof *pprof, const struct label *labels, size_t count);
void pprof_add_sample(struct pprof *pprof, stack_id stack, enum thread_state state, uint64_t weight);
// The whole message, not yet compressed. It lasts as long as the writer.
const byte_vector *pprof_finish(struct pprof *pprof);
