/*
 * The history trusts its intervals: it indexes by their numbers, and walks their paths. So what
 * comes from a file is checked first. A check returns the fault in a few words, or NULL.
 * Private to src/store.
 */
#ifndef STORE_CHECK_H
#define STORE_CHECK_H

#include "history/history.h"

/* What the intervals so far have defined. All zeroes is the start of a run. */
struct checker {
	struct map known[TABLES]; /* sets of numbers; a function has its kind, plus one */
	const char *problem;
	size_t last_node;
	uint64_t end_ns;
};

const char *check_run(const struct run_info *run);
/* As the run's next. Only the first may have nodes. */
const char *check_interval(struct checker *checker, const struct run_info *run,
			   const struct interval *interval);
void checker_free(struct checker *checker);

#endif
