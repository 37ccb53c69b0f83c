// Puts together what a thread did, what for, and where.
#include "analysis/requests/extra_time_text.h"

#include "analysis/summary/command_text.h"
#include "analysis/summary/place_text.h"
#include "base/text.h"

enum { COMMAND_WIDTH = 50 };

static char *queue_text(const struct catalog *catalog, const struct wait_target *target)
{
	const char *name = catalog_text(catalog, target->name);

	if (target->kind == FOR_CPU_QUOTA)
		return format_string("throttled by the CPU quota of the cgroup %s", name);
	if (target->kind == FOR_BUSY_CPU && *name)
		return format_string("waiting for a CPU that %s was using", name);
	return copy_string(target->kind == FOR_CPU_WAKE_UP ? "waiting for an idle CPU to wake up"
							   : wait_kind_phrase(WAIT_CPU_QUEUE));
}

// That an event loop was waiting for its next client says nothing of a request that it has already.
static bool names_target(const struct extra_time *time, const struct wait_target *target)
{
	return time->target && (!role_awaits_work(target->role) || time->wait_kind != WAIT_POLL ||
				(time->other_thread != NO_THREAD && time->waker_kind != WAKER_TIMER));
}

static bool is_woken_from_outside(const struct profile *profile, const struct extra_time *time)
{
	const struct thread *threads = profile->threads.items;

	vector_for_each (slice, &time->slices)
		if (slice->interval->waker_kind == WAKER_THREAD &&
		    threads[slice->interval->waker_thread].pid == threads[slice->thread].pid)
			return false;
	return true;
}

static char *activity_text(const struct selection *selection, const struct extra_time *time)
{
	const struct catalog *catalog = selection->profile->catalog;
	const struct wait_target *target = &catalog->targets.items[time->target];
	bool is_open_ended = time->wait_kind == WAIT_POLL || time->wait_kind == WAIT_LOCK;

	if (time->parking)
		return copy_string(time->parking);
	if (time->state == STATE_RUNNING)
		return copy_string(time->is_collection ? "collecting garbage" : "running");
	if (time->state == STATE_RUNNABLE)
		return queue_text(catalog, target);
	if (time->state == STATE_LOST)
		return copy_string("in time that the recording lost");
	if (names_target(time, target)) {
		AUTO_FREE char *phrase = target_phrase(catalog, target);

		return format_string("waiting for %s", phrase);
	}
	if (is_open_ended && time->waker_kind == WAKER_THREAD)
		return format_string("waiting for another %s",
				     is_woken_from_outside(selection->profile, time) ? "process" : "thread");
	return copy_string(is_open_ended && time->waker_kind == WAKER_TIMER
				   ? "waiting for a timeout"
				   : wait_kind_phrase(time->wait_kind));
}

// "behind postgres: shop UPDATE (812), "
static char *other_thread_text(const struct profile *profile, uint32_t index)
{
	if (index == NO_THREAD)
		return copy_string("");

	const struct thread *thread = &profile->threads.items[index];
	const char *name = catalog_text(profile->catalog, thread->name);
	AUTO_FREE char *label = thread->command && thread->tid == thread->pid
					? command_text(name, catalog_text(profile->catalog, thread->command),
						       "", COMMAND_WIDTH)
					: copy_string(name);
	return format_string("behind %s (%d), which was ", label, thread->tid);
}

char *extra_time_text(const struct selection *selection, const struct extra_time *time)
{
	AUTO_FREE char *thread = other_thread_text(selection->profile, time->other_thread);
	AUTO_FREE char *activity = activity_text(selection, time);
	AUTO_FREE char *untrusted = format_string("%s%s", thread, activity);
	AUTO_FREE char *safe = text_safe(untrusted, NULL);
	// For other waits the phrase says as much as the call's name would.
	bool names_leaf =
		(time->wait_kind == WAIT_OTHER && !time->parking) || wait_kind_is_storage(time->wait_kind);
	AUTO_FREE char *place =
		time->path
			? place_of_branches(selection, &(struct branch){.collapsed = time->path, .weight = 1},
					    1, names_leaf)
				  .text
			: copy_string("");

	return format_string("%s%s%s", safe, *place ? " " : "", place);
}
