/* A template whose mangled name is far past the demangler's usual limit of 1,024 characters. */
#include <utility>

#include "../harness.h"

static volatile long sink;

template <int> struct Column {
};

namespace engine
{
template <class... Columns> REAL void scan(Columns... /*columns*/)
{
	sink = sink + 1;
}
} // namespace engine

template <int... Numbers> void scan_all(std::integer_sequence<int, Numbers...> /*numbers*/)
{
	engine::scan(Column<Numbers>{}...);
}

int main()
{
	for (int i = 0; i < 10; i++) {
		scan_all(std::make_integer_sequence<int, 3>{});
		scan_all(std::make_integer_sequence<int, 300>{});
	}
	say("calls", 10);
	return 0;
}
