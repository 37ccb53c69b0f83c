// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Times requests on accepted sockets: from the first read after a reply, to the last write before the next.
#pragma once

#include "sources/bpf/program/request_ring.h"
#include "sources/bpf/program/sockets.h"

enum { SOCK_STREAM = 1, MSG_ERRQUEUE = 0x2000, ENDPOINTS_MAX = 4096 };

// A write after so long a pause is a message of the server's own, such as its farewell to an idle client.
// Apache and Node.js send that after 5 s.
static const uint64_t REPLY_PAUSE_MAX_NS = 4000000000;

// The verifier knows the type of a hook's argument, but not of a socket that was found by its descriptor.
#ifdef __TARGET_ARCH_arm64
#define FIELD(pointer, member) BPF_CORE_READ(pointer, member)
#define INODE_OF(sk) BPF_CORE_READ(sk, sk_socket, file, f_inode, i_ino)
#define TCP_OF(sk) (FIELD(sk, sk_protocol) == IPPROTO_TCP ? (struct tcp_sock *)(sk) : NULL)
#else
#define FIELD(pointer, member) ((pointer)->member)
#define INODE_OF(sk) ((sk)->sk_socket->file->f_inode->i_ino)
#define TCP_OF(sk) bpf_skc_to_tcp_sock(sk)
#endif

struct connection {
	uint64_t sk, endpoint;
	uint32_t side;      // enum socket_side
	uint32_t write_seq; // TCP's, as the request began.
	// The end that was last reported. Whoever changes it makes the report: a read, or a sweep.
	uint64_t reported_ns;
	uint64_t sent_ns;      // Where this side connected: when it began its last call.
	uint64_t awaits_reply; // To that call.
	struct timed_request request;
};

// By the socket's inode number.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, OPEN_REQUESTS_MAX);
	__type(key, uint64_t);
	__type(value, struct connection);
} connections SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, ENDPOINTS_MAX);
	__type(key, uint64_t);
	__type(value, struct endpoint);
} endpoints SEC(".maps");

// The reply that a thread read last. An event loop passes it on to its client before it waits again.
struct last_reply {
	struct upstream_call call;
	uint64_t blocked_ns; // The thread's total then.
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct last_reply);
} last_replies SEC(".maps");

struct request_sweep request_sweep;

INLINE void read_endpoint(struct sock *sk, uint32_t side, struct endpoint *endpoint)
{
	struct socket_state *socket = &endpoint->socket;
	bool is_own = side == SIDE_ACCEPTED;

	socket->family = FIELD(sk, __sk_common.skc_family);
	if (socket->family != AF_UNIX) {
		socket->port =
			is_own ? FIELD(sk, __sk_common.skc_num) : bpf_ntohs(FIELD(sk, __sk_common.skc_dport));
		read_inet_address(address_of(sk), is_own, socket);
		return;
	}
	struct unix_address *address =
		is_own ? READ(struct unix_sock, sk, addr)
		       : READ(struct unix_sock, READ(struct unix_sock, sk, peer), addr);
	uint64_t size = (uint32_t)BPF_CORE_READ(address, len) - sizeof(uint16_t); // Less the family.

	barrier_var(size);
	if (size <= UNIX_PATH_BYTES &&
	    !bpf_probe_read_kernel(endpoint->path, size,
				   (void *)(MEMBER(struct unix_address, address, name) + sizeof(uint16_t))))
		endpoint->path_size = size;
}

static __noinline uint64_t register_endpoint(struct sock *sk, uint32_t side)
{
	union {
		struct endpoint endpoint;
		uint64_t words[sizeof(struct endpoint) / sizeof(uint64_t)];
	} found = {.words = {0}};
	uint64_t hash = 0;

	read_endpoint(sk, side, &found.endpoint);
#pragma unroll
	for (uint32_t i = 0; i < sizeof(found) / sizeof(uint64_t); i++) {
		hash = (hash ^ found.words[i]) * 0x9e3779b97f4a7c15ULL; // 2^64 over the golden ratio.
		hash ^= hash >> 32;
	}
	hash |= 1;
	if (!bpf_map_lookup_elem(&endpoints, &hash))
		bpf_map_update_elem(&endpoints, &hash, &found.endpoint, BPF_ANY);
	return hash;
}

static const struct connection new_connection;

static __noinline struct connection *add_connection(struct sock *sk, uint64_t inode)
{
	uint64_t address = address_of(sk);

	bpf_map_update_elem(&connections, &inode, &new_connection, BPF_NOEXIST);
	struct connection *connection = bpf_map_lookup_elem(&connections, &inode);
	if (!connection) {
		count_dropped_request();
		return NULL;
	}
	connection->sk = address;
	connection->side = FIELD(sk, __sk_common.skc_family) == AF_UNIX ? unix_side(address)
			   : tcp_was_accepted(address)                  ? SIDE_ACCEPTED
									: SIDE_CONNECTED;
	connection->endpoint = register_endpoint(sk, connection->side);
	return connection;
}

// NULL unless it is a TCP or Unix stream.
INLINE struct connection *connection_of(struct sock *sk)
{
	if (FIELD(sk, sk_type) != SOCK_STREAM ||
	    (FIELD(sk, sk_protocol) != IPPROTO_TCP && FIELD(sk, __sk_common.skc_family) != AF_UNIX))
		return NULL;
	uint64_t inode = INODE_OF(sk);
	struct connection *connection = bpf_map_lookup_elem(&connections, &inode);

	return connection || !inode ? connection : add_connection(sk, inode);
}

INLINE void read_reply(struct connection *connection, const struct tcp_sock *tcp, const struct thread *thread)
{
	struct last_reply *last = bpf_task_storage_get(&last_replies, bpf_get_current_task_btf(), 0,
						       BPF_LOCAL_STORAGE_GET_F_CREATE);

	connection->awaits_reply = false;
	if (!last)
		return;
	last->call = (struct upstream_call){
		connection->endpoint, connection->sent_ns, bpf_ktime_get_ns(),
		tcp ? (uint32_t)bpf_jiffies64() - FIELD(tcp, inet_conn.icsk_ack.lrcvtime) : 0};
	last->blocked_ns = thread->state_ns[BLOCKED];
}

// Gives the request the call whose reply the thread has just read, if that was made during the request.
INLINE void take_call(struct request_record *record, const struct thread *thread)
{
	struct last_reply *last = bpf_task_storage_get(&last_replies, bpf_get_current_task_btf(), 0, 0);

	if (!last || last->call.sent_ns < record->start_ns || last->blocked_ns != thread->state_ns[BLOCKED])
		return;
	if (last->call.read_ns - last->call.sent_ns > record->call.read_ns - record->call.sent_ns)
		record->call = last->call;
	last->call.sent_ns = 0;
}

// A client that waits for each reply acknowledges it with its next request, or on a Unix socket has read it.
INLINE bool has_reply_in_flight(const struct sock *sk, const struct tcp_sock *tcp)
{
	return tcp ? FIELD(tcp, snd_una) != FIELD(tcp, write_seq) : FIELD(sk, sk_wmem_alloc.refs.counter) > 1;
}

INLINE void report_answered(struct connection *connection)
{
	struct request_record *record = &connection->request.record;
	uint64_t reported_ns = __sync_lock_test_and_set(&connection->reported_ns, record->end_ns);

	if (reported_ns == record->end_ns)
		return;
	record->flags |= reported_ns > record->start_ns ? REQUEST_REVISED : 0;
	report_request(record);
}

INLINE int after_read(struct sock *sk, int result, int flags)
{
	struct thread *thread =
		result > 0 && !(flags & MSG_ERRQUEUE) && sk ? followed(bpf_get_current_task_btf()) : NULL;
	struct connection *connection = thread ? connection_of(sk) : NULL;

	if (!connection)
		return 0;
	struct tcp_sock *tcp = TCP_OF(sk);
	struct request_record *record = &connection->request.record;

	if (connection->side == SIDE_CONNECTED)
		read_reply(connection, tcp, thread);
	// Another thread may have sent the reply, and have lost its CPU before it came to after_write().
	bool has_reply = record->end_ns || (tcp && FIELD(tcp, write_seq) != connection->write_seq);
	if (connection->side != SIDE_ACCEPTED || (record->start_ns && !has_reply))
		return 0;
	uint64_t now_ns = bpf_ktime_get_ns();

	if (record->start_ns) {
		if (!record->end_ns)
			extend_request(&connection->request, thread, now_ns);
		report_answered(connection);
	}
	begin_request(&connection->request, thread, now_ns);
	record->endpoint = connection->endpoint;
	record->flags = has_reply_in_flight(sk, tcp) ? REQUEST_PIPELINED : 0;
	connection->write_seq = tcp ? FIELD(tcp, write_seq) : 0;
	return 0;
}

// A write that wakes a client on this machine often loses its CPU to it before it returns. The reply has left
// by then, so the request ends with its last packet.
INLINE void end_at_departure(struct request_record *record, const struct tcp_sock *tcp,
			     const struct thread *thread)
{
	uint64_t sent_ns = FIELD(tcp, tcp_wstamp_ns);

	if (FIELD(tcp, snd_nxt) != FIELD(tcp, write_seq) || sent_ns <= record->start_ns ||
	    sent_ns >= thread->since_ns)
		return;
	record->runnable_ns -= MIN(record->runnable_ns, thread->since_ns - sent_ns);
	record->end_ns = sent_ns;
}

INLINE int after_write(struct sock *sk, int result)
{
	struct thread *thread = result > 0 && sk ? followed(bpf_get_current_task_btf()) : NULL;
	struct connection *connection = thread ? connection_of(sk) : NULL;

	if (!connection)
		return 0;
	if (connection->side == SIDE_CONNECTED && !connection->awaits_reply) {
		connection->sent_ns = bpf_ktime_get_ns();
		connection->awaits_reply = true;
	}
	struct tcp_sock *tcp = TCP_OF(sk);

	if (!connection->request.record.start_ns || (tcp && FIELD(tcp, write_seq) == connection->write_seq))
		return 0;
	take_call(&connection->request.record, thread);
	extend_request(&connection->request, thread, bpf_ktime_get_ns());
	if (tcp)
		end_at_departure(&connection->request.record, tcp, thread);
	return 0;
}

SEC("tp_btf/sock_recv_length")
int BPF_PROG(on_read, struct sock *sk, int result, int flags)
{
	(void)ctx;
	return after_read(sk, result, flags);
}

SEC("tp_btf/sock_send_length")
int BPF_PROG(on_write, struct sock *sk, int result)
{
	(void)ctx;
	return after_write(sk, result);
}

// Before Linux 6.3 there are no such tracepoints, and each protocol's own hooks stand in. Those for reading
// run as the data is copied: an fexit program would miss the read that a thread was already waiting in.
SEC("tp_btf/tcp_rcv_space_adjust")
int BPF_PROG(on_tcp_read, struct sock *sk)
{
	(void)ctx;
	return after_read(sk, 1, 0);
}

// From here on, each is named after its function, and the loader leaves out those that the kernel lacks.
SEC("fexit/unix_stream_read_actor")
int BPF_PROG(unix_stream_read_actor, void *packet, int skip, int size, struct unix_stream_read_state *state,
	     int result)
{
	(void)ctx, (void)packet, (void)skip, (void)size;
	return after_read(state->socket->sk, result, 0);
}

#define AFTER_WRITE(function, argument_count)                                                                \
	SEC("fexit/" #function) int function(const uint64_t *arguments)                                      \
	{                                                                                                    \
		return after_write(((struct socket *)arguments[0])->sk, (int)arguments[argument_count]);     \
	}

AFTER_WRITE(inet_sendmsg, 3)
AFTER_WRITE(inet6_sendmsg, 3)
AFTER_WRITE(unix_stream_sendmsg, 3)
AFTER_WRITE(inet_sendpage, 5)
AFTER_WRITE(unix_stream_sendpage, 5)

// The record is copied before it is claimed: a read that begins the next request claims this one first.
static long sweep_connection(void *map, const uint64_t *inode, struct connection *connection,
			     const uint64_t *now_ns)
{
	uint64_t reported_ns = connection->reported_ns;
	bool is_closed = READ(struct sock, connection->sk, sk_socket, file, f_inode, i_ino) != *inode;
	barrier();
	struct request_record record = connection->request.record;
	uint64_t quiet_ns = record.end_ns && record.end_ns < *now_ns ? *now_ns - record.end_ns : 0;

	if (record.end_ns > reported_ns && (is_closed || quiet_ns >= request_sweep.quiet_ns) &&
	    __sync_val_compare_and_swap(&connection->reported_ns, reported_ns, record.end_ns) ==
		    reported_ns) {
		record.flags |= (is_closed ? 0 : REQUEST_PROVISIONAL) |
				(reported_ns > record.start_ns ? REQUEST_REVISED : 0);
		report_request(&record);
	} else if (request_sweep.is_last && record.start_ns && !record.end_ns && !is_closed) {
		record.end_ns = MAX(*now_ns, record.start_ns);
		record.flags |= REQUEST_UNFINISHED;
		report_request(&record);
	}
	if (is_closed || quiet_ns > REPLY_PAUSE_MAX_NS)
		bpf_map_delete_elem(map, inode);
	return 0;
}

// The reader runs this. It reports the requests that no next one has followed, and forgets closed sockets.
SEC("syscall")
int sweep_connections(void *context)
{
	uint64_t now_ns = bpf_ktime_get_ns();

	(void)context;
	bpf_for_each_map_elem(&connections, sweep_connection, &now_ns, 0);
	return 0;
}
