// What a perf.data says about itself: its events, its binaries and the machine that it was made on.
#pragma once

#include "base/build_id.h"
#include "base/error.h"
#include "base/intern.h"
#include "perfabi/attr.h"
#include "sources/perfdata/tracepoint_formats.h"

enum {
	FILE_EVENTS_MAX = 1 << 15,
	FILE_EVENT_IDS_MAX = 1 << 22, // An event has one for each CPU or thread that it was opened on.
	FILE_TEXT_BYTES_MAX = 4096,   // Longer names and command lines are cut.
};

// What an event's samples say about wall time.
enum event_role {
	ROLE_NONE,
	ROLE_RUNNING,      // The thread runs here.
	ROLE_WAIT_STACK,   // It is about to leave the CPU from here.
	ROLE_SCHED_SWITCH, // That, with the fields of the sched_switch tracepoint.
	ROLE_WAKE,
	ROLE_OFF_CPU, // It spent the period off the CPU here: `perf record --off-cpu`.
};

struct file_event {
	struct perf_event_attr attr;
	const char *name; // NULL until known.
	const struct tracepoint_format *format;
	enum event_role role;
};

// A zeroed one is empty. Its texts are NULL where unknown, and last as long as it does.
struct description {
	VECTOR(struct file_event) events;
	struct id_map event_by_id; // To the index plus one.
	size_t id_count;
	struct tracepoint_formats formats;

	const char *host, *kernel_release, *machine, *command;
	uint64_t unix_ns, clock_ns; // One moment on both clocks.
	bool is_directory;          // The samples are in other files beside this one.
	bool follows_tasks;         // It recorded certain threads, not whole CPUs.
	bool has_thread_map;        // perf has said which.
	bool writes_backward;       // Some event was recorded with --overwrite.
	uint64_t unknown_features;

	struct intern_table texts;
	VECTOR(struct build_id) build_ids; // By the ID of the path in `texts`.
};

void description_free(struct description *description);

const char *description_text(struct description *description, const char *text, size_t size_max);
bool description_add_event(struct description *description, struct cursor attr, struct cursor ids,
			   struct error *err);
// NULL for an unknown ID.
struct file_event *description_event(const struct description *description, uint64_t id);
// The event that wrote a record of the kernel's. NULL for a sample with an unknown ID.
const struct file_event *description_event_of(const struct description *description,
					      const struct perf_event_header *header);
// Gives an event its tracepoint's format, and a name if the file gave it none.
void description_complete_event(struct description *description, struct file_event *event);

void description_add_build_id(struct description *description, uint16_t misc, struct cursor body);
// Its size is 0 where unknown.
struct build_id description_build_id(struct description *description, const char *path);
