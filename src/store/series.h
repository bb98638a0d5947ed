/*
 * The files of --rotate. For -w run.db they are run-20270131T093000.250Z.db and so on, after the
 * time at which each begins, so that their names sort by age. Private to src/store.
 */
#ifndef STORE_SERIES_H
#define STORE_SERIES_H

#include "base/error.h"

/* A path that no file has yet. The caller frees it. */
char *series_new_path(const char *base, uint64_t unix_ns);
/* Whether a proftop is writing any of the files. */
bool series_is_claimed(const char *base);
/*
 * Deletes the oldest files, until `keep` are left with the one being written. A file counts only
 * if it says itself that --rotate wrote it under the name that it has.
 */
int series_prune(const char *base, const char *current, uint64_t keep, struct error *error);

#endif
