// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The few kernel types that the programs use. libbpf finds each member's offset when it loads them.
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

typedef __s8 int8_t;
typedef __u8 uint8_t;
typedef __u16 uint16_t;
typedef __s32 int32_t;
typedef __u32 uint32_t;
typedef __s64 int64_t;
typedef __u64 uint64_t;

#define INLINE static __always_inline
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define random_number bpf_get_prandom_u32

enum {
	TASK_UNINTERRUPTIBLE = 0x2,
	TASK_DEAD = 0x80,
	PF_EXITING = 0x4,
	PF_IO_WORKER = 0x10,
	PF_KTHREAD = 0x200000
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
	unsigned inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned level;
	struct upid numbers[1];
};

struct kernfs_node {
	const char *name;
	uint64_t id;
};

struct cgroup_subsys_state {
	struct cgroup_subsys_state *parent;
	struct cgroup *cgroup;
};

struct cgroup_root {
	int hierarchy_id;
};

struct cgroup {
	struct cgroup_root *root;
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
};

struct list_head {
	struct list_head *next, *prev;
};

struct cgrp_cset_link {
	struct cgroup *cgrp;
	struct list_head cgrp_link;
};

struct css_set {
	struct list_head cgrp_links;
	struct cgroup *dfl_cgrp;
};

struct mm_struct {
	unsigned long arg_start, arg_end, start_stack;
};

struct thread_struct {
#ifdef __TARGET_ARCH_arm64
	struct {
		unsigned long sp;
	} cpu_context;
	struct {
		unsigned long tp_value;
	} uw;
#else
	unsigned long fsbase, sp;
#endif
};

struct qstr {
	const unsigned char *name;
};

struct dentry {
	struct dentry *d_parent;
	struct qstr d_name;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct super_block {
	unsigned long s_magic;
};

struct inode {
	unsigned short i_mode;
	struct super_block *i_sb;
	unsigned long i_ino;
};

struct file {
	struct path f_path;
	struct inode *f_inode;
	void *private_data;
};

struct fdtable {
	unsigned max_fds;
	struct file **fd;
};

struct files_struct {
	struct {
		int counter;
	} count;
	struct fdtable *fdt;
};

struct linux_binprm {
	const char *filename;
};

struct cfs_bandwidth {
	uint64_t quota, throttled_time;
};

struct task_group {
	struct cgroup_subsys_state css;
	struct task_group *parent;
	struct cfs_bandwidth cfs_bandwidth;
};

struct rq {
	uint64_t clock;
};

struct cfs_rq {
	struct rq *rq;
};

struct sched_entity {
	uint64_t sum_exec_runtime, prev_sum_exec_runtime;
	struct cfs_rq *cfs_rq;
};

struct sched_info {
	unsigned long long run_delay, last_queued;
};

struct sigpending {
	struct {
		unsigned long sig[1];
	} signal;
};

struct signal_struct {
	struct sigpending shared_pending;
};

struct task_struct {
	unsigned __state, flags;
	int on_cpu, exit_state, pid, prio;
	struct sched_entity se;
	struct sched_info sched_info;
	struct task_group *sched_task_group;
	struct signal_struct *signal;
	struct sigpending pending;
	struct {
		unsigned long sig[1];
	} blocked;
	struct mm_struct *mm;
	struct task_struct *real_parent, *group_leader;
	struct pid *thread_pid;
	int *clear_child_tid;
	char comm[16];
	struct files_struct *files;
	unsigned long sas_ss_sp, sas_ss_size;
	struct css_set *cgroups;
	uint64_t self_exec_id;
	void *bpf_storage;
	struct thread_struct thread;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop
