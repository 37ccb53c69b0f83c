// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Copies the path of a file or a cgroup, name by name from the leaf. The reader turns it around.
#pragma once

#include "sources/bpf/program/kernel_io.h"
#include "sources/bpf/program/state.h"

enum { PATH_STEPS = 32 }; // One for each folder, and one for each mount.

INLINE void clear_target(struct found_target *target)
{
	__builtin_memset(target, 0, __builtin_offsetof(struct found_target, text));
}

// False once there is no room.
INLINE bool add_name(struct found_target *target, const void *name)
{
	uint64_t used = target->text_size;

	barrier_var(used);
	long size = used < RECORD_STRING_BYTES
			    ? bpf_probe_read_kernel_str(target->text + used, RECORD_STRING_BYTES, name)
			    : 0;
	target->text_size += MAX(size, 0);
	return size > 0;
}

struct path_walk {
	uint64_t mount, dentry;
};

// Moves up one folder or mount. Returns whether to go on.
__noinline int step_up(struct path_walk *walk, struct found_target *target)
{
	if (!walk || !target)
		return false;
	uint64_t mount = walk->mount, dentry = walk->dentry;

	if (dentry == (uint64_t)READ(struct mount, mount, mnt.mnt_root)) {
		walk->dentry = (uint64_t)READ(struct mount, mount, mnt_mountpoint);
		walk->mount = (uint64_t)READ(struct mount, mount, mnt_parent);
		return target->is_cut = walk->mount != mount;
	}
	if (!add_name(target, READ(struct dentry, dentry, d_name.name)))
		return false;
	// A file that is in no folder, such as a memfd, is its own parent.
	walk->dentry = (uint64_t)READ(struct dentry, dentry, d_parent);
	return target->is_cut = walk->dentry != dentry;
}

__noinline int copy_file_path(uint64_t file, struct found_target *target)
{
	struct path_walk walk = {(uint64_t)READ(struct file, file, f_path.mnt) -
					 bpf_core_field_offset(struct mount, mnt),
				 (uint64_t)READ(struct file, file, f_path.dentry)};

#pragma nounroll
	for (int i = 0; i < PATH_STEPS && step_up(&walk, target); i++)
		continue;
	return 0;
}

// Returns the parent, or 0 where the path ends.
__noinline uint64_t step_up_cgroup(uint64_t group, struct found_target *target)
{
	uint64_t parent = (uint64_t)READ(struct cgroup, group, self.parent, cgroup);

	if (!target)
		return 0;
	target->is_cut = parent;
	return parent && add_name(target, READ(struct cgroup, group, kn, name)) ? parent : 0;
}

INLINE void copy_cgroup_path(uint64_t group, struct found_target *target)
{
#pragma nounroll
	for (int i = 0; i < PATH_STEPS && group; i++)
		group = step_up_cgroup(group, target);
}
