#include "policy/needs.h"

#include <math.h>

#define LEADING_ROWS 20
/* Timed calls a second. */
#define URGENT_CALLS 120.0 /* for a leading row that lacks its p99 */
#define BUSY_CALLS 16.0
#define CALLS_FOR_P99 950 /* as they fade, this many are more than a thousand */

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

static enum standing find_standing(const struct subjects *subjects, const struct study *study,
				   size_t place)
{
	bool is_in_sight = subject_worth(subjects, study->subject) >= 1;
	double share = study_share(subjects, study);

	if (place < LEADING_ROWS &&
	    (is_in_sight || (share >= BUSY_SHARE / 2 && !study->subject->is_hidden)))
		return LEADING;
	return is_in_sight || share >= BUSY_SHARE ? BUSY : MINOR;
}

static double need_for_percentiles(const struct study *study, enum standing standing)
{
	const struct turns *turns = &study->turns[BURST_TIMING];
	double calls = standing == LEADING && study->timed_calls < CALLS_FOR_P99 ? URGENT_CALLS
										 : BUSY_CALLS;

	/* Its first bursts are the most urgent of all, since they give its p50. */
	calls *= study->timed_calls < URGENT_CALLS ? 2 : 1;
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
	return lacks_count(study, subjects) && !study_is_short(study) &&
	       rate->doubt > rate->amount * MOST_COUNT_ERROR / 3;
}

/* After some bursts, a count that is still lacking gets only those that nothing else needs. */
static bool needs_counting(const struct study *study, const struct subjects *subjects,
			   const struct demand *demand)
{
	return lacks_count(study, subjects) &&
	       (study->turns[BURST_COUNTING].count < 1.5 * FEWEST_BURSTS ||
		(!demand->is_stretched && !study_is_short(study)));
}

static bool lacks_checks(const struct study *study)
{
	return study->sums.of[EVIDENCE_CHECK].rows < FEWEST_BURSTS - 1 &&
	       study->turns[BURST_CHECKING].count < 2 * FEWEST_BURSTS;
}

void needs_assess(struct study *study, const struct subjects *subjects, size_t place,
		  struct demand *demand)
{
	enum standing standing = find_standing(subjects, study, place);
	struct turns *turns = study->turns;
	double for_count =
		COUNT_NEED * (standing && needs_counting(study, subjects, demand) ? 1 : MINOR_NEED);
	double for_lengths = standing && study_needs_lengths(study, subjects) ? 2 * COUNT_NEED : 0;

	turns[BURST_TIMING].need = fmax(need_for_percentiles(study, standing), for_lengths);
	turns[BURST_COUNTING].need = for_count;
	if (study_needs_anchor(study))
		turns[BURST_CHECKING].need =
			COUNT_NEED * (standing && lacks_checks(study) ? 2 : MINOR_NEED);
	/* A named function's counters and splits rest on the calls that bursts see. */
	if (study->subject->named)
		turns[study->subject->needs_exits ? BURST_TIMING : BURST_COUNTING].need +=
			2 * URGENT_CALLS / FEWEST_HITS;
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
