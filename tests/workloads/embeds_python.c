// Loads Python's library, the first argument, and runs it with the others.
#include <dlfcn.h>
#include <stddef.h>

int main(int argc, char **argv)
{
	void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
	int (*run)(int, char **) = library ? dlsym(library, "Py_BytesMain") : NULL;

	return run ? run(argc - 1, argv + 1) : 1;
}
