/*
 * One unit with megabytes of debug information. It defines no strong symbol, so a program can be
 * linked from hundreds of copies, and then it runs in all of them by turns.
 */
#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <future>
#include <map>
#include <random>
#include <regex>
#include <vector>

inline std::vector<unsigned long (*)(unsigned long)> &units()
{
	static std::vector<unsigned long (*)(unsigned long)> all;

	return all;
}

static unsigned long work(unsigned long seed)
{
	std::minstd_rand random(seed);
	std::vector<unsigned long> numbers(500);

	std::generate(numbers.begin(), numbers.end(), [&] { return random(); });
	std::sort(numbers.begin(), numbers.end(), [](auto a, auto b) { return a > b; });
	return numbers[0];
}

__attribute__((constructor)) static void enlist()
{
	units().push_back(work);
}

__attribute__((weak)) int main()
{
	std::puts("ready");
	std::fflush(stdout);
	for (unsigned long seed = 1;;)
		for (auto unit : units())
			seed = unit(seed);
}
