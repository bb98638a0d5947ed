#include "analysis/tracing/site_index.h"

#include "base/clock.h"

#define REMOVAL_TIME (20 * MILLISECOND)

void site_index_free(struct site_index *index)
{
	vec_free(&index->by_number);
	map_free(&index->by_location);
	map_free(&index->by_run);
	map_free(&index->by_branch);
}

void site_index_update(struct site_index *index, const struct site *site, uint64_t time)
{
	while (index->by_number.count <= site->number)
		vec_push(&index->by_number, { 0 });
	index->by_number.items[site->number] =
		(struct indexed_site){ *site, site->has_probe ? UINT64_MAX : time + REMOVAL_TIME };
	map_put(&index->by_location, site_key(site->location), site->number + 1);
	for (struct location at = { site->location.module, site->location.address + 1 };
	     at.address <= site->location.address + site->branch_length; at.address++)
		map_put(&index->by_branch, site_key(at), site->number + 1);
	if (!site->after.callee)
		return;
	for (struct location at = { site->location.module,
				    site->location.address - site->after.distance };
	     at.address <= site->location.address + ARCH_BREAKPOINT_SIZE; at.address++)
		map_put(&index->by_run, site_key(at), site->number + 1);
}

const struct site *site_index_find(const struct site_index *index, uint32_t number)
{
	return number < index->by_number.count ? &index->by_number.items[number].site : NULL;
}

const struct site *site_index_trapped_at(const struct site_index *index, struct location location,
					 uint64_t time)
{
	/* The trap leaves ip just past the breakpoint, and the handler moves it back. */
	for (int i = 0; i < 2; i++, location.address -= ARCH_BREAKPOINT_SIZE) {
		uint64_t found = map_get(&index->by_location, site_key(location));

		if (found && time < index->by_number.items[found - 1].planted_until)
			return &index->by_number.items[found - 1].site;
	}
	return NULL;
}

bool site_index_is_branching(const struct site_index *index, struct location location,
			     bool is_in_kernel, uint64_t time)
{
	uint64_t found = map_get(&index->by_branch, site_key(location));
	const struct indexed_site *entry = found ? &index->by_number.items[found - 1] : NULL;

	return entry && time < entry->planted_until &&
	       (is_in_kernel ||
		location.address < entry->site.location.address + entry->site.branch_length);
}

bool site_index_is_returning(const struct site_index *index, struct location location,
			     uint64_t time)
{
	uint64_t found = location.module ? map_get(&index->by_run, site_key(location)) : 0;

	return found && time < index->by_number.items[found - 1].planted_until;
}
