// Containers, regular expressions, exceptions and threads, for as many milliseconds as the argument says.
#include <algorithm>
#include <chrono>
#include <map>
#include <regex>
#include <stdexcept>
#include <string>
#include <thread>

static size_t total;

__attribute__((noinline)) static void refuse(const std::string &word)
{
	if (word.size() > 2)
		throw std::runtime_error(word);
}

__attribute__((noinline)) static void work(std::chrono::milliseconds duration)
{
	const std::regex pattern("[0-9]+7[0-9]*");

	for (auto end = std::chrono::steady_clock::now() + duration;
	     std::chrono::steady_clock::now() < end;) {
		std::map<std::string, int> counts;

		for (int i = 0; i < 300; i++)
			counts[std::to_string(i * 7919)] += std::regex_match(std::to_string(i), pattern);
		try {
			refuse(counts.rbegin()->first);
		} catch (const std::exception &) {
			total += counts.size();
		}
	}
}

int main(int, char **argv) // NOLINT(bugprone-exception-escape): an abort fails the test, as it should.
{
	std::chrono::milliseconds half(std::stoi(argv[1]) / 2);

	work(half);
	std::thread(work, half).join();
	return total == 0;
}
