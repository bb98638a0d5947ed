// A generator that is started 5 times, resumed 10 times for each start, and destroyed.
#include "../harness.h"

#include <coroutine>

struct Numbers {
	struct promise_type {
		Numbers get_return_object()
		{
			return { std::coroutine_handle<promise_type>::from_promise(*this) };
		}
		static std::suspend_always initial_suspend()
		{
			return {};
		}
		static std::suspend_always final_suspend() noexcept
		{
			return {};
		}
		static std::suspend_always yield_value(int)
		{
			return {};
		}
		static void return_void()
		{
		}
		static void unhandled_exception()
		{
		}
	};
	std::coroutine_handle<promise_type> handle;
};

__attribute__((noinline)) Numbers produce(int count)
{
	for (int i = 0; i < count; i++)
		co_yield i;
}

int main()
{
	Numbers (*volatile start)(int) = produce;

	pause_for_test();
	for (int i = 0; i < 5; i++) {
		const Numbers numbers = start(9);

		while (!numbers.handle.done())
			numbers.handle.resume();
		numbers.handle.destroy();
	}
}
