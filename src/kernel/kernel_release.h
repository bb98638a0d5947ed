/* What the name of a kernel says about its faults. */
#ifndef KERNEL_KERNEL_RELEASE_H
#define KERNEL_KERNEL_RELEASE_H

#include <stdbool.h>

/*
 * Whether reading user memory from an interrupt, or under the scheduler's lock, can freeze the
 * machine. The strings are those of `uname -r` and `uname -v`. In doubt, the answer is yes.
 */
bool kernel_release_can_freeze(const char *release, const char *version);

#endif
