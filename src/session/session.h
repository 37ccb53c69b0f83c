// Runs a source into a profile sink: unwinds its stacks, divides its time, and joins deferred stacks.
#pragma once

#include "model/profile.h"
#include "sources/source.h"

enum {
	// However large the file, as each path takes memory to the end. See also session/allowance.h.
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
// One round of the source's events.
enum pump_result session_pump(struct session *session, int wake_fd, struct error *err);
// Hands the sink what the timeline holds back, with waits that are still open up to now.
void session_checkpoint(struct session *session);
// Ends the recording in the sink, with all frames named, and carries on in the sink that `between` returns.
// When that runs, `info` describes the part that has ended. The catalog then starts afresh, with other IDs.
bool session_rotate(struct session *session, struct profile_sink (*between)(void *context), void *context,
		    struct error *err);

struct losses {
	uint64_t records, time_ns;
};

// Over all the parts that have ended.
struct losses session_earlier_losses(const struct session *session);
// Stops the source, closes every thread's time, and names all frames.
bool session_finish(struct session *session, struct error *err);

// Names one stack's frames now, for output while recording.
void session_name_stack(struct session *session, stack_id stack);

// Runs a source that ends by itself, from start to finish.
bool session_run(const struct session_options *options, struct source *source, struct catalog *catalog,
		 struct profile_info *info, struct profile_sink sink, struct error *err);
// Does that into a finished profile.
struct profile *session_read(const struct session_options *options, struct source *source, struct error *err);
