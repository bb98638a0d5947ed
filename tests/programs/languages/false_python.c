/* Has the symbols of a CPython of the given VERSION, and none of its structures. */
#include "../harness.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#ifndef VERSION
#define VERSION 0
#endif

const unsigned long Py_Version = VERSION;
struct {
	char magic[8];
	unsigned long version;
	unsigned long is_free_threaded;
	char rest[4096];
} _PyRuntime = { { 'x', 'd', 'e', 'b', 'u', 'g', 'p', 'y' }, VERSION, 1, "" };

REAL void _PyEval_EvalFrameDefault(void)
{
	spin(100 * MS);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

int main(void)
{
	pid_t child = fork();

	_PyEval_EvalFrameDefault();
	return child < 0;
}
