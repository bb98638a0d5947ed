/* libFuzzer's entry point, which each target defines. */
#ifndef FUZZ_FUZZ_H
#define FUZZ_FUZZ_H

#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline int fuzz_file(const void *data, size_t size)
{
	int fd = memfd_create("input", 0);

	if (fd < 0 || write(fd, data, size) != (ssize_t)size)
		abort();
	return fd;
}

#endif
