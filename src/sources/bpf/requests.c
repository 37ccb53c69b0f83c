// Loads the programs that time requests, sweeps their connections, and decodes their records.
#include "sources/bpf/requests.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

#include "base/id_map.h"
#include "base/number.h"
#include "base/text.h"
#include "sources/bpf/function_probes.h"
#include "sources/bpf/kernel_types.h"
#include "sources/bpf/request_records.h"
#include "sources/targets/socket_target.h"

// The skeleton includes nothing that defines the programs' own types.
#include "src/sources/bpf/requests.skeleton.h"

enum {
	// With 96 bytes a record, the usual ring holds 0.4 s of 200,000 requests a second.
	RING_BYTES_USUAL = 1 << 23,
	RING_BYTES_MOST = 1 << 26,
	CPUS_A_USUAL_RING = 4,
	NAMES_MAX = 1 << 14, // A proxy may meet any number of peers.
};

// A request that no other follows is known within the sum of these two.
static const uint64_t SWEEP_INTERVAL_NS = 100 * NS_PER_MS, QUIET_NS = 50 * NS_PER_MS;

struct bpf_requests {
	const struct record_options *options;
	struct event_sink sink;
	struct requests_bpf *object;
	struct ring_buffer *ring;
	struct function_probes *probes; // NULL for requests by socket.
	struct id_map names;            // Of endpoints, by their hashes.
	uint64_t jiffy_ns;
	uint64_t records;
	uint64_t now_ns, swept_ns;
	struct request_tallies noted;
	bool has_ended;
};

static void forget_names(struct bpf_requests *requests)
{
	id_map_for_each (entry, &requests->names)
		free(entry->pointer);
	id_map_free(&requests->names);
}

static const char *endpoint_name(struct bpf_requests *requests, uint64_t hash)
{
	char *known = id_map_find(&requests->names, hash), name[TARGET_NAME_BYTES];
	struct endpoint endpoint;

	if (known)
		return known;
	if (bpf_map_lookup_elem(bpf_map__fd(requests->object->maps.endpoints), &hash, &endpoint) != 0 ||
	    !socket_target(&endpoint.socket, (const char *)endpoint.path,
			   MIN(endpoint.path_size, sizeof(endpoint.path)), name)
		     .name)
		return "[unknown socket]";
	id_map_put(&requests->names, hash, known = copy_string(name));
	return known;
}

static int take_record(void *context, void *bytes, size_t size)
{
	struct bpf_requests *requests = context;
	const struct request_record *record = bytes;
	const struct upstream_call *call = &record->call;
	struct raw_target upstream = {.kind = FOR_SOCKET, .role = ROLE_AWAITING_REPLY};
	struct event event = {
		.type = EVENT_REQUEST,
		.pid = record->pid,
		.tid = record->tid,
		.cpu = -1,
		.time_ns = MAX(requests->now_ns, record->end_ns),
		.text = record->endpoint ? endpoint_name(requests, record->endpoint)
					 : requests->options->request_function,
		.request = {.start_ns = record->start_ns,
			    .duration_ns = saturating_sub(record->end_ns, record->start_ns),
			    .runnable_ns = record->runnable_ns,
			    .blocked_ns = record->blocked_ns,
			    .last_tid = record->last_tid,
			    .flags = record->flags},
	};

	(void)size;
	requests->records++;
	if (call->endpoint) {
		// A count of one may only mean that the clock ticked just then.
		uint64_t unread_ns = saturating_sub(call->unread_jiffies, 1) * requests->jiffy_ns;

		upstream.name = endpoint_name(requests, call->endpoint);
		event.target = &upstream;
		event.request.call_start_ns = call->sent_ns;
		event.request.call_ns = saturating_sub(call->read_ns, call->sent_ns + unread_ns);
	}
	event_emit(requests->sink, &event);
	return 0;
}

// The tracepoints if the kernel has them, and otherwise those of the functions that it has, or on arm64 the
// exits of system calls.
static void choose_socket_hooks(struct requests_bpf *object)
{
	struct btf *kernel = btf__load_vmlinux_btf();
	bool has_tracepoints =
		!kernel || btf__find_by_name_kind(kernel, "btf_trace_sock_recv_length", BTF_KIND_TYPEDEF) > 0;
	struct bpf_program *on_call = bpf_object__find_program_by_name(object->obj, "on_socket_call"),
			   *program;
	bool by_protocol = !has_tracepoints && !on_call;

	if (on_call)
		bpf_program__set_autoload(on_call, !has_tracepoints);
	bpf_object__for_each_program(program, object->obj)
	{
		if (bpf_program__expected_attach_type(program) == BPF_TRACE_FEXIT)
			bpf_program__set_autoload(
				program,
				by_protocol && btf__find_by_name_kind(kernel, bpf_program__name(program),
								      BTF_KIND_FUNC) > 0);
	}
	bpf_program__set_autoload(object->progs.on_read, has_tracepoints);
	bpf_program__set_autoload(object->progs.on_write, has_tracepoints);
	bpf_program__set_autoload(object->progs.on_tcp_read, by_protocol);
	btf__free(kernel);
}

static void choose_programs(struct requests_bpf *object, bool by_function)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, object->obj)
	{
		bool is_for_function =
			program == object->progs.on_entry || program == object->progs.on_exit ||
			program == object->progs.on_thread_exit || program == object->progs.sweep_calls;

		bpf_program__set_autoload(program, is_for_function == by_function);
	}
	bpf_map__set_autocreate(by_function ? object->maps.connections : object->maps.open_calls, false);
	if (!by_function)
		choose_socket_hooks(object);
}

static size_t ring_bytes(void)
{
	size_t size = RING_BYTES_USUAL;

	for (int cpus = CPUS_A_USUAL_RING; cpus < get_nprocs() && size < RING_BYTES_MOST; cpus *= 2)
		size *= 2;
	return size;
}

static bool load(struct bpf_requests *requests, struct programs *programs, struct error *err)
{
	AUTO_CLOSE int types_fd = memfd_create("kernel types", MFD_CLOEXEC);
	AUTO_FREE char *types_path = format_string("/proc/self/fd/%d", types_fd);
	LIBBPF_OPTS(bpf_object_open_opts, options, .btf_custom_path = types_path);
	struct requests_bpf *object = requests->object = requests_bpf__open_opts(&options);

	if (!object)
		return fail_errno(err, "opening the BPF programs that time requests");
	if (!kernel_types_write(types_fd, bpf_object__btf(object->obj), err))
		return false;
	choose_programs(object, requests->options->request_function);
	bpf_map__set_autocreate(object->maps.ring, false);
	bpf_map__set_max_entries(object->maps.request_ring, ring_bytes());
	if (bpf_map__reuse_fd(object->maps.threads, programs_threads_fd(programs)) == 0 &&
	    requests_bpf__load(object) == 0 && requests_bpf__attach(object) == 0)
		return true;
	error_set_errno(err, "the kernel refused the BPF programs that time requests");
	error_advise(err, "record without --requests, or set DWELL_BPF_LOG=FILE for the details");
	return false;
}

struct bpf_requests *bpf_requests_open(struct programs *programs, const struct record_options *options,
				       struct event_sink sink, struct error *err)
{
	AUTO(bpf_requests) struct bpf_requests *requests = NEW(struct bpf_requests);
	struct timespec jiffy = {0};

	clock_getres(CLOCK_MONOTONIC_COARSE, &jiffy);
	*requests = (struct bpf_requests){.options = options, .sink = sink, .jiffy_ns = jiffy.tv_nsec};
	if (!load(requests, programs, err))
		return NULL;

	struct requests_bpf *object = requests->object;
	struct function_programs hooks = {object->progs.on_entry, object->progs.on_exit,
					  bpf_map__fd(object->maps.call_sites),
					  &object->bss->caller_controls};
	if (options->request_function &&
	    !(requests->probes = function_probes_open(options, hooks, sink, err)))
		return NULL;
	requests->ring = ring_buffer__new(bpf_map__fd(requests->object->maps.request_ring), take_record,
					  requests, NULL);
	if (requests->ring)
		return TAKE(requests);
	error_set_errno(err, "mapping the BPF ring of requests");
	return NULL;
}

void bpf_requests_free(struct bpf_requests *requests)
{
	if (!requests)
		return;
	function_probes_free(requests->probes);
	ring_buffer__free(requests->ring);
	requests_bpf__destroy(requests->object);
	forget_names(requests);
	free(requests);
}

static void sweep(struct bpf_requests *requests, enum request_drain kind)
{
	LIBBPF_OPTS(bpf_test_run_opts, run);

	requests->object->bss->request_sweep =
		(struct request_sweep){kind == DRAIN_ROUTINE ? QUIET_NS : 0, kind == DRAIN_AT_END};
	if (!requests->probes) {
		bpf_prog_test_run_opts(bpf_program__fd(requests->object->progs.sweep_connections), &run);
	} else if (kind == DRAIN_AT_END) {
		bpf_prog_test_run_opts(bpf_program__fd(requests->object->progs.sweep_calls), &run);
	}
	requests->swept_ns = requests->now_ns;
}

static void note_losses(struct bpf_requests *requests)
{
	struct request_tallies now = requests->object->bss->request_tallies;

	if (now.dropped > requests->noted.dropped) {
		event_emit(requests->sink,
			   &(struct event){.type = EVENT_LOSS,
					   .time_ns = requests->now_ns,
					   .loss.records = now.dropped - requests->noted.dropped});
		event_emit_passing_note(
			requests->sink, requests->now_ns,
			"Requests came faster than dwell could read them, or on more than 65,536 "
			"connections, so some are missing from the counts.");
	}
	if (now.abandoned > requests->noted.abandoned)
		event_emit_passing_note(
			requests->sink, requests->now_ns,
			"Some calls of the function were left without returning, as by a panic or a "
			"longjmp. They are not counted.");
	if (now.unseen > requests->noted.unseen)
		event_emit_passing_note(
			requests->sink, requests->now_ns,
			"The function is called so often that dwell times it from its callers. Some calls "
			"from a new caller ended before that had a probe, and are not counted.");
	requests->noted = now;
}

static void note_absence(const struct bpf_requests *requests)
{
	if (requests->probes)
		function_probes_explain_absence(requests->probes, requests->now_ns);
	else
		event_emit_note(
			requests->sink, requests->now_ns,
			"No request was answered on an accepted TCP or Unix socket. Record while there is "
			"load, "
			"with --children if workers serve it, or time a function with --requests=FUNCTION.");
}

void bpf_requests_take_mapping(struct bpf_requests *requests, const struct event *event)
{
	if (requests && requests->probes && !requests->has_ended)
		function_probes_take_mapping(requests->probes, event);
}

void bpf_requests_drain(struct bpf_requests *requests, enum request_drain kind)
{
	if (!requests || requests->has_ended)
		return;
	requests->has_ended = kind == DRAIN_AT_END;
	requests->now_ns = monotonic_ns();
	if (kind != DRAIN_ROUTINE || requests->now_ns - requests->swept_ns >= SWEEP_INTERVAL_NS)
		sweep(requests, kind);
	if (requests->names.count > NAMES_MAX)
		forget_names(requests);
	ring_buffer__consume(requests->ring);
	note_losses(requests);
	if (requests->has_ended && !requests->records)
		note_absence(requests);
	if (requests->probes && !requests->has_ended)
		function_probes_update(requests->probes, requests->records, requests->now_ns);
}
