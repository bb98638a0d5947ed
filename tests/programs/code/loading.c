/* What the loader and the linker make of a program. */
#include "../harness.h"

#define CALLS 30

static volatile long sink;

/* No code reads these pages before they are passed on. */
static const char pages[1 << 20] __attribute__((aligned(65536))) = {
	[300000] = 'g', 'e', 't', [600000] = 'p', 'u', 't',
};

/* A linker can fold these two into one. */
__attribute__((noinline)) void hash_user(void)
{
	sink += 7;
}

__attribute__((noinline)) void hash_order(void)
{
	sink += 7;
}

REAL void query(const char *text)
{
	sink += (long)text;
}

REAL void wait_for_work(long seconds)
{
	nap(seconds * 1000 * MS);
}

/* As a newer compiler's name might be, this is mangled in a way that no demangler knows. */
REAL void unreadable(void) __asm__("_ZN6engine4scanIQ9inventionEEvv");

REAL void unreadable(void)
{
	sink++;
}

int main(int argc, char **argv)
{
	if (is_mode(argc, argv, "wait"))
		wait_for_work(strtol(argv[2], NULL, 10));
	for (int i = 0; i < CALLS; i++) {
		hash_user();
		query(pages + (i % 3 ? 300000 : 600000));
	}
	hash_order();
	unreadable();
	say("calls", CALLS);
	return 0;
}
