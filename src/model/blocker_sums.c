#include "model/blocker_sums.h"

#include "base/text.h"

static uint64_t hash_of(const struct blocker_row *row)
{
	const uint64_t words[] = { row->waiter, row->holder, row->lock, row->is_disk };

	return text_hash((const char *)words, sizeof(words), 0);
}

void blocker_sums_add(struct blocker_sums *sums, struct blocker_row row)
{
	if (sums->rows.count >= MAX_DISTINCT_BLOCKERS && !map_get(&sums->places, hash_of(&row)))
		row.lock = 0;

	uint64_t place = map_get(&sums->places, hash_of(&row));

	if (place) {
		sums->rows.items[place - 1].wait_ns += row.wait_ns;
		return;
	}
	vec_push(&sums->rows, row);
	map_put(&sums->places, hash_of(&row), sums->rows.count);
}

void blocker_sums_free(struct blocker_sums *sums)
{
	vec_free(&sums->rows);
	map_free(&sums->places);
}
