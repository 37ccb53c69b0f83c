// One thread's part of the timeline: its switches, its attributor and its joiner, wired together.
#pragma once

#include "timeline/context_switches.h"
#include "timeline/timeline.h"

struct thread_timeline {
	const struct timeline_options *options;
	struct thread thread;
	uint32_t index;
	bool ended;

	struct switches switches;
	struct attributor attributor;
	struct deferred_stacks deferred_stacks;
	struct attribution last_procfs_sample;

	// Since the last rotation, if there has been one.
	uint64_t rotated_ns, written_ns, last_written_ns;
};

// `options` must outlive the track. The caller announces it.
struct thread_timeline *thread_timeline_new(const struct timeline_options *options,
					    const struct thread *thread, enum thread_state state,
					    bool began_earlier);
void thread_timeline_free(struct thread_timeline *timeline_thread);
void thread_timeline_announce(const struct thread_timeline *timeline_thread);

void thread_timeline_rename(struct thread_timeline *timeline_thread, string_id name);
void thread_timeline_set_command(struct thread_timeline *timeline_thread, string_id command);
// Takes any event about this thread but those that begin, rename, wake or end it.
void thread_timeline_feed(struct thread_timeline *timeline_thread, const struct event *event, stack_id stack);
void thread_timeline_wake(struct thread_timeline *timeline_thread, const struct waker *waker);
void thread_timeline_checkpoint(struct thread_timeline *timeline_thread, uint64_t time_ns);
// Announces the thread's part of the recording that ends at `time_ns`, and begins the next part.
void thread_timeline_cut(struct thread_timeline *timeline_thread, uint64_t time_ns);
void thread_timeline_remap(struct thread_timeline *timeline_thread, struct catalog_remap *remap);
void thread_timeline_end(struct thread_timeline *timeline_thread, uint64_t time_ns);
