/* A window's waits for locks: all of them, and a few that a person can take in. */
#include "view/build/steps.h"

#include "view/frames.h"

/* Both are one part in this many. */
#define SMALL_SHARE 100
#define SMALL_HOLDER 10 /* of its waiter's time */

/* Longest first, with the waiters for one lock of an unknown holder side by side. */
static int compare_lock_waits(const void *first, const void *second, void *by_lock)
{
	const struct blocker_row *a = first, *b = second;
	const uint64_t keys[][2] = {
		{ b->lock ? map_get(by_lock, b->lock) : b->wait_ns,
		  a->lock ? map_get(by_lock, a->lock) : a->wait_ns },
		{ a->lock, b->lock },
		{ b->wait_ns, a->wait_ns },
		{ a->waiter, b->waiter },
	};

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (keys[i][0] != keys[i][1])
			return COMPARE(keys[i][0], keys[i][1]);
	return COMPARE(a->holder, b->holder);
}

static void sort_waits(blocker_list *waits)
{
	struct map by_lock = { 0 };

	vec_each(row, waits)
		map_add(&by_lock, row->lock, row->wait_ns);
	if (waits->count)
		qsort_r(waits->items, waits->count, sizeof(*waits->items), compare_lock_waits,
			&by_lock);
	map_free(&by_lock);
}

static uint32_t caller_of(const struct profile *profile, uint32_t node)
{
	return frames_shown_node(profile, catalog_node(&profile->history->catalog, node).parent);
}

static int compare_holders(const void *first, const void *second)
{
	const struct blocker_row *a = first, *b = second;

	return a->holder != b->holder ? COMPARE(b->holder, a->holder)
				      : COMPARE(a->waiter, b->waiter);
}

/* Each holder and its callers, for each waiter, with callees first. Their times are in `times`. */
static blocker_list list_holders(const struct profile *profile, struct map *times)
{
	blocker_list rows = { 0 };
	struct map listed = { 0 };

	vec_each(wait, &profile->holdups.lock_waits) {
		map_add(times, map_pair(wait->waiter, wait->holder), wait->wait_ns);
		for (uint32_t node = wait->holder;
		     node != ROOT_NODE && !map_get(&listed, map_pair(wait->waiter, node));
		     node = caller_of(profile, node)) {
			map_put(&listed, map_pair(wait->waiter, node), 1);
			vec_push(&rows, { .waiter = wait->waiter, .holder = node });
		}
	}
	vec_sort(&rows, compare_holders);
	map_free(&listed);
	return rows;
}

/* A holder runs through many paths, so the time of each small one goes to its caller. */
static blocker_list gather_holders(const struct profile *profile)
{
	struct map times = { 0 }, totals = { 0 };
	blocker_list holders = list_holders(profile, &times), gathered = { 0 };

	vec_each(wait, &profile->holdups.lock_waits) {
		map_add(&totals, wait->waiter, wait->wait_ns);
		if (wait->holder == ROOT_NODE)
			vec_push(&gathered, *wait);
	}
	vec_each(row, &holders) {
		uint32_t caller = caller_of(profile, row->holder);

		row->wait_ns = map_get(&times, map_pair(row->waiter, row->holder));
		if (caller != ROOT_NODE &&
		    row->wait_ns * SMALL_HOLDER < map_get(&totals, row->waiter))
			map_add(&times, map_pair(row->waiter, caller), row->wait_ns);
		else if (row->wait_ns)
			vec_push(&gathered, *row);
	}
	vec_free(&holders);
	map_free(&times);
	map_free(&totals);
	return gathered;
}

void profile_build_lock_waits(struct profile *profile, const blocker_list *blockers)
{
	struct blocker_sums sums = { 0 };

	vec_each(row, blockers)
		if (!row->is_disk)
			blocker_sums_add(&sums,
					 (struct blocker_row){
						 .waiter = frames_shown_node(profile, row->waiter),
						 .holder = frames_shown_node(profile, row->holder),
						 .wait_ns = row->wait_ns,
						 .lock = row->lock });
	vec_assign(&profile->holdups.lock_waits, sums.rows.items, sums.rows.count);
	blocker_sums_free(&sums);
	sort_waits(&profile->holdups.lock_waits);

	blocker_list gathered = gather_holders(profile);
	uint64_t least = MIN(profile->history->run.slow_ns, profile->span.elapsed_ns / SMALL_SHARE);

	sort_waits(&gathered);
	vec_each(row, &gathered)
		if (row->wait_ns >= MAX(least, gathered.items->wait_ns / SMALL_SHARE))
			vec_push(&profile->holdups.main_lock_waits, *row);
	vec_free(&gathered);
}
