/* A shared library, built more than once. LIBRARY_ENTRY tells the copies apart. */
#include "../harness.h"

#ifndef LIBRARY_ENTRY
#define LIBRARY_ENTRY library_entry
#endif

static REAL long twin(long value)
{
	return value + 1;
}

REAL long LIBRARY_ENTRY(long calls)
{
	long sum = 0;

	for (long i = 0; i < calls; i++)
		sum += twin(i);
	return sum;
}
