/*
 * Source files and lines for reports, from the binaries that a run or a recording names. A file is
 * read only if it has the right build ID, and only the answers are kept.
 */
#ifndef BINARY_SOURCE_CACHE_H
#define BINARY_SOURCE_CACHE_H

#include <sys/types.h>

#include "model/source_finder.h"

/* It serves one run. Files are looked for in the root of `pid`, unless that is 0, and in ours. */
struct source_finder source_cache_create(pid_t pid, const string_list *debug_dirs);
/* All zeroes is fine. */
void source_cache_destroy(struct source_finder finder);

#endif
