/* A program with Python inside it. */
#include "../harness.h"

int Py_BytesMain(int argc, char **argv);

REAL int host(int argc, char **argv)
{
	int status = Py_BytesMain(argc, argv);

	KEEP_FRAME();
	return status;
}

int main(int argc, char **argv)
{
	return host(argc, argv);
}
