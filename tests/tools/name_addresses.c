// Prints what dwell finds at each ELF address on standard input, as a JSON array a line, innermost first.
#include <fcntl.h>

#include "base/json.h"
#include "binary/symfs.h"
#include "symbols/binary_names.h"
#include "symbols/demangle.h"

static void print_locations(const struct locations *found)
{
	struct json json = {.out = stdout};
	struct readable_name name;

	json_array(&json, NULL);
	for (const struct location *item = found->items; item < found->items + found->count; item++) {
		json_object(&json, NULL);
		json_string(&json, "symbol", item->function);
		json_string(&json, "function", item->function ? demangle(item->function, &name) : NULL);
		json_string(&json, "file", item->file);
		json_unsigned(&json, "line", item->line);
		json_end_object(&json);
	}
	json_end_array(&json);
}

int main(int count, char **arguments)
{
	AUTO(symfs) struct symfs *symfs = symfs_new(count > 2 ? arguments[2] : NULL);
	struct binary_home home = {.root_fd = AT_FDCWD, .symfs = symfs};
	struct error err = {.message = "usage: name_addresses BINARY [SYMFS] < ADDRESSES"};
	AUTO(binary) struct binary *binary = count > 1 ? binary_open(arguments[1], NULL, home, &err) : NULL;
	struct locations found;
	char line[64];

	if (!binary) {
		fprintf(stderr, "%s\n", err.message);
		return 1;
	}
	struct debuginfod *servers = debuginfod_new((struct progress){0});
	struct binary_names *names =
		binary_names_new(binary, (struct binary_names_options){.servers = servers});
	while (fgets(line, sizeof(line), stdin)) {
		binary_names_find(names, strtoull(line, NULL, 16), &found);
		print_locations(&found);
	}
	if (debuginfod_problem(servers))
		fprintf(stderr, "%s\n", debuginfod_problem(servers));
	binary_names_free(names);
	debuginfod_free(servers);
	return 0;
}
