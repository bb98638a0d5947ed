#include "policy/bursts/study.h"

#include <math.h>

#include "policy/bursts/burst_log.h"

#define MEMORY (10 * SECOND)
/* A function with far more samples than this has its calls when it has its time. */
#define SAMPLES_TO_FOLLOW 100

bool study_relies_on_bursts(const struct study *study)
{
	const struct subject *subject = study->subject;

	return subject->state == FUNCTION_PARKED ||
	       (subject->state == FUNCTION_TRACED && subject->is_only_counted);
}

static double span_of(const struct study *study)
{
	return fmax(study->sums.of[EVIDENCE_SHARE].base, 1);
}

static void add_share(struct study *study, const struct stretch *stretch)
{
	struct subject *subject = study->subject;
	const struct evidence_row share = {
		.kind = EVIDENCE_SHARE,
		.amount = proportion(stretch->cpu_ns, subject->new_cpu_ns, stretch->sampled_ns),
		.base = stretch->cpu_ns,
		.doubt = subject->new_samples
	};

	evidence_add(&study->sums, &share);
	if (subject->state == FUNCTION_TRACED && subject->since <= stretch->since &&
	    stretch->cpu_ns)
		evidence_add(&study->sums,
			     &(struct evidence_row){ .kind = EVIDENCE_RATE,
						     .amount = subject->new_calls * MILLICALLS,
						     .base = stretch->cpu_ns });
	study->counted_calls += subject->new_calls;
	study->has_relied_on_bursts |= study->last_burst_at && study_relies_on_bursts(study);
	if (!subject_is_timed(subject)) {
		study->share.amount += share.amount;
		study->share.base += share.base;
		study->share.doubt += share.doubt;
	}
	subject->new_calls = subject->new_cpu_ns = subject->new_samples = 0;
}

void study_update(struct study *study, const struct subjects *subjects,
		  const struct stretch *stretch)
{
	const struct subject *anchor = map_get_pointer(&subjects->by_function, study->sums.anchor);
	/* Keeping dozens of counts as fresh as usual would take half of all bursts. */
	double fade =
		exp(-(double)stretch->elapsed_ns / MEMORY / (subjects->are_bursts_starved ? 2 : 1));

	evidence_fade(&study->sums, fade);
	study->first_rate *= fade;
	study->picks *= fade;
	study->slack_picks *= fade;
	for (int kind = 0; kind < BURST_KINDS; kind++) {
		study->turns[kind].count *= fade;
		study->turns[kind].calls *= fade;
		study->turns[kind].idle_count *= fade;
	}
	if (stretch->since > PERCENTILE_MEMORY)
		study->timed_calls *= exp(-(double)stretch->elapsed_ns / PERCENTILE_MEMORY);
	add_share(study, stretch);
	if (stretch->elapsed_ns)
		study->busy_cpus = (double)stretch->cpu_ns / (double)stretch->elapsed_ns;

	struct evidence_span span = { span_of(study),
				      .function_cpu_ns = study->sums.of[EVIDENCE_SHARE].amount,
				      .turns = study->turns_per_ns * span_of(study),
				      .holds_slack = study->slack_picks > study->picks / 5 + 1 };

	if (anchor && anchor->study) {
		span.anchor = anchor->study->count;
		span.anchor.calls *= span_of(study) / span_of(anchor->study);
		span.anchor.least *= span_of(study) / span_of(anchor->study);
	}
	study->count = evidence_judge(&study->sums, &span);
}

static double find_calls_per_cpu_ns(const struct study *study)
{
	return study->count.calls > 0 ? study->count.calls / span_of(study) : study->first_rate;
}

void study_note_stack(struct study *const *stack, size_t count)
{
	double turns_per_ns = 0;
	bool has_slack = false;

	for (size_t i = 0; i < count; i++) {
		stack[i]->picks++;
		stack[i]->slack_picks += has_slack;
		has_slack |= stack[i]->count.reaction == REACTION_SHORTER;
	}
	for (size_t i = count; i-- > 0;) {
		stack[i]->turns_per_ns = turns_per_ns;
		if (stack[i]->count.reaction)
			turns_per_ns = find_calls_per_cpu_ns(stack[i]);
	}
}

double study_calls_per_ns(const struct study *study)
{
	return study ? find_calls_per_cpu_ns(study) * study->busy_cpus : 0;
}

bool study_has_looked(const struct study *study)
{
	const struct turns *timing = &study->turns[BURST_TIMING],
			   *counting = &study->turns[BURST_COUNTING];

	return (timing->count > 0 && counting->count > 0) ||
	       timing->count + counting->count >= FEWEST_BURSTS;
}

bool study_has_met_calls(const struct study *study)
{
	return study_calls_per_ns(study) > 0 || study->sums.of[EVIDENCE_OUTLASTING].amount > 0;
}

double study_calls_per_burst(const struct study *study)
{
	return study && study->busy_cpus > 0 ? find_calls_per_cpu_ns(study) * BURST_PATIENCE : 0;
}

/* The part of the calls in the study's span that the open interval has. */
static double find_part(const struct study *study)
{
	const struct moments *all = &study->sums.of[EVIDENCE_SHARE];
	double by_target = (double)study->share.base / span_of(study);
	double by_own_time = all->amount > 0 ? (double)study->share.amount / all->amount : 0;

	return (by_own_time * all->doubt + by_target * SAMPLES_TO_FOLLOW) /
	       (all->doubt + SAMPLES_TO_FOLLOW);
}

static struct estimate_row make_estimate(const struct study *study, const struct interval *interval)
{
	const struct subject *subject = study->subject;
	const struct call_estimate *count = &study->count;
	/* An interval in which its probes came or went has only their count, as a bound. */
	bool is_whole = subject->since <= interval->start_ns || !subject->failures;
	double calls = (count->is_known ? count->calls : count->least) * find_part(study);
	struct estimate_row row = { .function = subject->function,
				    .calls = study->counted_calls,
				    .counted_calls = study->counted_calls,
				    .observed_ns = study->observed_ns,
				    .is_lower_bound = !is_whole || !count->is_known };

	if (!is_whole)
		return row;
	row.calls = MAX((uint64_t)fmin(calls + 0.5, 0x1p62), row.calls);
	row.error_calls = count->is_known ? (uint64_t)((double)row.calls * count->error) : 0;
	return row;
}

void study_close_interval(struct study *study, struct interval *interval)
{
	const struct subject *subject = study->subject;

	study->share.function = subject->function;
	study->share.kind = EVIDENCE_SHARE;
	if (study->share.base && study->last_burst_at)
		vec_push(&interval->evidence, study->share);
	if (study->has_relied_on_bursts && study->count.reaction)
		vec_push(&interval->evidence,
			 { subject->function, .kind = EVIDENCE_REACTION,
			   .amount = study->count.reaction == REACTION_SHORTER ? study->share.base
									       : 0,
			   .doubt = study->share.base });
	if (study->has_relied_on_bursts &&
	    (subject->state != FUNCTION_TRACED || subject->since > interval->start_ns))
		vec_push(&interval->estimates, make_estimate(study, interval));
	study->share = (struct evidence_row){ 0 };
	study->counted_calls = study->observed_ns = 0;
	study->has_relied_on_bursts = false;
}
