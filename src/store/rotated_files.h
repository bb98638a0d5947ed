/*
 * The files of --rotate. For -w run.db they are run-20270131T093000.250Z.db and so on, after the
 * time at which each begins, so that their names sort by age. Private to src/store.
 */
#ifndef STORE_ROTATED_FILES_H
#define STORE_ROTATED_FILES_H

#include "base/error.h"

/* A path that no file has yet. The caller frees it. */
char *rotated_files_new_path(const char *base, uint64_t unix_ns);
/* Whether a proftop is writing any of the files. */
bool rotated_files_are_claimed(const char *base);
/*
 * Deletes the oldest files, until `keep` are left with the one being written. A file counts only
 * if it says itself that --rotate wrote it under the name that it has.
 */
int rotated_files_prune(const char *base, const char *current, uint64_t keep, struct error *error);

#endif
