/* A source finder that keeps a few modules' debug information open. It serves one run. */
#ifndef BINARY_SOURCE_CACHE_H
#define BINARY_SOURCE_CACHE_H

#include "binary/module_store.h"
#include "model/source_finder.h"

/* For a live run, whose files are open, even if they have been deleted since. */
struct source_finder source_cache_of_store(const struct module_store *store);
/* For a recording. A file is looked for at its path, and is read if it has the right build ID. */
struct source_finder source_cache_of_files(const string_list *debug_dirs);
/* All zeroes is fine. */
void source_cache_destroy(struct source_finder finder);

#endif
