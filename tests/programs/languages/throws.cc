// Exceptions and cancellation through traced frames. "busy" runs until its input closes.
#include <atomic>
#include <pthread.h>
#include <stdexcept>
#include <thread>
#include <vector>

#include "../harness.h"

namespace db
{
std::atomic<long> destroyed, thrower_ns;

struct Guard {
	REAL ~Guard()
	{
		destroyed++;
	}
};

REAL long thrower(long i, long work)
{
	thrower_ns += spin(work);
	if (i % 2)
		throw std::runtime_error("odd");
	return i;
}

template <typename T> struct Table {
	REAL T insert(T i, long work)
	{
		Guard guard;
		return thrower(i, work) + 1;
	}
};

REAL void after()
{
	spin(20 * US);
}

REAL long catcher(long rounds, long work, long rest)
{
	Table<long> table;
	long sum = 0;

	for (long i = 0; i < rounds; i++) {
		try {
			sum += table.insert(i, work);
		} catch (const std::runtime_error &) {
			spin(rest);
			sum--;
		}
		if (i % 4 == 1)
			after();
	}
	return sum;
}

REAL void blocked(std::atomic<bool> *inside)
{
	Guard guard;

	*inside = true;
	for (;;)
		pause();
}
} // namespace db

static void *cancelled(void *inside)
{
	db::blocked(static_cast<std::atomic<bool> *>(inside));
	return nullptr;
}

static int run_busy()
{
	std::atomic<bool> done{ false };
	std::atomic<long> wrong{ 0 }, rounds{ 0 };
	std::vector<std::thread> threads;

	threads.reserve(3);
	for (int i = 0; i < 3; i++)
		threads.emplace_back([&] {
			for (; !done; rounds++)
				wrong += db::catcher(100, 5 * US, 0) != 2450;
		});
	pause_for_test();
	done = true;
	for (auto &thread : threads)
		thread.join();
	say("wrong", wrong + (db::destroyed != rounds * 100));
	say("ran", rounds > 0);
	return 0;
}

int main(int argc, char **argv)
{
	std::atomic<bool> inside{ false };
	pthread_t thread;

	if (is_mode(argc, argv, "busy"))
		return run_busy();
	say("sum", db::catcher(200, 1 * MS, 2 * MS));
	say("ns_thrower", db::thrower_ns);
	pthread_create(&thread, nullptr, cancelled, &inside);
	while (!inside)
		nap(MS);
	pthread_cancel(thread);
	pthread_join(thread, nullptr);
	nap(200 * MS);
	say("destroyed", db::destroyed);
	return 0;
}
