// Throws through a cleanup to a handler, for compare_walks to step through.
#include <csignal>

#include "workload.h"

static volatile int cleanups;

struct Guard {
	~Guard()
	{
		cleanups = cleanups + 1;
	}
};

NAMED static void thrower(int size)
{
	throw size;
}

// Its callers are found through the frame pointer, which the throw replaces.
NAMED static void relay(int size)
{
	Guard guard;

	*static_cast<volatile char *>(__builtin_alloca(size)) = 0;
	thrower(size);
}

NAMED static void catcher(int size)
{
	*static_cast<volatile char *>(__builtin_alloca(size)) = 0;
	try {
		relay(size);
	} catch (int) {
		STAY_ON_STACK();
	}
}

int main()
{
	catcher(8); // Binds the functions, which would take most of the steps.
	raise(SIGUSR2);
	catcher(8);
	_exit(0);
}
