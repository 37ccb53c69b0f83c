// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The kernel's types for files, sockets, pipes and polling, as far as the programs read them.
// A name that ends in `___` and a version is another layout of the same type.
#pragma once

#include "sources/bpf/program/kernel.h"

enum { S_IFMT = 0170000, S_IFSOCK = 0140000, S_IFIFO = 0010000 };
enum { AF_UNIX = 1, AF_INET = 2, AF_INET6 = 10, SOCK_DGRAM = 2, IPPROTO_TCP = 6, IPPROTO_UDP = 17 };
enum { TCP_ESTABLISHED = 1, TCP_SYN_SENT = 2, TCP_LISTEN = 10 };
enum { RCV_SHUTDOWN = 1, SOCK_BINDADDR_LOCK = 4, SOCK_BINDPORT_LOCK = 8 };
enum { POLLIN = 1, POLLOUT = 4 };

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct vfsmount {
	struct dentry *mnt_root;
};

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
};

struct file___6_1 {
	struct {
		long counter;
	} f_count;
};

struct file___6_13 {
	struct {
		struct {
			long counter; // One less than the references.
		} refcnt;
	} f_ref;
};

struct vm_area_struct {
	unsigned long vm_start, vm_end;
	struct mm_struct *vm_mm;
	struct file *vm_file;
};

struct vm_fault {
	struct vm_area_struct *vma;
	unsigned long address;
};

struct pipe_inode_info {
	unsigned head, tail, max_usage, readers, writers;
};

struct in6_addr {
	uint8_t bytes[16];
};

struct sock_common {
	uint32_t skc_daddr, skc_rcv_saddr;
	uint16_t skc_dport, skc_num, skc_family;
	uint8_t skc_state;
	struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
};

struct sk_buff {
	uint16_t transport_header, network_header;
	uint8_t *head;
};

struct sk_buff_head {
	struct sk_buff *next;
	uint32_t qlen;
};

struct sock {
	struct sock_common __sk_common;
	struct sk_buff_head sk_receive_queue;
	uint16_t sk_type, sk_protocol;
	uint8_t sk_shutdown, sk_userlocks;
	uint32_t sk_ack_backlog, sk_max_ack_backlog;
	struct {
		struct {
			int counter;
		} refs;
	} sk_wmem_alloc;
	struct socket *sk_socket;
};

struct socket {
	struct file *file;
	struct sock *sk;
};

struct inet_bind_bucket {
	int8_t fastreuse;
};

struct inet_connection_sock {
	struct inet_bind_bucket *icsk_bind_hash;
	struct {
		uint32_t lrcvtime;
	} icsk_ack;
};

struct tcp_sock {
	struct inet_connection_sock inet_conn;
	uint64_t bytes_sent, bytes_retrans, bytes_acked, tcp_wstamp_ns;
	uint32_t data_segs_in, data_segs_out;
	uint32_t rcv_nxt, copied_seq, snd_una, snd_nxt, snd_wl1, write_seq;
	uint32_t lsndtime, rcv_tstamp;
};

struct sockaddr_un {
	char sun_path[108];
};

struct unix_address {
	int len;
	struct sockaddr_un name[0];
};

struct unix_sock {
	struct unix_address *addr;
	struct sock *peer;
};

struct unix_stream_read_state {
	struct socket *socket;
};

struct wait_queue_entry {
	void *private;
	struct list_head entry;
};

struct poll_table_entry {
	struct file *filp;
	unsigned key;
	struct wait_queue_entry wait;
};

struct poll_table_page {
	struct poll_table_page *next;
	struct poll_table_entry *entry; // The first that is free.
	struct poll_table_entry entries[0];
};

struct poll_wqueues {
	struct poll_table_page *table;
	struct task_struct *polling_task;
	int inline_index;
	struct poll_table_entry inline_entries[1];
};

struct rb_node {
	unsigned long __rb_parent_color;
	struct rb_node *rb_right, *rb_left;
};

struct rb_root_cached {
	struct rb_node *rb_leftmost;
};

struct eventpoll {
	struct list_head rdllist;
	struct rb_root_cached rbr;
};

struct epitem {
	struct rb_node rbn;
	struct list_head rdllink;
	struct {
		struct file *file;
	} ffd;
	struct eventpoll *ep;
	struct {
		uint32_t events;
	} event;
};

#pragma clang attribute pop
