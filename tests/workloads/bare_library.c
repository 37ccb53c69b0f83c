// A library that needs no relocation, so that mapping its code is enough. INNER names the function that
// works.
#include "workload.h"

#ifndef INNER
#define INNER inner
#endif

void entry(long turns);

NAMED static void INNER(long turns)
{
	while (turns--)
		STAY_ON_STACK();
}

void entry(long turns)
{
	INNER(turns);
	STAY_ON_STACK();
}
