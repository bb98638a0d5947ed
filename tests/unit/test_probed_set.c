/* Which of many processes get probes, and when. */
#include "tests/unit/support/support.h"

#include "analysis/processes/probed_set.h"

#define PROCESSES 20

struct crowd {
	struct probed_set set;
	struct profiled processes[PROCESSES]; /* all were there at the start */
};

static size_t offer_all(struct crowd *crowd, uint64_t now)
{
	for (size_t i = 0; i < PROCESSES; i++)
		probed_set_offer(&crowd->set, &crowd->processes[i], now);
	return crowd->set.list.count;
}

TEST(idle_processes_get_automatic_probes_only_once_they_run)
{
	struct crowd crowd = { .set = { .most = 64, .budget = 0.05 } };
	struct profiled *last = &crowd.processes[PROCESSES - 1];

	assert_int_equal(offer_all(&crowd, 0), 8);
	last->checked_cpu_time = MILLISECOND;
	assert_int_equal(offer_all(&crowd, 60 * SECOND), 8);
	last->checked_cpu_time = 5 * MILLISECOND;
	assert_int_equal(offer_all(&crowd, 61 * SECOND), 9);
	assert_int_equal(last->probing, PROBING_WANTED);
	probed_set_free(&crowd.set);
}

TEST(busy_processes_join_slowly_until_a_row_rests_on_their_probes)
{
	struct crowd crowd = { .set = { .most = 64, .budget = 0.05 } };

	for (size_t i = 0; i < PROCESSES; i++)
		crowd.processes[i].checked_cpu_time = SECOND;
	assert_int_equal(offer_all(&crowd, 0), 16);
	assert_int_equal(offer_all(&crowd, SECOND), 17);
	crowd.set.counts_calls = true;
	assert_int_equal(offer_all(&crowd, 2 * SECOND), PROCESSES);
	probed_set_free(&crowd.set);
}

TEST(named_functions_have_probes_in_idle_processes_too)
{
	struct crowd crowd = { .set = { .most = 64, .budget = 0.05, .has_names = true } };

	assert_int_equal(offer_all(&crowd, 0), PROCESSES);
	probed_set_free(&crowd.set);
}

TEST(a_new_process_gets_named_probes_at_once_and_automatic_ones_when_it_has_settled)
{
	for (int has_names = 0; has_names < 2; has_names++) {
		struct probed_set set = { .most = 64, .budget = 0.05, .has_names = has_names };
		struct profiled child = { .started_at = SECOND };
		uint64_t again = probed_set_offer(&set, &child, SECOND);

		assert_int_equal(set.list.count, has_names);
		assert_int_equal(again, has_names ? UINT64_MAX : SECOND + 200 * MILLISECOND);
		probed_set_offer(&set, &child, SECOND + 200 * MILLISECOND);
		assert_int_equal(child.probing, PROBING_WANTED);
		probed_set_free(&set);
	}
}
