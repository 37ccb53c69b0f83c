// Why a task, such as a goroutine, is parked. Each runtime says which of its functions mean which.
#pragma once

enum task_reason {
	TASK_REASON_OTHER,
	TASK_REASON_MUTEX,
	TASK_REASON_SEND, // On a channel.
	TASK_REASON_RECEIVE,
	TASK_REASON_SELECT,
	TASK_REASON_CONDITION,
	TASK_REASON_JOIN, // For other tasks to finish.
	TASK_REASON_ACCEPT,
	TASK_REASON_READ,
	TASK_REASON_WRITE, // Or connect.
	TASK_REASON_SLEEP,
	TASK_REASON_COLLECTOR,
	TASK_REASON_COUNT,
};

struct task_reason_row {
	enum task_reason reason;
	const char *functions; // A list as in struct family_names.
};

// What reports need to know of one runtime's tasks.
struct task_vocabulary {
	const char *noun;    // As "goroutine".
	const char *parking; // The functions that a parked task's stack ends in.
	// The innermost frame that is listed gives the reason. The last row has no functions.
	const struct task_reason_row *reasons;
};
