/*
 * The history trusts its intervals: it indexes by their numbers, and walks their paths. So what
 * comes from a file is checked first. Both return the fault in a few words, or NULL.
 * Private to src/store.
 */
#ifndef STORE_CHECK_H
#define STORE_CHECK_H

#include "history/history.h"

const char *check_run(const struct run_info *run);
/* As the history's next. Only the first may have definitions. */
const char *check_interval(const struct history *history, const struct interval *interval);

#endif
