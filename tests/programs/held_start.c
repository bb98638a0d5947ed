/*
 * A library to preload into proftop. Right after proftop has started the thread that HOLD_AFTER
 * names, its main thread says "held" and waits for a line, as if it had lost its CPU.
 */
#include <dlfcn.h>
#include <pthread.h>

#include "harness.h"

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int pthread_setname_np(pthread_t thread, const char *name)
{
	int (*set_name)(pthread_t, const char *) = dlsym(RTLD_NEXT, "pthread_setname_np");
	const char *wanted = getenv("HOLD_AFTER");
	int status = set_name(thread, name);

	if (wanted && strcmp(name, wanted) == 0) {
		fputs("held\n", stderr);
		getchar();
	}
	return status;
}
