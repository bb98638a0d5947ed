/* How a burst that is running comes to its end. */
#include "tests/unit/support/support.h"

#include "analysis/tracing/bursting.h"
#include "analysis/tracing/sightings.h"

#define TID 7
#define ENTRY 0x10000

struct rig {
	struct effects effects;
	struct costs costs;
	struct selection selection;
	struct describer *describer;
	struct bursting_parts parts;
	struct bursting *bursting;
	uint32_t ended; /* the number of the last burst that was ordered to end */
};

static void note_end(void *context, const struct effect *effect)
{
	assert_int_equal(effect->kind, EFFECT_END_BURST);
	((struct rig *)context)->ended = (uint32_t)effect->number;
}

static struct rig *rig_create(void)
{
	struct rig *rig = NEW(struct rig);

	rig->effects = (struct effects){ .context = rig, .give = note_end };
	rig->describer = describer_create(NULL, &rig->selection.own);
	rig->parts = (struct bursting_parts){
		&rig->effects, &rig->costs,
		governor_create(&(struct governor_options){ .budget = 0.05 }),
		aggregate_create(&(struct aggregate_options){ .limits = AGGREGATE_LIMITS }),
		tracing_create(&(struct tracing_parts){ .selection = &rig->selection,
							.describer = rig->describer })
	};
	rig->bursting = bursting_create(&rig->parts);
	aggregate_thread_seen(rig->parts.aggregate,
			      &(struct thread_state){ .pid = TID, .tid = TID }, "worker");
	return rig;
}

static void rig_destroy(struct rig *rig)
{
	bursting_destroy(rig->bursting);
	tracing_destroy(rig->parts.tracer);
	aggregate_destroy(rig->parts.aggregate);
	governor_destroy(rig->parts.governor);
	describer_destroy(rig->describer);
	free(rig);
}

static void begin_counting(struct rig *rig, uint32_t tid)
{
	bursting_begin(
		rig->bursting,
		&(struct burst_order){ .number = tid,
				       .pid = TID,
				       .tid = tid,
				       .plan = { BURST_COUNTING, FIRST_FUNCTION_ID,
						 .most_hits = { 16 }, .stands_for_ns = SECOND },
				       .time = SECOND,
				       .addresses = { ENTRY } });
}

TEST(a_burst_keeps_its_evidence_if_its_thread_exits_before_its_result_comes)
{
	struct rig *rig = rig_create();
	const struct record later = { .tid = TID, .cpu_time = BURST_PATIENCE };
	struct interval *interval = NEW(struct interval);

	begin_counting(rig, TID);
	bursting_note_thread(rig->bursting, &later, 0);
	bursting_act(rig->bursting, NULL, SECOND + BURST_PATIENCE);
	assert_int_equal(rig->ended, TID);
	bursting_end_thread(rig->bursting, &later, 2 * SECOND);
	aggregate_thread_exits(rig->parts.aggregate,
			       &(struct thread_state){ .time = 2 * SECOND, .pid = TID, .tid = TID },
			       "worker");
	bursting_end(rig->bursting, &(struct burst_result){ TID, true, .armed_ns = BURST_PATIENCE },
		     2 * SECOND);
	aggregate_close(rig->parts.aggregate, 3 * SECOND, interval);
	assert_int_equal(interval->evidence.count, 1);
	assert_int_equal(interval->evidence.items->kind, EVIDENCE_RATE);
	interval_destroy(interval);
	rig_destroy(rig);
}

TEST(a_burst_is_looked_at_on_time_if_it_slows_a_loop_of_its_own_thread)
{
	struct rig *rig = rig_create();

	/* One of 32 threads has all its samples in the watched line. */
	for (uint32_t i = 0; i < RECENT_SAMPLES; i++)
		bursting_take_sample(rig->bursting,
				     &(struct record){ .tid = TID + i % 32,
						       .ip = i % 32 ? 2 * ENTRY : ENTRY + 8 },
				     0, &(struct stack){ 0 }, ROOT_NODE);
	begin_counting(rig, TID + 1);
	assert_int_equal(bursting_next_due(rig->bursting, SECOND), UINT64_MAX);
	begin_counting(rig, TID);
	assert_int_equal(bursting_next_due(rig->bursting, SECOND), SECOND + 6 * MILLISECOND);
	assert_int_equal(bursting_next_due(rig->bursting, SECOND + 100 * MILLISECOND),
			 SECOND + 150 * MILLISECOND);
	rig_destroy(rig);
}

TEST(a_callers_share_is_whole_for_an_only_caller_and_on_the_low_side_for_one_of_several)
{
	struct sightings *sightings = NEW(struct sightings);

	sightings_add_caller(sightings, 7, 0x100);
	assert_true(sightings_caller_share(sightings, 7, 0x100) == 0);
	sightings_add_caller(sightings, 7, 0x100);
	assert_true(sightings_caller_share(sightings, 7, 0x100) == 1);
	for (int i = 0; i < 16; i++)
		sightings_add_caller(sightings, 7, i < 10 ? 0x200 : 0x100);
	assert_float_equal(sightings_caller_share(sightings, 7, 0x200), 0.347, 1e-3);
	assert_float_equal(sightings_caller_share(sightings, 7, 0x100), 0.090, 1e-3);
	assert_true(sightings_caller_share(sightings, 8, 0x200) == 0);
	sightings_free(sightings);
	free(sightings);
}
