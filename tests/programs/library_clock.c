/*
 * A library to preload into a real server. It times every call that the server makes to a few of
 * libc's functions, and keeps a histogram for each in the file that LIBRARY_CLOCK names.
 */
#include "harness.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>

/* tests/bench/server_truth.py has the same three. */
#define FUNCTIONS(X) X(epoll_wait) X(read) X(write) X(recv) X(send) X(writev) X(accept4) X(close)
#define BARS 100000 /* the last has all longer calls */
#define BAR_NS 100

#define AS_INDEX(name) OF_##name,

enum {
	FUNCTIONS(AS_INDEX) FUNCTION_COUNT
};

static long (*histograms)[BARS];

__attribute__((constructor)) static void map_histograms(void)
{
	histograms = mmap(NULL, FUNCTION_COUNT * sizeof(*histograms), PROT_READ | PROT_WRITE,
			  MAP_SHARED, open(getenv("LIBRARY_CLOCK") ?: "", O_RDWR | O_CLOEXEC), 0);
}

/* Each takes up to four integers or pointers. Other constructors can call one before ours has run.
 */
#define AS_WRAPPER(name)                                                                           \
	long timed_##name(long a, long b, long c, long d) __asm__(#name);                          \
	long timed_##name(long a, long b, long c, long d)                                          \
	{                                                                                          \
		static long (*real)(long, long, long, long);                                       \
                                                                                                   \
		if (!real)                                                                         \
			real = dlsym(RTLD_NEXT, #name);                                            \
                                                                                                   \
		long start = now(), result = real(a, b, c, d), bar = (now() - start) / BAR_NS;     \
                                                                                                   \
		if (histograms)                                                                    \
			__atomic_fetch_add(&histograms[OF_##name][bar < BARS ? bar : BARS - 1], 1, \
					   __ATOMIC_RELAXED);                                      \
		return result;                                                                     \
	}

FUNCTIONS(AS_WRAPPER)
