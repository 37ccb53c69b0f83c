// Lives for about 20 ms, half of it in a library that it loads, calls at once and unloads.
// Built with -DPLUGIN=NAME, it is that library.
#include <dlfcn.h>

#include "workload.h"

#ifdef PLUGIN
static NAMED void PLUGIN(void)
{
	spin_us(5000);
}

void enter(void)
{
	PLUGIN();
	STAY_ON_STACK();
}
#else
static NAMED void call_library(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);
	void (*enter)(void) = library ? (void (*)(void))dlsym(library, "enter") : NULL;

	if (!enter)
		exit(1);
	enter();
	dlclose(library);
}

#define CALLER(name)                                                                                         \
	static NAMED void name(const char *path)                                                             \
	{                                                                                                    \
		call_library(path);                                                                          \
		STAY_ON_STACK();                                                                             \
	}
CALLER(call_first)
CALLER(call_second)

int main(int argc, char **argv)
{
	if (argc != 3)
		return 1;
	spin_us(10000);
	call_first(argv[1]);
	call_second(argv[2]); // It is loaded at the address that the first one had.
	return 0;
}
#endif
