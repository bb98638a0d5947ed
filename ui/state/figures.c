#include "ui/state/figures.h"

struct figures figures_make(const struct history *history, const struct figures_order *order)
{
	struct figures figures = { .wish = order->wish, .callers_of = order->callers_of };

	if (!order->known) {
		figures.profile = profile_build(history, &order->options);
		/* They are one level, so showing any of them means sorting them all. */
		table_sorted_children(figures.profile, &figures.profile->operators, 0,
				      order->operators);
	}
	profile_callers(order->known ? order->known : figures.profile, order->callers_of,
			&figures.callers);
	return figures;
}

void figures_free(struct figures *figures)
{
	table_free(&figures->callers);
	profile_destroy(figures->profile);
}
