// Instantiates enough of the standard library to give hundreds of kilobytes of deeply inlined code.
#include <algorithm>
#include <iostream>
#include <map>
#include <regex>

int main(int count, char **arguments) // NOLINT(bugprone-exception-escape): tests only read its symbols.
{
	std::map<std::string, std::vector<int>> seen;
	std::regex pattern(count > 1 ? arguments[1] : "(a|b)+c");

	for (std::string line; std::getline(std::cin, line);)
		seen[std::regex_replace(line, pattern, "$1")].push_back(line.size());
	for (auto &entry : seen) {
		std::stable_sort(entry.second.begin(), entry.second.end());
		std::cout << entry.first << ' ' << entry.second.front() << '\n';
	}
}
