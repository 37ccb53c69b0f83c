// Configures, loads and attaches the BPF object.
#include "sources/bpf/loader.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <time.h>

#include "base/number.h"
#include "os/cgroup.h"
#include "sources/bpf/kernel_support.h"
#include "sources/bpf/kernel_types.h"
#include "sources/bpf/variant.h"
#include "sources/perf_events.h"
#include "sources/syscall.h"

// The skeleton includes nothing that defines the programs' own types.
#include "src/sources/bpf/dwell.skeleton.h"

enum {
	RING_BYTES_LEAST = 1 << 14,
	RING_BYTES_USUAL = 1 << 24,
	RING_BYTES_MOST = 1 << 26,
	CPUS_A_USUAL_RING = 8,
	TREE_PROCESSES_MAX = 1 << 16, // Twice the kernel's default limit on PIDs.
};

struct attachment {
	struct programs *programs;
	struct cpu_counter *counter;
	uint32_t index;
};

struct programs {
	const struct record_options *options;
	struct dwell_bpf *object;
	struct bpf_object *variant; // Its loaded programs run in place of their namesakes. May be NULL.
	bool counters_are_enabled;
	struct perf_event_attr attrs[RECORD_COUNTERS];
	struct attachment counters[RECORD_COUNTERS];
	VECTOR(int) descriptors; // Of tracepoint events, and of the links to them and to the counters.
};

static size_t ring_bytes(const struct record_options *options)
{
	size_t wanted = options->buffer_bytes
				?: MIN((size_t)RING_BYTES_USUAL * howmany(get_nprocs(), CPUS_A_USUAL_RING),
				       RING_BYTES_MOST);
	size_t size = MAX(RING_BYTES_LEAST, (size_t)sysconf(_SC_PAGESIZE));

	while (size < wanted)
		size *= 2;
	return size;
}

static bool inode_of(const char *path, uint64_t *inode, struct error *err)
{
	struct stat status;

	if (stat(path, &status) != 0)
		return fail_errno(err, "reading %s", path);
	*inode = status.st_ino;
	return true;
}

static bool set_settings(struct settings *settings, const struct record_options *options, struct error *err)
{
	static const enum follow follows[] = {[TARGET_COMMAND] = FOLLOW_COMMAND,
					      [TARGET_PROCESSES] = FOLLOW_PROCESSES,
					      [TARGET_ALL] = FOLLOW_ALL,
					      [TARGET_CGROUP] = FOLLOW_CGROUP};
	const struct target *target = &options->target;
	struct timespec tick;

	if (clock_getres(CLOCK_MONOTONIC_COARSE, &tick) != 0)
		return fail_errno(err, "reading the length of a tick");
	*settings = (struct settings){
		.ring_bytes = ring_bytes(options),
		.syscall_threshold_ns = options->syscall_threshold_ns,
		.tick_ns = (uint64_t)tick.tv_nsec,
		.own_pid = getpid(),
		.command_pid = target->kind == TARGET_COMMAND && target->pid_count ? target->pids[0] : 0,
		.follow = follows[target->kind],
		.user_stacks = options->stacks.user_depth > 0,
		.kernel_stacks = options->stacks.kernel_depth > 0,
		.defer = options->stacks.defer || options->syscalls,
		.syscalls = options->syscalls,
		.syscalls_only = options->syscalls_only,
		.wakers = !options->no_wakers,
	};
	return inode_of("/proc/self/ns/pid", &settings->pid_namespace, err) &&
	       (target->kind != TARGET_CGROUP ||
		(inode_of(target->cgroup, &settings->cgroup_id, err) &&
		 cgroup_hierarchy_id(target->cgroup, &settings->cgroup_hierarchy, err)));
}

static void set_syscall_rules(struct syscall_rule *rules, enum architecture architecture,
			      const struct record_options *options)
{
	for (int number = 0; number < RECORD_SYSCALLS; number++) {
		struct syscall_shape shape = syscall_shape(number, architecture);

		rules[number] = (struct syscall_rule){
			.wanted = !options->syscall_name_count,
			.is_exec = syscall_is_exec(number, architecture),
			.strings = {shape.strings[0], shape.strings[1]},
			.descriptor = shape.descriptor,
		};
	}
	for (size_t i = 0; i < options->syscall_name_count; i++) {
		int number = syscall_number(options->syscall_names[i], architecture);

		if (number >= 0 && number < RECORD_SYSCALLS)
			rules[number].wanted = true;
	}
}

static void set_call_waits(uint8_t *waits, enum architecture architecture)
{
	for (int number = 0; number < RECORD_SYSCALLS; number++)
		waits[number] = syscall_waits_for(number, architecture);
}

static bool any_tracepoint(const struct perf_event_attr *attrs, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (attrs[i].type == PERF_TYPE_TRACEPOINT)
			return true;
	return false;
}

// A slow call's target is found as the thread is woken, even where its wait gets no stack.
static bool needs_wake_hook(const struct record_options *options, const char *types_path)
{
	static const struct kernel_member counters[] = {
		{"sched_info", "last_queued"}, {"sched_entity", "cfs_rq"}, {"cfs_rq", "rq"}, {"rq", "clock"}};

	return !options->no_wakers || options->syscalls || options->requests ||
	       !kernel_types_have(types_path, counters, COUNT_OF(counters));
}

static bool load(struct dwell_bpf *object, const struct record_options *options, const char *types_path,
		 bool has_tracepoints, bool needs_probe, struct error *err)
{
	struct settings *settings = (struct settings *)&object->rodata->settings;

	if (!set_settings(settings, options, err))
		return false;
	settings->wake_hook = needs_wake_hook(options, types_path);
	object->bss->controls.wait_threshold_ns = options->wait_threshold_ns;
	for (int is_32_bit = 0; options->syscalls && is_32_bit < 2; is_32_bit++)
		set_syscall_rules(object->data->syscall_rules[is_32_bit], native_architecture(is_32_bit),
				  options);
	for (int is_32_bit = 0; is_32_bit < 2; is_32_bit++)
		set_call_waits(object->data->call_waits[is_32_bit], native_architecture(is_32_bit));
	bpf_map__set_max_entries(object->maps.ring, settings->ring_bytes);
	bpf_map__set_max_entries(object->maps.targets, options->target.tree_root_count
							       ? TREE_PROCESSES_MAX
							       : options->target.pid_count + 1);
	bpf_program__set_autoload(object->progs.on_wake, settings->wake_hook);
	bpf_program__set_autoload(object->progs.on_resume, !settings->syscalls_only && !needs_probe);
	bpf_program__set_autoload(object->progs.on_resume_probe, !settings->syscalls_only && needs_probe);
	bpf_program__set_autoload(object->progs.on_overflow, !settings->syscalls_only);
	bpf_program__set_autoload(object->progs.on_tracepoint, has_tracepoints);
	bpf_program__set_autoload(object->progs.on_cgroup_move, settings->follow == FOLLOW_CGROUP);
	bpf_program__set_autoload(object->progs.on_call, settings->syscalls);
	bpf_program__set_autoload(object->progs.on_return, settings->defer);
	if (dwell_bpf__load(object) != 0 || dwell_bpf__attach(object) != 0) {
		error_set_errno(err, "the kernel refused dwell's BPF programs");
		error_advise(err, "they need Linux 5.15 or later; use --backend perf, or set "
				  "DWELL_BPF_LOG=FILE for the details");
		return false;
	}
	return true;
}

// The program itself, unless the variant has one for its place.
static struct bpf_program *in_force(const struct programs *programs, struct bpf_program *program)
{
	struct bpf_program *other =
		programs->variant
			? bpf_object__find_program_by_name(programs->variant, bpf_program__name(program))
			: NULL;

	return other && bpf_program__fd(other) >= 0 ? other : program;
}

static struct bpf_link *attach_resume_probe(struct bpf_program *program, struct error *err)
{
	AUTO_FREE char *function = support_switch_function(err);
	struct bpf_link *link = function ? bpf_program__attach_kprobe(program, false, function) : NULL;

	if (link || !function)
		return link;
	error_set_errno(err, "this kernel has no sched_exit_tp tracepoint, and a kprobe on %s failed",
			function);
	error_advise(err, "use --backend perf");
	return NULL;
}

static bool link_to_event(const struct attachment *attachment, struct bpf_program *program, int event_fd,
			  struct error *err)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = attachment->index);
	int fd = bpf_link_create(bpf_program__fd(in_force(attachment->programs, program)), event_fd,
				 BPF_PERF_EVENT, &options);

	if (fd < 0)
		return fail_errno(err, "attaching a BPF program to a perf event");
	vector_push(&attachment->programs->descriptors, fd);
	return true;
}

static bool attach_on_cpu(void *context, int cpu, int fd, struct error *err)
{
	struct attachment *attachment = context;

	(void)cpu;
	return link_to_event(attachment, attachment->programs->object->progs.on_overflow, fd, err);
}

// A program on any one CPU's tracepoint event runs for the hits on all of them.
static bool open_counter(struct programs *programs, uint32_t index, const char *name,
			 const struct perf_event_attr *attr, struct error *err)
{
	struct attachment *attachment = &programs->counters[index];

	*attachment = (struct attachment){.programs = programs, .index = index};
	if (attr->type != PERF_TYPE_TRACEPOINT) {
		attachment->counter = cpu_counter_open(
			&(struct cpu_counter_options){
				.name = name, .attr = *attr, .attach = attach_on_cpu, .context = attachment},
			err);
		return attachment->counter;
	}
	int fd = counter_open(name, attr, (struct counter_scope){.task = 0, .cpu = -1}, err);
	if (fd < 0)
		return false;
	vector_push(&programs->descriptors, fd);
	programs->object->data->tracepoints[index].period = attr->freq ? 1 : MAX(attr->sample_period, 1);
	return link_to_event(attachment, programs->object->progs.on_tracepoint, fd, err);
}

static const char *counter_name(const struct record_options *options, size_t index)
{
	return index ? options->counters[index - 1] : "cpu-clock";
}

static bool describe_counters(const struct record_options *options, struct perf_event_attr *attrs,
			      struct error *err)
{
	if (options->counter_count >= RECORD_COUNTERS)
		return fail(err, "the bpf back end records at most %d events", RECORD_COUNTERS - 1);
	for (size_t i = 0; i <= options->counter_count; i++)
		if (!counter_describe(counter_name(options, i), i ? options->counter_period : 0,
				      options->frequency_hz, &attrs[i], err))
			return false;
	attrs[0].exclude_idle = true;
	return true;
}

static bool open_counters(struct programs *programs, struct error *err)
{
	const struct record_options *options = programs->options;

	for (uint32_t i = 0; !options->syscalls_only && i <= options->counter_count; i++)
		if (!open_counter(programs, i, counter_name(options, i), &programs->attrs[i], err))
			return false;
	return true;
}

static void close_counters(struct programs *programs)
{
	vector_for_each (fd, &programs->descriptors)
		close(*fd);
	vector_free(&programs->descriptors);
	for (size_t i = 0; i < RECORD_COUNTERS; i++)
		cpu_counter_free(TAKE(programs->counters[i].counter));
}

struct programs *programs_open(const struct record_options *options, struct error *err)
{
	AUTO(programs) struct programs *programs = NEW(struct programs);
	struct perf_event_attr *attrs = programs->attrs;
	size_t counter_count = options->syscalls_only ? 0 : options->counter_count + 1;
	bool needs_probe;

	if (!support_check(&needs_probe, err) || !describe_counters(options, attrs, err))
		return NULL;
	AUTO_CLOSE int types_fd = memfd_create("kernel types", MFD_CLOEXEC);
	AUTO_FREE char *types_path = format_string("/proc/self/fd/%d", types_fd);
	LIBBPF_OPTS(bpf_object_open_opts, open_options, .btf_custom_path = types_path);
	programs->object = dwell_bpf__open_opts(&open_options);
	if (!programs->object) {
		error_set_errno(err, "opening dwell's BPF programs");
		return NULL;
	}
	if (!kernel_types_write(types_fd, bpf_object__btf(programs->object->obj), err) ||
	    !load(programs->object, options, types_path, any_tracepoint(attrs, counter_count), needs_probe,
		  err) ||
	    (needs_probe && !options->syscalls_only &&
	     !(programs->object->links.on_resume_probe =
		       attach_resume_probe(programs->object->progs.on_resume_probe, err))))
		return NULL;
	programs->options = options;
	return open_counters(programs, err) ? TAKE(programs) : NULL;
}

// The new program is attached before the old one goes, as a hook that runs twice does less harm than one
// that is missed. Where it cannot be attached, the old one stays.
static void replace_links(struct programs *programs)
{
	const struct bpf_object_skeleton *skeleton = programs->object->skeleton;

	for (int i = 0; i < skeleton->prog_cnt; i++) {
		struct bpf_program *old = *skeleton->progs[i].prog, *program = in_force(programs, old);
		struct bpf_link **slot = skeleton->progs[i].link, *link = NULL;

		if (*slot && program != old)
			link = old == programs->object->progs.on_resume_probe
				       ? attach_resume_probe(program, NULL)
				       : bpf_program__attach(program);
		if (link)
			bpf_link__destroy(TAKE_AS(*slot, link));
	}
}

struct bpf_object *programs_load_variant(struct programs *programs, const void *elf, size_t size,
					 const char *function, void (*prepare)(struct bpf_object *variant))
{
	AUTO_CLOSE int types_fd = memfd_create("kernel types", MFD_CLOEXEC);
	AUTO_FREE char *types_path = format_string("/proc/self/fd/%d", types_fd);
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = bpf_object__name(programs->object->obj),
		    .btf_custom_path = types_path);
	struct bpf_object *variant = bpf_object__open_mem(elf, size, &options);

	if (variant)
		prepare(variant);
	if (!variant || !kernel_types_write(types_fd, bpf_object__btf(variant), NULL) ||
	    !variant_load(variant, programs->object->obj, function)) {
		bpf_object__close(variant);
		return NULL;
	}
	return variant;
}

bool programs_switch_to(struct programs *programs, struct bpf_object *variant, struct error *err)
{
	programs->variant = variant;
	replace_links(programs);
	// A perf event keeps its program for life.
	close_counters(programs);
	bool opened = open_counters(programs, err);

	programs_enable_counters(programs, programs->counters_are_enabled);
	return opened;
}

void programs_free(struct programs *programs)
{
	if (!programs)
		return;
	close_counters(programs);
	dwell_bpf__destroy(programs->object);
	bpf_object__close(programs->variant);
	free(programs);
}

volatile struct controls *programs_controls(struct programs *programs)
{
	return &programs->object->bss->controls;
}

const volatile struct tallies *programs_tallies(const struct programs *programs)
{
	return &programs->object->data->tallies;
}

int programs_ring_fd(const struct programs *programs)
{
	return bpf_map__fd(programs->object->maps.ring);
}

int programs_threads_fd(const struct programs *programs)
{
	return bpf_map__fd(programs->object->maps.threads);
}

static uint64_t misses_of(const struct bpf_program *program)
{
	struct bpf_prog_info info = {0};

	if (bpf_program__autoload(program))
		bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &(uint32_t){sizeof(info)});
	return info.recursion_misses;
}

uint64_t programs_read_misses(void *programs, uint64_t counts[SKIPPED_HOOKS])
{
	const struct dwell_bpf *object = ((struct programs *)programs)->object;
	struct bpf_program *program;

	bpf_object__for_each_program(program, object->obj)
	{
		enum skipped_hook hook = program == object->progs.on_call     ? SKIPPED_CALL_ENTRY
					 : program == object->progs.on_return ? SKIPPED_CALL_EXIT
									      : SKIPPED_OTHER;
		struct bpf_program *successor = in_force(programs, program);

		counts[hook] += misses_of(program) + (successor != program ? misses_of(successor) : 0);
	}
	return monotonic_ns();
}

void programs_enable_counters(struct programs *programs, bool enabled)
{
	programs->counters_are_enabled = enabled;
	for (size_t i = 0; i < RECORD_COUNTERS; i++)
		if (programs->counters[i].counter)
			cpu_counter_enable(programs->counters[i].counter, enabled);
}

void programs_follow_cpus(struct programs *programs)
{
	for (size_t i = 0; i < RECORD_COUNTERS; i++)
		if (programs->counters[i].counter)
			cpu_counter_follow_cpus(programs->counters[i].counter);
}

bool programs_add_target(struct programs *programs, int32_t pid, struct error *err)
{
	return bpf_map_update_elem(bpf_map__fd(programs->object->maps.targets), &pid, &(bool){true},
				   BPF_ANY) == 0 ||
	       fail_errno(err, "telling the BPF programs of process %d", pid);
}

void programs_forget_target(struct programs *programs, int32_t pid)
{
	bpf_map_delete_elem(bpf_map__fd(programs->object->maps.targets), &pid);
}

void programs_set_stack_top(struct programs *programs, int32_t tid, uint64_t top)
{
	int fd = bpf_map__fd(programs->object->maps.stack_tops);

	// Where the map is full, copies are merely longer than they need be.
	if (top)
		bpf_map_update_elem(fd, &tid, &top, BPF_ANY);
	else
		bpf_map_delete_elem(fd, &tid);
}

bool programs_sweep(struct programs *programs, enum sweep_kind kind, sweep_bytes *out, struct error *err)
{
	enum { READ_BYTES = 1 << 15, EAGER_PROCFS_SAMPLES = 512 };

	programs_controls(programs)->sweep = kind;
	programs_controls(programs)->eager_procfs_samples = EAGER_PROCFS_SAMPLES;
	AUTO_CLOSE int fd = bpf_iter_create(bpf_link__fd(programs->object->links.sweep));
	out->count = 0;
	for (ssize_t got = fd < 0 ? 0 : 1; got;) {
		vector_reserve(out, out->count + READ_BYTES);
		got = read(fd, out->items + out->count, READ_BYTES);
		if (got < 0 && errno != EAGAIN && errno != EINTR)
			return fail_errno(err, "listing threads through BPF");
		out->count += got > 0 ? (size_t)got : 0;
	}
	return fd >= 0 || fail_errno(err, "listing threads through BPF");
}
