#include "ui/widgets/hottest_path.h"

/* In a flat profile, the heaviest callees lead on to rows that hardly matter. */
#define LEAST_SHARE 0.05

/* By wall time, a server's heaviest path leads to where it sleeps. So CPU time leads, if any. */
static enum sizing time_to_follow(const struct profile *profile, const struct row *start)
{
	return profile->time == SIZE_BY_WALL && start->cpu_ns ? SIZE_BY_CPU : profile->time;
}

static const struct row *descend(const struct browser *browser, const struct row *row)
{
	const struct sorted_table *rows = browser_rows(browser);
	enum sizing kind = time_to_follow(rows->profile, row);
	const struct row *start = row;
	double least = LEAST_SHARE * (double)time_of_kind(kind, row->cpu_ns, row->wait_ns);

	for (;;) {
		const struct row *heaviest = NULL;
		uint64_t most = 0, own = time_of_kind(kind, row->cpu_ns, row->wait_ns);

		for (uint32_t i = 0; i < row->child_count; i++) {
			const struct row *child =
				sorted_row(rows, rows->table->children[row->first_child + i]);
			uint64_t ns = time_of_kind(kind, child->cpu_ns, child->wait_ns);

			own = saturating_sub(own, ns);
			if (ns > most && !child->is_idle_group &&
			    browser_passes_filter(browser, child)) {
				heaviest = child;
				most = ns;
			}
		}
		if (!heaviest || most < own || (row != start && (double)most < least))
			return row;
		row = heaviest;
	}
}

const struct row *hottest_path_end(const struct browser *browser)
{
	const struct row *top = browser_root(browser), *selected = browser_selected(browser);

	if (!selected)
		return NULL;

	const struct row *end =
		browser_has_chosen_row(browser) ? descend(browser, selected) : selected;

	if (end == selected)
		end = descend(browser, top);
	return end == sorted_row(browser_rows(browser), 0) ? selected : end;
}
