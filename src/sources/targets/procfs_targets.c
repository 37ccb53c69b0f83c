// Follows a call's descriptor, or the best of a poll's set, to a file, a socket or another process.
#include "sources/targets/procfs_targets.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/id_map.h"
#include "base/text.h"
#include "os/procfs.h"
#include "sources/targets/descriptor_search.h"
#include "sources/targets/polled_descriptors.h"
#include "sources/targets/socket_diag.h"
#include "sources/targets/socket_target.h"
#include "sources/targets/time_budget.h"

enum { REMEMBERED_SEARCHES_MAX = 4096 };

struct procfs_targets {
	struct socket_diag *diag;
	struct time_budget budget;
	struct id_map other_sides; // By a hash of the link and the access: a PID and a descriptor.

	// Of the present look-up.
	const struct syscall_invocation *call;
	uint64_t deadline_ns; // 0 where there is time only for what is cheap.
	bool may_list_sockets;
	struct raw_target found;
	char link[PATH_MAX], name[TARGET_NAME_BYTES];
	struct procfs_stat other_side;
};

struct procfs_targets *procfs_targets_new(void)
{
	struct procfs_targets *targets = NEW(struct procfs_targets);

	targets->diag = socket_diag_new();
	return targets;
}

void procfs_targets_free(struct procfs_targets *targets)
{
	if (!targets)
		return;
	socket_diag_free(targets->diag);
	id_map_free(&targets->other_sides);
	free(targets);
}

void procfs_targets_lift_budget(struct procfs_targets *targets)
{
	targets->budget.is_unlimited = true;
}

// Returns the process's name, or NULL. It is likely to be the same as the last time.
static const char *find_other_side(struct procfs_targets *targets, const struct wanted_descriptor *wanted)
{
	uint64_t key = XXH3_64bits_withSeed(wanted->link, strlen(wanted->link), (uint64_t)wanted->access);
	uint64_t known = id_map_get(&targets->other_sides, key);
	struct process_descriptor other = {(int32_t)(known >> 32), (int32_t)known};

	if (!known || (wanted->lock && other.pid == targets->call->pid) || !descriptor_matches(other, wanted))
		other = targets->deadline_ns
				? descriptor_search(targets->call->pid, wanted, targets->deadline_ns)
				: (struct process_descriptor){0};
	if (targets->other_sides.count >= REMEMBERED_SEARCHES_MAX)
		id_map_free(&targets->other_sides);
	id_map_set(&targets->other_sides, key, (uint64_t)other.pid << 32 | (uint32_t)other.fd);
	if (!other.pid || !procfs_read_stat(other.pid, other.pid, &targets->other_side))
		return NULL;
	targets->found.pid = other.pid;
	return targets->other_side.name;
}

static void find_pipe(struct procfs_targets *targets, int access)
{
	targets->found.kind = FOR_PIPE;
	targets->found.name = find_other_side(
		targets, &(struct wanted_descriptor){.link = targets->link, .access = access});
}

// False if the call is not waiting for a lock. A range that cannot be told counts as the whole file.
static bool read_lock_request(const struct syscall_invocation *call, struct wanted_descriptor *wanted)
{
	enum call_wait wait = syscall_waits_for(call->number, call->architecture);
	struct flock request;

	wanted->last_byte = UINT64_MAX;
	if (wait == CALL_WAITS_IN_FLOCK) {
		wanted->lock = FLOCK_LOCK;
		wanted->is_shared = call->arguments[1] & LOCK_SH;
		return true;
	}
	if (wait != CALL_WAITS_IN_FCNTL || !is_waiting_lock_command((uint32_t)call->arguments[1]))
		return false;
	wanted->lock = RANGE_LOCK;
	if (architecture_is_32_bit(call->architecture) ||
	    procfs_read_memory(call->tid, call->arguments[2], &request, sizeof(request)) != sizeof(request))
		return true;
	wanted->is_shared = request.l_type == F_RDLCK;
	if (request.l_whence == SEEK_SET && request.l_len >= 0) {
		wanted->first_byte = (uint64_t)request.l_start;
		wanted->last_byte =
			request.l_len ? wanted->first_byte + (uint64_t)request.l_len - 1 : UINT64_MAX;
	}
	return true;
}

static void find_file(struct procfs_targets *targets, const struct statx *file)
{
	static const char deleted[] = " (deleted)";
	struct wanted_descriptor wanted = {.link = targets->link};
	size_t length = strlen(targets->link);

	targets->found = (struct raw_target){.kind = FOR_FILE, .name = targets->link};
	if (read_lock_request(targets->call, &wanted)) {
		targets->found.kind = FOR_FILE_LOCK;
		targets->found.holder = find_other_side(targets, &wanted);
	}
	if (!file->stx_nlink && length > strlen(deleted) &&
	    !strcmp(targets->link + length - strlen(deleted), deleted))
		targets->link[length - strlen(deleted)] = '\0';
}

static bool read_socket(struct procfs_targets *targets, const struct procfs_descriptor *descriptor,
			bool wants_output, struct socket_reading *reading)
{
	if (!socket_diag_read(targets->diag, descriptor->path, descriptor->file.stx_ino,
			      &targets->may_list_sockets, reading))
		return false;
	reading->state.wants_output |= wants_output;
	return true;
}

static void take_socket(struct procfs_targets *targets, const struct socket_reading *reading)
{
	if (reading->state.side == SIDE_PAIRED) {
		snprintf(targets->link, sizeof(targets->link), "socket:[%llu]",
			 (unsigned long long)reading->peer_inode);
		find_pipe(targets, 0);
	} else {
		targets->found =
			socket_target(&reading->state, reading->path, reading->path_size, targets->name);
	}
}

static void find_descriptor(struct procfs_targets *targets, int fd, bool writes)
{
	const struct syscall_invocation *call = targets->call;
	struct socket_reading reading;
	struct procfs_descriptor descriptor;

	if (!procfs_stat_descriptor(call->pid, call->tid, fd, &descriptor))
		return;
	if (S_ISSOCK(descriptor.file.stx_mode)) {
		if (socket_diag_enter(targets->diag, call->pid, call->tid) &&
		    read_socket(targets, &descriptor, writes, &reading))
			take_socket(targets, &reading);
		return;
	}
	ssize_t size = readlink(descriptor.path, targets->link, sizeof(targets->link) - 1);
	targets->link[MAX(size, 0)] = '\0';
	if (size > 0 && S_ISFIFO(descriptor.file.stx_mode))
		find_pipe(targets, writes ? S_IRUSR : S_IWUSR);
	else if (targets->link[0] == '/')
		find_file(targets, &descriptor.file);
}

// Nothing has ended the wait yet, so only sockets can say what it is for.
static void find_in_set(struct procfs_targets *targets, bool is_epoll)
{
	const struct syscall_invocation *call = targets->call;
	struct pollfd set[POLLED_DESCRIPTORS_MAX];
	size_t count = is_epoll && !targets->deadline_ns ? 0 : polled_descriptors_read(call, set);
	struct socket_reading best, reading;
	enum poll_rank best_rank = RANK_NONE;

	if (count == 1 && !is_epoll) {
		find_descriptor(targets, set[0].fd, set[0].events & POLLOUT);
		return;
	}
	if (!count || !targets->deadline_ns || !socket_diag_enter(targets->diag, call->pid, call->tid))
		return;
	for (size_t i = 0; i < count && best_rank < RANK_OUTSTANDING; i++) {
		// Edge-triggered loops always ask for both directions.
		bool wants_output = (set[i].events & POLLOUT) && !(is_epoll && (set[i].events & POLLIN));
		struct procfs_descriptor descriptor;

		if (procfs_stat_descriptor(call->pid, call->tid, set[i].fd, &descriptor) &&
		    S_ISSOCK(descriptor.file.stx_mode) &&
		    read_socket(targets, &descriptor, wants_output, &reading) &&
		    socket_rank(&reading.state) > best_rank) {
			best = reading;
			best_rank = socket_rank(&reading.state);
		}
	}
	if (best_rank && best_rank != RANK_UNCERTAIN)
		take_socket(targets, &best);
}

// The disk is waited for uninterruptibly, and a socket is not.
static void find_in_sendfile(struct procfs_targets *targets)
{
	const struct syscall_invocation *call = targets->call;
	struct procfs_stat stat;

	if (procfs_read_stat(call->pid, call->tid, &stat))
		find_descriptor(targets, (int)call->arguments[stat.state == 'D'], stat.state != 'D');
}

const struct raw_target *procfs_targets_find(struct procfs_targets *targets,
					     const struct syscall_invocation *call)
{
	enum call_wait wait = syscall_waits_for(call->number, call->architecture);

	targets->found = (struct raw_target){0};
	if (!wait)
		return &targets->found;
	uint64_t began_cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	targets->call = call;
	targets->deadline_ns = time_budget_deadline(&targets->budget, monotonic_ns());
	targets->may_list_sockets = targets->deadline_ns;
	if (wait == CALL_WAITS_IN_POLL || wait == CALL_WAITS_IN_SELECT || wait == CALL_WAITS_IN_EPOLL)
		find_in_set(targets, wait == CALL_WAITS_IN_EPOLL);
	else if (wait == CALL_WAITS_IN_SENDFILE)
		find_in_sendfile(targets);
	else
		find_descriptor(targets, (int)call->arguments[0], wait == CALL_WAITS_TO_WRITE);
	if (targets->deadline_ns)
		time_budget_charge(&targets->budget, began_cpu_ns);
	return &targets->found;
}
