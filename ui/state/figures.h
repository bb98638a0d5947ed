/*
 * What the screen shows, and orders for it. With a large tree, working out a window takes far
 * longer than a key may, so the interface only places an order. Another thread can fill it.
 */
#ifndef UI_STATE_FIGURES_H
#define UI_STATE_FIGURES_H

#include "view/measures/measures.h"

struct figures_order {
	uint64_t wish; /* the number of the user's last change of window */
	struct profile_options options;
	const struct profile *known; /* if set, only the callers are wanted, from this */
	uint32_t callers_of;	     /* 0 for none */
	struct ordering operators;
};

/* It owns what it points to. */
struct figures {
	uint64_t wish;
	struct profile *profile; /* NULL if the order had a known one */
	uint32_t callers_of;
	struct table callers;
};

/* It only reads the history, and the parts of a known profile that never change. */
struct figures figures_make(const struct history *history, const struct figures_order *order);
void figures_free(struct figures *figures);

#endif
