/* The main() of every unit test program. An argument picks tests by name, with * and ?. */
#include <locale.h>
#include <time.h>

#include "support.h"

struct registered_test {
	struct CMUnitTest test;
	int line;
};

static VEC(struct registered_test) registered;

void register_test(const char *name, CMUnitTestFunction function, int line)
{
	vec_push(&registered, { { .name = name, .test_func = function }, line });
}

static int compare_lines(const void *first, const void *second)
{
	const struct registered_test *a = first, *b = second;

	return COMPARE(a->line, b->line);
}

int main(int argc, char **argv)
{
	VEC(struct CMUnitTest) tests = { 0 };

	/* Saved screens have UTF-8 text, and times of day in UTC. */
	if (!registered.count || !setlocale(LC_CTYPE, "C.UTF-8") || setenv("TZ", "UTC", 1))
		return 1;
	tzset();
	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	vec_sort(&registered, compare_lines);
	vec_each(entry, &registered)
		vec_push(&tests, entry->test);

	int failures = _cmocka_run_group_tests(argv[0], tests.items, tests.count, NULL, NULL);

	vec_free(&tests);
	vec_free(&registered);
	return failures != 0;
}
