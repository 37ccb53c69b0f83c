// Calls functions that recurse, throw and end in a jump, from three threads. Usage: calls FUNCTION COUNT
// It begins on a line of input, and prints each outermost call's nanoseconds.
#include <chrono>
#include <cstring>
#include <stdexcept>
#include <thread>
#include <vector>

#include "../workload.h"

namespace shop
{

// NOLINTNEXTLINE(misc-no-recursion)
NAMED int recurse(int depth)
{
	spin_us(200);
	int sum = depth ? recurse(depth - 1) + 1 : 0;
	STAY_ON_STACK();
	return sum;
}

NAMED void audit()
{
	sleep_us(60000);
}

// Every third call throws, every third catches its own exception, and one in 50 is slow.
NAMED int checkout(int number)
{
	spin_us(500);
	if (number % 50 == 49)
		audit();
	if (number % 3 == 0)
		throw std::runtime_error("sold out");
	try {
		if (number % 3 == 1)
			throw std::runtime_error("try again");
	} catch (const std::exception &) {
		spin_us(500);
	}
	return number;
}

NAMED int finish(int number)
{
	spin_us(1000);
	return number;
}

NAMED int forward(int number)
{
	spin_us(100);
	return finish(number + 1);
}

NAMED int pay(int64_t delay_us)
{
	if (delay_us)
		sleep_us(delay_us);
	return 1;
}

} // namespace shop

// Calls as fast as it can for a while, and then once slowly from another place. Prints the number of fast
// calls.
static int rush()
{
	long calls = 0;

	for (int64_t end_us = now_us() + 600000; now_us() < end_us;)
		calls += shop::pay(0);
	shop::pay(500000);
	printf("%ld\n", calls);
	return 0;
}

static void call(const char *function, int number)
{
	try {
		if (strcmp(function, "recurse") == 0)
			shop::recurse(number % 5);
		else if (strcmp(function, "checkout") == 0)
			shop::checkout(number);
		else
			shop::forward(number);
	} catch (const std::exception &) {
		STAY_ON_STACK();
	}
}

int main(int argc, char **argv)
{
	std::vector<std::thread> threads(3);
	int count = argc == 3 ? (int)strtol(argv[2], nullptr, 10) : 0;

	say_ready();
	getchar();
	if (argc == 3 && strcmp(argv[1], "rush") == 0)
		return rush();
	for (auto &thread : threads)
		thread = std::thread([=] {
			for (int i = 0; i < count; i++) {
				auto start = std::chrono::steady_clock::now();

				call(argv[1], i);
				printf("%ld\n", (long)(std::chrono::steady_clock::now() - start).count());
				sleep_us(1000);
			}
		});
	for (auto &thread : threads)
		thread.join();
}
