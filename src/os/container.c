// Docker, containerd, CRI-O and Podman all put a container's ID of 64 hex digits in its cgroup's name.
#include "os/container.h"

#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <xxhash.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

enum {
	ID_DIGITS = 64,
	SHORT_ID_DIGITS = 12,
	NAMES_KEPT = 1024,           // Kubernetes allows 110 pods on a node by default.
	DOCKER_CONFIG_MAX = 4 << 20, // It holds the container's environment and mounts.
};

void container_names_free(struct container_names *names)
{
	id_map_for_each (entry, &names->by_id)
		free(entry->pointer);
	id_map_free(&names->by_id);
}

// The kubelet links each container's log as POD_NAMESPACE_CONTAINER-ID.log. None of the names has a "_".
static char *kubernetes_name(const char *root, const char *id)
{
	AUTO_FREE char *pattern = format_string("%s/var/log/containers/*_*-%s.log", root, id);
	char *name = NULL;
	glob_t found;

	if (glob(pattern, GLOB_NOSORT, NULL, &found) == 0) {
		name = copy_string(strrchr(found.gl_pathv[0], '_') + 1);
		*strrchr(name, '-') = '\0';
	}
	globfree(&found);
	return name;
}

// Of the members called "Name" in Docker's file, only the container's own starts with a slash.
static char *docker_name(const char *root, const char *id)
{
	static const char MEMBER[] = "\"Name\":\"/";
	AUTO_FREE char *path = format_string("%s/var/lib/docker/containers/%s/config.v2.json", root, id);
	AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, path, NULL);
	AUTO_FREE char *config = fd < 0 ? NULL : file_read_all(fd, DOCKER_CONFIG_MAX, NULL, NULL);
	char *name = config ? strstr(config, MEMBER) : NULL;

	if (!name)
		return NULL;
	name += strlen(MEMBER);
	return copy_string(strsep(&name, "\""));
}

// A container's first process may start before its name is on the disk, so only a success is remembered.
static char *name_of_id(struct container_names *names, const char *id)
{
	uint64_t key = XXH3_64bits(id, ID_DIGITS);
	const char *root = names->root ?: "";
	char *name = id_map_find(&names->by_id, key);

	if (!name && (name = kubernetes_name(root, id) ?: docker_name(root, id))) {
		if (names->by_id.count >= NAMES_KEPT)
			container_names_free(names);
		id_map_put(&names->by_id, key, name);
	}
	return name ? copy_string(name) : format_string("%.*s", SHORT_ID_DIGITS, id);
}

// The outermost container counts, as only its engine is the host's.
char *container_of_cgroup(struct container_names *names, const char *cgroup)
{
	static const char LXC_PREFIX[] = "lxc.payload.";
	AUTO_FREE char *copy = copy_string(cgroup);

	for (char *rest = copy, *folder; (folder = strsep(&rest, "/"));) {
		if (starts_with(folder, LXC_PREFIX))
			return copy_string(folder + strlen(LXC_PREFIX));
		// Podman's and CRI-O's monitor runs beside the container, under the same ID.
		if (strstr(folder, "-conmon-"))
			continue;
		for (char *word; (word = strsep(&folder, "-.:"));)
			if (strlen(word) == ID_DIGITS && strspn(word, "0123456789abcdef") == ID_DIGITS)
				return name_of_id(names, word);
	}
	return NULL;
}
