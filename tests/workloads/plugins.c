// Waits briefly in one library, and then for long in another that has taken its place. Prints the
// microseconds spent in the second. Built with -DPLUGIN=NAME, it is such a library. Usage: plugins FIRST
// SECOND
#include <dlfcn.h>

#include "workload.h"

#ifdef PLUGIN
static NAMED void PLUGIN(int64_t duration_us)
{
	sleep_us(duration_us);
}

void (*const entry)(int64_t) = PLUGIN;
#else
static NAMED int64_t wait_in(const char *path, int64_t duration_us)
{
	void *library = dlopen(path, RTLD_NOW);
	void (*const *entry)(int64_t) = library ? dlsym(library, "entry") : NULL;

	if (!entry)
		exit(1);

	int64_t start_us = now_us();

	(*entry)(duration_us);

	int64_t spent_us = now_us() - start_us;

	dlclose(library);
	return spent_us;
}

int main(int argc, char **argv)
{
	int64_t second_us = 0;

	for (int i = 0; i < 8 && argc > 2; i++) {
		wait_in(argv[1], 2000);
		second_us += wait_in(argv[2], 100000);
	}
	printf("%lld\n", (long long)second_us);
	return 0;
}
#endif
