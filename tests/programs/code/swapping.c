/*
 * Usage: swapping MILLISECONDS LIBRARY...
 * Loads the libraries in turn at the same address for that long, and then calls into each.
 */
#include <dlfcn.h>

#include "../harness.h"

#define CALLS 10

static void *load(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);

	if (!library)
		abort();
	return library;
}

int main(int argc, char **argv)
{
	void (*functions[2])(void);

	if (argc != 4)
		return 2;
	pause_for_test();
	for (long i = 0, end = now() + strtol(argv[1], NULL, 10) * MS; now() < end; i++)
		dlclose(load(argv[2 + i % 2]));
	for (int i = 0; i < 2; i++)
		functions[i] = (void (*)(void))dlsym(load(argv[2 + i]), i ? "second" : "first");
	pause_for_test();
	for (int i = 0; i < CALLS; i++) {
		functions[0]();
		functions[1]();
	}
	say("calls", CALLS);
	return 0;
}
