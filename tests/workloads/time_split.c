// Spends time in known ways, and prints how many microseconds each function took. Usage: time_split [SCALE]
#include "workload.h"

static NAMED void spin(int64_t duration_us)
{
	spin_us(duration_us);
}

static NAMED void long_sleep(int64_t duration_us)
{
	sleep_us(duration_us);
}

static NAMED void short_sleeps(int count)
{
	while (count--)
		sleep_us(200);
}

static NAMED void alternate_spin(void)
{
	spin_us(3000);
}

static NAMED void alternate_sleep(void)
{
	sleep_us(2000);
}

#define TIME(total_us, call)                                                                                 \
	do {                                                                                                 \
		int64_t start_us = now_us();                                                                 \
		call;                                                                                        \
		(total_us) += now_us() - start_us;                                                           \
	} while (0)

int main(int argc, char **argv)
{
	long scale = argc > 1 ? atol(argv[1]) : 1, spun = 0, slept = 0, napped = 0, busy = 0, idle = 0;

	TIME(spun, spin(scale * 600000));
	TIME(slept, long_sleep(scale * 600000));
	TIME(napped, short_sleeps((int)scale * 1000));
	for (int i = 0; i < scale * 100; i++) {
		TIME(busy, alternate_spin());
		TIME(idle, alternate_sleep());
	}
	printf("{\"spin\": %ld, \"long_sleep\": %ld, \"short_sleeps\": %ld, \"alternate_spin\": %ld, "
	       "\"alternate_sleep\": %ld}\n",
	       spun, slept, napped, busy, idle);
	return 0;
}
