/* The analysis's own copy of the sites. All zeroes is empty. */
#ifndef ANALYSIS_TRACING_SITE_INDEX_H
#define ANALYSIS_TRACING_SITE_INDEX_H

#include "probes/site.h"

struct indexed_site {
	struct site site;
	uint64_t planted_until; /* its breakpoint can outlast its probe by a while */
};

struct site_index {
	VEC(struct indexed_site) by_number;
	struct map by_location; /* to a number plus one */
	struct map by_run;	/* the same, from each address between a call and its site */
	struct map by_branch;	/* the same, from each address in a branch, and from its end */
};

void site_index_free(struct site_index *index);
void site_index_update(struct site_index *index, const struct site *site, uint64_t time);

/* NULL if there is no such site. */
const struct site *site_index_find(const struct site_index *index, uint32_t number);
#define AT_ANY_TIME 0
/* The site whose breakpoint a thread has hit, if it is at this address inside the handler. */
const struct site *site_index_trapped_at(const struct site_index *index, struct location location,
					 uint64_t time);
/*
 * Whether a thread at this address is still on its way through a probed branch. The kernel moves
 * ip past a branch before it takes it, and an inline thunk goes on after its probe.
 */
bool site_index_is_branching(const struct site_index *index, struct location location,
			     bool is_in_kernel, uint64_t time);
/* Whether a thread at this address may have returned from a call that a probe has yet to end. */
bool site_index_is_returning(const struct site_index *index, struct location location,
			     uint64_t time);

#endif
