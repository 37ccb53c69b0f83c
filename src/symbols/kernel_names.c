// Loads /proc/kallsyms, and moves recorded addresses to where the same code lies in this boot.
#include "symbols/kernel_names.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include "base/cursor.h"
#include "base/file.h"
#include "base/id_map.h"
#include "base/number.h"
#include "base/text.h"
#include "base/thread.h"
#include "base/vector.h"
#include "binary/elf_notes.h"
#include "binary/search_paths.h"
#include "symbols/kallsyms.h"

#define OTHER_BUILD UINT64_MAX

enum {
	READ_BYTES = 1 << 16,
	LIST_BYTES_MAX = 1 << 20, // Of /proc/modules, with about 100 bytes a module.
	MODULE_NAME_BYTES = 64,   // The kernel's own limit is 56.
};

struct kernel_names {
	struct kallsyms symbols;
	// perf's copy for the recorded kernel's build. It spares the slow /proc/kallsyms, and serves for any
	// kernel. It may be from another boot, so it says nothing of modules.
	struct kallsyms cached;
	bool is_cached;
	pthread_t reader;
	bool is_reading, is_loaded, is_supplied, is_from_here;
	_Atomic bool is_unwanted;
	uint64_t loaded_ns, reload_after_ns;
	struct id_map
		starts_now; // From a recorded mapping's start to its start in this boot, or OTHER_BUILD.
	const char *problem;
};

struct kernel_names *kernel_names_new(void)
{
	struct kernel_names *names = NEW(struct kernel_names);

	names->reload_after_ns = NS_PER_S;
	return names;
}

// Returns NULL where the file cannot be read, or is no longer wanted.
static char *read_kallsyms(struct kernel_names *names)
{
	AUTO_CLOSE int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
	AUTO(vector) VECTOR(char) text = {0};

	for (ssize_t size = 1; size; text.count += size) {
		vector_reserve(&text, text.count + READ_BYTES + 1);
		size = read(fd, text.items + text.count, READ_BYTES);
		if (size < 0 || names->is_unwanted)
			return NULL;
	}
	text.items[text.count] = '\0';
	return TAKE(text.items);
}

static void *load(void *context)
{
	struct kernel_names *names = context;
	char *text = read_kallsyms(names);

	kallsyms_free(&names->symbols);
	if (text)
		kallsyms_take_text(&names->symbols, text);
	names->loaded_ns = monotonic_ns();
	return NULL;
}

static void await_reader(struct kernel_names *names)
{
	if (names->is_reading)
		pthread_join(names->reader, NULL);
	names->is_reading = false;
}

void kernel_names_free(struct kernel_names *names)
{
	if (!names)
		return;
	names->is_unwanted = true;
	await_reader(names);
	kallsyms_free(&names->symbols);
	kallsyms_free(&names->cached);
	id_map_free(&names->starts_now);
	free(names);
}

void kernel_names_prefetch(struct kernel_names *names)
{
	if (!names->is_loaded)
		names->is_loaded = names->is_reading = thread_start(&names->reader, load, names, NULL);
}

void kernel_names_use(struct kernel_names *names, char *text)
{
	await_reader(names);
	kallsyms_free(&names->symbols);
	kallsyms_take_text(&names->symbols, text);
	names->is_loaded = names->is_supplied = true;
}

static bool has_symbols(struct kernel_names *names)
{
	await_reader(names);
	if (!names->is_loaded)
		load(names);
	names->is_loaded = true;
	if (kallsyms_has_addresses(&names->symbols))
		return true;
	names->problem = "kernel frames have no names, as /proc/kallsyms hides its addresses; run as root, "
			 "with the sysctl kernel.kptr_restrict below 2";
	return false;
}

const char *kernel_names_find(struct kernel_names *names, uint64_t address)
{
	if (!has_symbols(names))
		return NULL;
	const char *name = kallsyms_find(&names->symbols, address);
	if (name || names->is_supplied || monotonic_ns() - names->loaded_ns < names->reload_after_ns)
		return name;
	// A module or a BPF program may have been loaded since.
	names->reload_after_ns *= 4;
	load(names);
	return kallsyms_find(&names->symbols, address);
}

static bool notes_hold_build_id(const char *path, const struct build_id *wanted)
{
	size_t size = 0;
	AUTO_FREE char *notes = file_read_path(path, LIST_BYTES_MAX, &size, NULL);
	struct build_id id;

	return wanted->size && notes_find_build_id(cursor_over(notes, size), sizeof(uint32_t), &id) &&
	       build_id_equal(&id, wanted);
}

void kernel_names_set_origin(struct kernel_names *names, const char *host, const char *release)
{
	struct utsname here;

	names->is_from_here =
		uname(&here) == 0 && strcmp(host, here.nodename) == 0 && strcmp(release, here.release) == 0;
}

static bool is_kernel_text(const struct mapping *mapping)
{
	return mapping->binary && mapping->file_offset &&
	       starts_with(binary_path(mapping->binary), KERNEL_PATH);
}

// perf writes no build IDs to a pipe or a compressed file.
static bool may_be_running_kernel(const struct kernel_names *names, const struct mapping *mapping)
{
	if (!is_kernel_text(mapping))
		return false;
	const struct build_id *id = binary_build_id(mapping->binary);
	return id->size ? notes_hold_build_id("/sys/kernel/notes", id) : names->is_from_here;
}

static void open_cached(struct kernel_names *names, const struct mapping *mapping)
{
	AUTO_CLOSE int fd = is_kernel_text(mapping) ? locate_cached_kallsyms(binary_home(mapping->binary),
									     binary_build_id(mapping->binary))
						    : -1;

	names->is_cached = fd >= 0 && kallsyms_map_kernel(&names->cached, fd);
}

void kernel_names_prefetch_recorded(struct kernel_names *names, struct address_space space)
{
	for (size_t i = 0; i < space.count && !names->is_loaded && !names->is_cached; i++) {
		open_cached(names, &space.mappings[i]);
		if (!names->is_cached && may_be_running_kernel(names, &space.mappings[i]))
			kernel_names_prefetch(names);
	}
}

// perf ends the kernel's path with the name of a symbol, and gives that symbol's address as the file offset.
static uint64_t anchor_address(const struct kallsyms *symbols, const struct mapping *mapping)
{
	const char *symbol = binary_path(mapping->binary) + strlen(KERNEL_PATH);

	return strcmp(symbol, "_stext") == 0 ? symbols->stext_address : symbols->text_address;
}

static const char *find_cached(struct kernel_names *names, const struct mapping *mapping, uint64_t address)
{
	if (!names->is_cached || !is_kernel_text(mapping))
		return NULL;
	uint64_t anchor = anchor_address(&names->cached, mapping);

	return anchor ? kallsyms_find(&names->cached, address - mapping->file_offset + anchor) : NULL;
}

static uint64_t kernel_start_now(struct kernel_names *names, const struct mapping *mapping)
{
	if (!may_be_running_kernel(names, mapping) || !has_symbols(names))
		return 0;
	uint64_t now = anchor_address(&names->symbols, mapping);
	// A release may be rebuilt under its old name, so without an ID the kernel must not have moved
	// either.
	if (!binary_build_id(mapping->binary)->size && now != mapping->file_offset)
		return 0;
	return now ? mapping->start + now - mapping->file_offset : 0;
}

// The path is a file's, as ".../snd-pcm.ko.xz", or "[snd_pcm]".
static uint64_t module_start_now(const struct mapping *mapping, bool same_layout)
{
	const char *file = basename(binary_path(mapping->binary));
	char name[MODULE_NAME_BYTES], address[24] = "";

	file += *file == '[';
	snprintf(name, sizeof(name), "%.*s", (int)strcspn(file, ".]"), file);
	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	AUTO_FREE char *modules = file_read_path("/proc/modules", LIST_BYTES_MAX, NULL, NULL);
	for (char *rest = modules, *line; (line = strsep(&rest, "\n"));)
		if (starts_with(line, name) && line[strlen(name)] == ' ')
			sscanf(line, "%*s %*s %*s %*s %*s %23s", address);

	AUTO_FREE char *notes = format_string("/sys/module/%s/notes/.note.gnu.build-id", name);
	const struct build_id *id = binary_build_id(mapping->binary);
	uint64_t start = strtoull(address, NULL, 16);
	// perf has no ID for a module whose file it did not find. It must then lie at the same address.
	return (id->size ? notes_hold_build_id(notes, id) : same_layout && start == mapping->start) ? start
												    : 0;
}

static bool has_same_layout(struct kernel_names *names, struct address_space space)
{
	for (size_t i = 0; i < space.count; i++)
		if (kernel_start_now(names, &space.mappings[i]) == space.mappings[i].start)
			return true;
	return false;
}

static uint64_t start_now(struct kernel_names *names, struct address_space space,
			  const struct mapping *mapping)
{
	uint64_t start = id_map_get(&names->starts_now, mapping->start);

	if (start)
		return start;
	start = starts_with(binary_path(mapping->binary), KERNEL_PATH)
			? kernel_start_now(names, mapping)
			: module_start_now(mapping, has_same_layout(names, space));
	start = start ? start : OTHER_BUILD;
	id_map_set(&names->starts_now, mapping->start, start);
	return start;
}

const char *kernel_names_find_recorded(struct kernel_names *names, struct address_space space,
				       uint64_t address)
{
	const struct mapping *mapping = address_space_find(space, address);

	if (names->is_supplied)
		return kallsyms_find(&names->symbols, address);
	if (!mapping || !mapping->binary)
		return NULL;
	const char *name = find_cached(names, mapping, address);
	if (name)
		return name;
	uint64_t start = start_now(names, space, mapping);
	if (start != OTHER_BUILD)
		return kernel_names_find(names, address - mapping->start + start);
	if (!names->problem && starts_with(binary_path(mapping->binary), KERNEL_PATH))
		names->problem = "kernel frames have no names, as the file does not have the running "
				 "kernel's build ID; run `dwell import` on the machine that recorded it";
	return NULL;
}

const char *kernel_names_problem(const struct kernel_names *names)
{
	return names->problem;
}
