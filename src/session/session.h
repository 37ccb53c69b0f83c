// Runs a source into a profile sink: unwinds its stacks, divides its time, and joins deferred stacks.
#pragma once

#include "session/held_binaries.h"
#include "sources/source.h"

enum {
	// However large the file, as each path takes memory to the end. See also session/input_limits.h.
	FILE_CALL_PATHS_MAX = 1 << 24
};

struct session_options {
	struct stack_options stacks;
	struct read_options read;
	bool live;         // The processes run on this machine now, so their files and kernel can be read.
	bool sums_suffice; // For session_read(): counters' samples may be added up, losing their times.
	uint64_t wait_threshold_ns;
	struct progress progress;
};

// `source`, `catalog` and `info` must outlive the session, which keeps `info` up to date.
struct session *session_new(const struct session_options *options, struct source *source,
			    struct catalog *catalog, struct profile_info *info, struct profile_sink sink);
void session_free(struct session *session);
DEFINE_AUTO(session)

bool session_start(struct session *session, struct error *err);
// Hands the sink what the timeline holds back, with waits that are still open up to now.
void session_checkpoint(struct session *session);
// Gives the sink the rest of a segment that ends now. session_hand_over() must come next.
bool session_cut(struct session *session, struct error *err);
// Moves the catalog's contents and the info into the segment, with the binaries that will name its frames.
// The session carries on in `next`, with other IDs. After session_finish(), `next` is NULL.
void session_hand_over(struct session *session, struct profile_segment *segment,
		       const struct profile_sink *next);

struct losses {
	uint64_t records, time_ns;
};

// Over all the segments that have ended.
struct losses session_earlier_losses(const struct session *session);
// Once the source has finished: closes every thread's time.
void session_finish(struct session *session);

// Names one stack's frames now, for output while recording.
void session_name_stack(struct session *session, stack_id stack);
// After session_finish(), for a session that is not handed over.
void session_name_all(struct session *session);
// For naming and releasing binaries before their segment ends.
struct held_binaries session_binaries(struct session *session);

// Runs a source that ends by itself, from start to finish.
bool session_run(const struct session_options *options, struct source *source, struct catalog *catalog,
		 struct profile_info *info, struct profile_sink sink, struct error *err);
// Does that into a finished profile.
struct profile *session_read(const struct session_options *options, struct source *source, struct error *err);
