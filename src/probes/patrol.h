/*
 * The rounds that look after probes that are in place: it rechecks their code and breakpoints, and
 * sweeps them from forked children. For one thread.
 */
#ifndef PROBES_PATROL_H
#define PROBES_PATROL_H

#include "probes/attachments.h"

/* Its owner sets the first three, which must outlive it. The rest begin as zeroes. */
struct patrol {
	struct probe_guard *guard;
	struct site_links *links;
	struct attachments *attachments;
	id_list waiting; /* the functions that this round of checks has yet to reach */
	uint64_t rests_until;
	uint64_t covers_rest_until;
	bool is_sweep_wanted;
	uint64_t next_sweep_allowed;
};

void patrol_free(struct patrol *patrol);

/*
 * Both append a result for each function that loses its probes. The first is for every function,
 * and outside the round. The second goes on with the round briefly, or makes a whole new one.
 */
void patrol_recheck_all(const struct patrol *patrol, struct recheck recheck,
			attach_result_list *results);
void patrol_go_on(struct patrol *patrol, bool is_whole, attach_result_list *results);

/* As site_links_review_covers(), but less often where there are many processes to look at. */
void patrol_review_covers(struct patrol *patrol);

void patrol_want_sweep(struct patrol *patrol);
/* UINT64_MAX while none is wanted. */
uint64_t patrol_next_sweep(const struct patrol *patrol);
void patrol_sweep_if_due(struct patrol *patrol);

#endif
