// Alternates between running and sleeping for as many rounds as its argument says, or until it is killed.
#include "workload.h"

static NAMED void work(void)
{
	spin_us(150000);
}

static NAMED void rest(void)
{
	sleep_us(400000);
}

int main(int count, char **arguments)
{
	int64_t rested_us = 0;

	say_ready();
	for (int round = 0; count < 2 || round < atoi(arguments[1]); round++) {
		work();
		int64_t start_us = now_us();
		rest();
		rested_us += now_us() - start_us;
	}
	printf("%lld\n", (long long)rested_us);
	return 0;
}
