/* Who may end its calls at the exits of a function that it tail calls, as the governor decides. */
#include "tests/unit/support/support.h"

#include "policy/budget/governor.h"

#define TID 1
#define CALLEE FIRST_FUNCTION_ID

struct lender {
	struct governor *governor;
	uint64_t now;
	bool is_traced;
	enum borrowers borrowers;
};

static struct lender make_lender(void)
{
	return (struct lender){ .governor = governor_create(
					&(struct governor_options){ 0.05, true, false, 20 }) };
}

/* One millisecond of a service that uses a tenth of a core. `load` is a share of wall time. */
static void step(struct lender *lender, double load, bool is_sampled)
{
	decision_list decisions = { 0 };

	lender->now += MILLISECOND;
	governor_next_stack(lender->governor, MILLISECOND / 10, 0);
	if (is_sampled) {
		governor_warm(lender->governor, CALLEE, (struct sampled_frame){ 0 });
		governor_wish(lender->governor, CALLEE, WISH_EXPANDED);
	}
	if (load > 0)
		governor_charge(lender->governor,
				(struct charge){ lender->now, TID, CALLEE,
						 (uint64_t)(load * MILLISECOND) });
	governor_tick(lender->governor,
		      (struct clocks){ .time = lender->now, .cpu_time = lender->now / 10 },
		      &decisions);
	vec_each(decision, &decisions) {
		lender->is_traced = decision->action == ACTION_TRACE;
		if (lender->is_traced)
			governor_attached(lender->governor, CALLEE, lender->now);
		else
			lender->borrowers = decision->borrowers;
	}
	vec_free(&decisions);
}

/* The load is that of hits on its exits which end no borrower's call. */
static void lend(struct lender *lender, double load, uint64_t ns)
{
	for (uint64_t end = lender->now + ns; lender->now < end;)
		step(lender, load, false);
}

static void fail_trial(struct lender *lender)
{
	while (!lender->is_traced)
		step(lender, 0, true);
	while (lender->is_traced)
		step(lender, 0.5, false);
}

TEST(a_function_that_fails_its_trial_still_lends_to_named_functions)
{
	struct lender lender = make_lender();

	fail_trial(&lender);
	lend(&lender, 0, 5 * SECOND);
	assert_int_equal(lender.borrowers, BORROWERS_NAMED);
	governor_destroy(lender.governor);
}

TEST(exits_that_are_lent_to_named_functions_come_out_of_their_budget)
{
	struct lender lender = make_lender();

	/* That is more than the automatic choice may spend, but within the budget. */
	lend(&lender, 0.025, 5 * SECOND);
	assert_int_equal(lender.borrowers, BORROWERS_NAMED);
	lend(&lender, 0.5, 5 * MILLISECOND);
	assert_int_equal(lender.borrowers, BORROWERS_NONE);
	governor_destroy(lender.governor);
}

TEST(a_parked_function_that_was_too_hot_to_lend_is_lent_again_later)
{
	struct lender lender = make_lender();

	fail_trial(&lender);
	lend(&lender, 0.5, 30 * MILLISECOND);
	assert_int_equal(lender.borrowers, BORROWERS_NONE);
	while (lender.borrowers == BORROWERS_NONE && lender.now < 120 * MINUTE) {
		lender.now += SECOND;
		step(&lender, 0, false);
	}
	assert_int_equal(lender.borrowers, BORROWERS_NAMED);
	governor_destroy(lender.governor);
}
