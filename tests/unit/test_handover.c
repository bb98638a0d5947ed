/* A site moves from link to link while a thread hits it, in every order that the kernel allows. */
#include "tests/unit/support/support.h"

#include "bpf/handover.h"

#define TID 1000
#define SITE 7
#define MOVES 2
#define HITS 3
#define NO_PROBE (-1)

/* The probes are numbered from the oldest. A copy of this is a fork in the order of events. */
struct world {
	uint8_t first_generation;
	int newest;
	int live;
	bool is_closed[MOVES + 1];
	int hits;
	int next_probe; /* that the thread is about to run */
	int reports;	/* of the present hit */
	bool has_run;	/* it has yet to look for the probe after that one */
	__u64 note;
};

static uint8_t generation_of(const struct world *world, int probe)
{
	return (uint8_t)((world->first_generation - 1 + probe) % LAST_GENERATION + 1);
}

static struct world after_thread_step(struct world world)
{
	if (world.next_probe == NO_PROBE) {
		world.next_probe = world.newest;
		world.reports = 0;
	} else if (!world.has_run) {
		const struct probe_run run = { TID, SITE, generation_of(&world, world.next_probe),
					       generation_of(&world, world.live) };

		world.reports += is_first_at_hit(&world.note, &run);
		world.has_run = true;
	} else {
		do
			world.next_probe--;
		while (world.next_probe != NO_PROBE && world.is_closed[world.next_probe]);
		world.has_run = false;
		world.hits += world.next_probe == NO_PROBE;
		if (world.next_probe == NO_PROBE)
			assert_int_equal(world.reports, 1);
	}
	return world;
}

/* Returns how many orders of events it has checked. */
static size_t explore(struct world start)
{
	VEC(struct world) open = { 0 };
	size_t orders = 0;

	vec_push(&open, start);
	while (open.count) {
		const struct world world = open.items[--open.count];

		if (world.hits == HITS) {
			orders++;
			continue;
		}
		vec_push(&open, after_thread_step(world));
		if (world.live < world.newest || world.newest < MOVES) {
			vec_push(&open, world);
			vec_last(&open)->live = world.newest;
			vec_last(&open)->newest += world.live == world.newest;
		}
		for (int probe = 0; probe < world.live; probe++) {
			if (world.is_closed[probe])
				continue;
			vec_push(&open, world);
			vec_last(&open)->is_closed[probe] = true;
		}
	}
	vec_free(&open);
	return orders;
}

TEST(every_hit_is_reported_once_wherever_its_thread_is_preempted)
{
	const uint8_t generations[] = { 1, 100, LAST_GENERATION - 1, LAST_GENERATION };

	for (size_t i = 0; i < ARRAY_SIZE(generations); i++)
		assert_true(explore((struct world){ .first_generation = generations[i],
						    .next_probe = NO_PROBE }) > 10000);
}

TEST(a_note_of_another_site_or_of_long_ago_hides_no_hit)
{
	__u64 note = 0;

	assert_true(is_first_at_hit(&note, &(struct probe_run){ TID, SITE + 1, 5, 5 }));
	assert_true(is_first_at_hit(&note, &(struct probe_run){ TID, SITE, 4, 5 }));
	assert_true(is_first_at_hit(&note, &(struct probe_run){ TID, SITE, 200, 200 }));
	assert_true(is_first_at_hit(&note, &(struct probe_run){ TID, SITE, 190, 190 }));
}

TEST(threads_that_share_a_note_go_by_the_live_generation)
{
	const uint32_t other = TID + HANDOVER_NOTES;
	__u64 note = 0;

	assert_int_equal(note_of_thread(TID), note_of_thread(other));
	assert_true(is_first_at_hit(&note, &(struct probe_run){ TID, SITE, 5, 5 }));
	assert_true(is_first_at_hit(&note, &(struct probe_run){ other, SITE, 5, 5 }));
	assert_false(is_first_at_hit(&note, &(struct probe_run){ TID, SITE, 4, 5 }));
	assert_false(is_first_at_hit(&note, &(struct probe_run){ other, SITE, 4, 5 }));
	assert_true(is_first_at_hit(&note, &(struct probe_run){ TID, SITE, 6, 5 }));
	assert_false(is_first_at_hit(&note, &(struct probe_run){ TID, SITE, 5, 5 }));
}
