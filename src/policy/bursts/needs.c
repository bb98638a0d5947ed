#include "policy/bursts/needs.h"

#include <math.h>

#define LEADING_ROWS 20
/* Timed calls a second. */
#define URGENT_CALLS 120.0 /* for a leading row that lacks its p99 */
#define BUSY_CALLS 16.0
#define FIRST_FIGURES 4 /* times the need, since a count or a p50 takes a tenth of a p99's cost */
#define CALLS_FOR_P99 1030 /* with some to spare, since the count fades */

double study_share(const struct subjects *subjects, const struct study *study)
{
	return study->subject->cpu_ns / (subjects->total_cpu_ns + 1);
}

bool study_is_short(const struct study *study)
{
	const struct moments *length = &study->sums.of[EVIDENCE_LENGTH];

	return length->doubt >= length->amount * MOST_COUNT_ERROR / 3 ||
	       evidence_ratio(&study->sums, EVIDENCE_SLOWING) > MOST_COUNT_ERROR / 3 ||
	       study->sums.of[EVIDENCE_RECURSION].amount > 0;
}

bool study_needs_anchor(const struct study *study)
{
	const struct moments *rate = &study->sums.of[EVIDENCE_RATE];

	return study_is_short(study) &&
	       (rate->doubt > rate->amount * MOST_COUNT_ERROR / 2 ||
		(study->call_gap_ns > 0 && study->call_gap_ns < DELAY_NS / FEWEST_HITS));
}

/* How much a row matters. */
enum standing {
	MINOR,
	BUSY,
	LEADING,
};

/* Much of the top of the ranking is functions such as main, which are never called again. */
static enum standing find_standing(const struct subjects *subjects, const struct study *study,
				   const struct demand *demand)
{
	const struct turns *turns = study->turns;
	bool is_in_sight = subject_worth(subjects, study->subject) >= 1;
	double share = study_share(subjects, study);

	if (!is_in_sight && study_has_looked(study) &&
	    turns[BURST_TIMING].calls + turns[BURST_COUNTING].calls <= 0)
		return MINOR;
	if (demand->leading_rows < LEADING_ROWS &&
	    (is_in_sight || (share >= BUSY_SHARE / 2 && !study->subject->is_hidden)))
		return LEADING;
	return is_in_sight || share >= BUSY_SHARE ? BUSY : MINOR;
}

static bool mean_bounds_percentiles(const struct study *study)
{
	return study->count.is_known &&
	       study->sums.of[EVIDENCE_SHARE].amount <=
		       study->count.calls * LONGEST_BOUNDING_MEAN * (1 - MOST_COUNT_ERROR);
}

/*
 * The leading rows go at one pace. Taking them in turn would give the first a p99 sooner, but the
 * few calls timed after its turn would stand for most of the time, and so decide the figure.
 */
static double need_for_percentiles(const struct study *study, enum standing standing,
				   struct demand *demand)
{
	const struct turns *turns = &study->turns[BURST_TIMING];
	double calls = BUSY_CALLS;

	/* A function that adapts to bursts can get only a rough bound on its p99. */
	double wanted = study->count.reaction ? FEWEST_TIMED : CALLS_FOR_P99;

	if (mean_bounds_percentiles(study)) {
		calls *= demand->is_stretched ? MINOR_NEED : 1;
	} else if (study->timed_calls < wanted && standing == LEADING) {
		calls = URGENT_CALLS * (study->timed_calls < FEWEST_TIMED ? 2 * FIRST_FIGURES : 1);
		demand->hurried_rows++;
	} else if (study->timed_calls < CALLS_FOR_P99 && demand->hurried_rows < LEADING_ROWS / 4) {
		calls *= 3;
	}
	/* Where a burst times few calls, they are long, and more bursts would only get in line. */
	return calls / fmax(turns->calls / fmax(turns->count, 1), FEWEST_HITS);
}

/* An anchor's error is a part of all the counts that rest on it, so it must be smaller. */
static bool lacks_count(const struct study *study, const struct subjects *subjects)
{
	bool is_anchor = study->subject->anchors_until > subjects->clocks.time;

	return !study->count.is_known ||
	       study->count.error >
		       MOST_COUNT_ERROR * (is_anchor && !study_is_short(study) ? 0.45 : 0.9);
}

bool study_needs_lengths(const struct study *study, const struct subjects *subjects)
{
	const struct moments *rate = &study->sums.of[EVIDENCE_RATE];

	/* Where calls lie far apart, their rate gives the count for less. */
	return lacks_count(study, subjects) && !study_is_short(study) && !study->count.reaction &&
	       rate->doubt > rate->amount * MOST_COUNT_ERROR / 3;
}

/* A short function's count can come only from an anchor whose periods fit in a burst. */
static bool may_get_count(const struct study *study)
{
	const struct moments *counted = &study->sums.of[EVIDENCE_ANCHOR];

	return !study->count.reaction &&
	       (!study_is_short(study) ||
		counted->doubt < counted->stands_for_ns * MOST_COUNT_ERROR);
}

/* After some bursts, a count that is still lacking gets only those that nothing else needs. */
static double need_for_count(const struct study *study, const struct subjects *subjects)
{
	if (!lacks_count(study, subjects))
		return COUNT_NEED * MINOR_NEED;
	if (study->turns[BURST_COUNTING].count < 1.5 * FEWEST_BURSTS)
		return COUNT_NEED * FIRST_FIGURES;
	return COUNT_NEED *
	       (may_get_count(study) && !subjects->are_bursts_starved ? 2 : MINOR_NEED);
}

static bool lacks_checks(const struct study *study)
{
	return study->sums.of[EVIDENCE_CHECK].rows < FEWEST_BURSTS - 1 &&
	       study->turns[BURST_CHECKING].count < 2 * FEWEST_BURSTS;
}

void needs_assess(struct study *study, const struct subjects *subjects, struct demand *demand)
{
	enum standing standing = find_standing(subjects, study, demand);
	struct turns *turns = study->turns;
	bool needs_lengths = standing && study_needs_lengths(study, subjects);

	demand->leading_rows += standing == LEADING;
	turns[BURST_TIMING].need =
		fmax(need_for_percentiles(study, standing, demand), needs_lengths * 2 * COUNT_NEED);
	turns[BURST_COUNTING].need =
		standing ? need_for_count(study, subjects) : COUNT_NEED * MINOR_NEED;
	if (study_needs_anchor(study))
		turns[BURST_CHECKING].need = standing && lacks_checks(study)
						     ? COUNT_NEED * FIRST_FIGURES
						     : fmin(turns[BURST_COUNTING].need, COUNT_NEED);
	/* A named function's counters and splits rest on the calls that bursts see. */
	if (study->subject->named)
		turns[study->subject->needs_exits ? BURST_TIMING : BURST_COUNTING].need +=
			2 * URGENT_CALLS / FEWEST_HITS;
	/* Timing bursts start where a sample finds the function, so a rare one would get few. */
	study->is_timed_by_counting = study->subject->named && study->return_address &&
				      study_share(subjects, study) < BUSY_SHARE && !needs_lengths &&
				      !study_needs_anchor(study);
	if (study->is_timed_by_counting) {
		turns[BURST_COUNTING].need =
			fmax(turns[BURST_COUNTING].need, turns[BURST_TIMING].need);
		turns[BURST_TIMING].need = 0;
	}
	/* Calls are kept only once it is parked, and one counting burst usually settles that. */
	if (demand->is_stretched && study->subject->state == FUNCTION_UNTRACED &&
	    (turns[BURST_COUNTING].count <= 0 || turns[BURST_COUNTING].calls > 0) &&
	    !turns[BURST_COUNTING].is_refused)
		turns[BURST_TIMING].need = 0;
	/* A function that is never called needs no more. */
	for (struct turns *kind = turns; kind < turns + BURST_CALIBRATING; kind++) {
		kind->need *= kind->is_refused ? 0 : 1 - kind->idle_count / (kind->count + 1);
		kind->need *= standing ? 1 : MINOR_NEED;
		demand->total += kind->need;
	}
	if (standing == LEADING && study_share(subjects, study) >= BUSY_SHARE / 2)
		demand->rarest = fmax(demand->rarest,
				      turns[BURST_TIMING].need / study_share(subjects, study));
}
