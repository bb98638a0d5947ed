/* A part of a recording, as --from and --to give it. */
#ifndef STORE_PART_H
#define STORE_PART_H

#include <time.h>

#include "base/error.h"

enum moment_kind {
	MOMENT_UNSET,
	MOMENT_AFTER_START,
	MOMENT_TIME_OF_DAY,
	MOMENT_DATE_AND_TIME,
};

struct moment {
	enum moment_kind kind;
	uint64_t ns;	 /* after the start, or else after the minute in `local` */
	struct tm local; /* a time of day has no date in it */
};

/* All zeroes is the whole. */
struct part {
	struct moment from;
	struct moment to;
};

/* A TIME, "14:05", "14:05:30.5" or "2027-01-31 14:05". */
int moment_parse(struct moment *moment, const char *text, struct error *error);

/* In nanoseconds from a recording's start. */
struct part_bounds {
	uint64_t from_ns;
	uint64_t to_ns;
};

struct part_bounds part_resolve(const struct part *part, uint64_t started_unix_ns,
				uint64_t length_ns);
/* For a part that holds no interval: says what the recording covers. */
void part_explain_miss(const char *path, uint64_t started_unix_ns, uint64_t length_ns,
		       struct error *error);

#endif
