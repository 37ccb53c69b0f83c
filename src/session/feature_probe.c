// Tries each ability on a command that is held before its exec and never released.
#include "session/feature_probe.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/number.h"
#include "os/command.h"
#include "os/procfs.h"
#include "session/backend_choice.h"
#include "sources/perf/kernel_support.h"
#include "sources/perf_events.h"
#include "symbols/kallsyms.h"

enum {
	TRIAL_FREQUENCY_HZ = 99,
};

struct trial {
	int32_t pid;
	const struct feature *earlier;
	bool has_wakers;
};

static bool try_source(struct trial *trial, enum backend backend, enum call_graph call_graph,
		       struct error *err)
{
	struct record_options options = {
		.target = {.kind = TARGET_COMMAND, .pids = &trial->pid, .pid_count = 1},
		.stacks = {.call_graph = call_graph,
			   .user_depth = USER_DEPTH_MAX,
			   .kernel_depth = KERNEL_DEPTH_MAX},
		.frequency_hz = TRIAL_FREQUENCY_HZ,
		.wait_threshold_ns = NS_PER_S / TRIAL_FREQUENCY_HZ,
	};
	AUTO(source) struct source *source = backend_open(backend, &options, false, NULL, err);

	trial->has_wakers |= source && source->info.has_wakers;
	return source;
}

// The event is never enabled. A `pid` of -1 stands for all tasks.
static bool try_event(const char *name, int32_t pid, struct error *err)
{
	struct counter_scope scope = {.task = pid, .cpu = pid < 0 ? sched_getcpu() : -1};
	struct perf_event_attr attr;

	if (!counter_describe(name, 0, TRIAL_FREQUENCY_HZ, &attr, err))
		return false;

	AUTO_CLOSE int fd = counter_open(name, &attr, scope, err);

	return fd >= 0;
}

static bool try_bpf(struct trial *trial, struct error *err)
{
	return try_source(trial, BACKEND_BPF, CALL_GRAPH_AUTO, err);
}

static bool try_perf(struct trial *trial, struct error *err)
{
	return try_source(trial, BACKEND_PERF, CALL_GRAPH_AUTO, err);
}

static bool try_poll(struct trial *trial, struct error *err)
{
	return procfs_check_access(trial->pid, err) && try_source(trial, BACKEND_POLL, CALL_GRAPH_AUTO, err);
}

// A child reads its parent, as Yama lets anyone read a descendant.
static bool try_attach(struct trial *trial, struct error *err)
{
	struct error *shared =
		mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	(void)trial;
	if (shared == MAP_FAILED)
		return fail_errno(err, "preparing the trial");
	error_set(shared, "the trial could not run");

	pid_t child = fork();

	if (child == 0) {
		if (procfs_check_access(getppid(), shared))
			shared->message[0] = '\0';
		_exit(EXIT_SUCCESS);
	}
	if (child > 0)
		waitpid(child, NULL, 0);
	*err = *shared;
	munmap(shared, sizeof(*shared));
	return !err->message[0];
}

static bool try_whole_machine(struct trial *trial, struct error *err)
{
	return trial->earlier[FEATURE_BPF].works || try_event("cpu-clock", -1, err);
}

static bool try_kernel_frames(struct trial *trial, struct error *err)
{
	return trial->earlier[FEATURE_BPF].works || perf_may_sample(true, err);
}

static bool try_kernel_names(struct trial *trial, struct error *err)
{
	char *text = file_read_path("/proc/kallsyms", KALLSYMS_BYTES_MAX, NULL, err);
	AUTO(kallsyms) struct kallsyms symbols = {0};
	int64_t restriction = 0;

	(void)trial;
	if (!text)
		return false;
	kallsyms_take_text(&symbols, text);
	if (kallsyms_has_addresses(&symbols))
		return true;
	procfs_read_sysctl("kernel/kptr_restrict", &restriction);
	error_set(err, "/proc/kallsyms hides its addresses");
	if (restriction > 1)
		error_advise(err, "`sudo sysctl kernel.kptr_restrict=1`, and run dwell with sudo");
	else if (geteuid() == 0)
		error_advise(err, "root lacks CAP_SYSLOG here; in Docker, add `--cap-add SYSLOG`");
	else
		error_advise(err, "run dwell with sudo, or `sudo sysctl kernel.kptr_restrict=0 "
				  "kernel.perf_event_paranoid=1`");
	return false;
}

static bool try_wakers(struct trial *trial, struct error *err)
{
	if (trial->has_wakers)
		return true;
	if (perf_may_see_wakers(err) && try_event("sched:sched_waking", -1, err))
		*err = trial->earlier[FEATURE_BPF].obstacle;
	return false;
}

static bool try_counters(struct trial *trial, struct error *err)
{
	return try_event("cycles:u", trial->pid, err);
}

static bool try_lbr(struct trial *trial, struct error *err)
{
	return try_source(trial, BACKEND_PERF, CALL_GRAPH_LBR, err);
}

static bool try_pt(struct trial *trial, struct error *err)
{
	return try_source(trial, BACKEND_PERF, CALL_GRAPH_PT, err);
}

static bool try_kernel_defer(struct trial *trial, struct error *err)
{
	if (perf_may_defer(err))
		return true;
	if (trial->earlier[FEATURE_PERF].works)
		error_advise(err, "on this kernel, use `--backend bpf --call-graph auto,defer`");
	return false;
}

static const struct {
	const char *name, *gives;
	bool (*try)(struct trial *trial, struct error *err);
} trials[FEATURE_COUNT] = {
	[FEATURE_BPF] = {"bpf", "the back end that sees the most and costs the least", try_bpf},
	[FEATURE_PERF] = {"perf", "the back end that uses perf events", try_perf},
	[FEATURE_POLL] = {"poll", "the back end that needs only /proc", try_poll},
	[FEATURE_ATTACH] = {"attach", "-p and dwell stacks, on processes that dwell did not start",
			    try_attach},
	[FEATURE_WHOLE_MACHINE] = {"whole-machine", "-a and --cgroup, with samples", try_whole_machine},
	[FEATURE_KERNEL_FRAMES] = {"kernel-frames", "samples and stacks inside the kernel",
				   try_kernel_frames},
	[FEATURE_KERNEL_NAMES] = {"kernel-names", "names for kernel frames", try_kernel_names},
	[FEATURE_WAKERS] = {"wakers", "who ended each wait, for --view blame and critical-path", try_wakers},
	[FEATURE_COUNTERS] = {"counters", "hardware events, such as -e cycles", try_counters},
	[FEATURE_LBR] = {"lbr", "--call-graph lbr", try_lbr},
	[FEATURE_PT] = {"pt", "--call-graph pt", try_pt},
	[FEATURE_KERNEL_DEFER] = {"kernel-defer", "--call-graph fp,defer on the perf back end",
				  try_kernel_defer},
};

bool feature_probe_all(struct feature features[FEATURE_COUNT], struct error *err)
{
	char *const arguments[] = {"/proc/self/exe", "--version", NULL};
	int status;
	AUTO(command)
	struct command *command = command_hold(&(struct command_options){.argv = arguments}, &status, err);

	if (!command)
		return fail_while(err, "starting a process to try things on");

	struct trial trial = {.pid = command_pid(command), .earlier = features};

	for (size_t i = 0; i < FEATURE_COUNT; i++) {
		features[i] = (struct feature){.name = trials[i].name, .gives = trials[i].gives};
		features[i].works = trials[i].try(&trial, &features[i].obstacle);
	}
	return true;
}
