// One live run: holds the command, picks the back end, and runs a session until the run should end.
//
//   recording_open(), recording_start(), recording_run(), and last recording_wait().
//
// From opening on, SIGINT, SIGTERM, SIGHUP and SIGQUIT end an attached run and belong to the command of any
// other, and SIGPIPE is ignored.
#pragma once

#include "session/run_loop.h"
#include "session/session.h"

struct recording_options {
	struct record_options record; // For TARGET_COMMAND, the PID is filled in on opening.
	enum backend backend;
	bool call_graph_may_fall_back; // It is only the configured default.
	char *const *command; // The target, or for an attached run the command that times it. May be NULL.
	const char *user;     // Who runs the command; NULL for dwell's own user.
	bool takes_standard_output; // The recording is written there.
	bool takes_terminal;        // dwell draws on it, so the command must not.
	bool takes_sigusr2;
	uint64_t duration_ns; // 0 for no limit.
	struct read_options read;
	struct progress progress;
};

// On failure, `*status` is the exit status that the failure calls for.
struct recording *recording_open(const struct recording_options *options, int *status, struct error *err);
void recording_free(struct recording *recording);
DEFINE_AUTO(recording)

// Starts the source, then lets the command run. `catalog` and `info` must outlive the recording.
bool recording_start(struct recording *recording, struct catalog *catalog, struct profile_info *info,
		     struct profile_sink sink, int *status, struct error *err);
// Records until the run should end, with `hook` after each round of about 100 ms at most. Then it ends the
// session, even after a failure.
bool recording_run(struct recording *recording, struct round_hook hook, struct error *err);

// With `takes_sigusr2`: whether one has come since the last call.
bool recording_take_sigusr2(struct recording *recording);
// Sends SIGTERM to a recorded command that is still running.
void recording_end_command(struct recording *recording);

// Whether the recorded command has outlived the recording, so that recording_wait() will take a while.
bool recording_command_runs_on(struct recording *recording);
// The command's exit status as a shell gives it, or 0 without one. A command that only times the run is
// ended.
int recording_wait(struct recording *recording);

struct session *recording_session(const struct recording *recording);
