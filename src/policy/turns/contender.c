#include "policy/turns/contender.h"

#include <math.h>

#include "model/turn_evidence.h"

#define WATCHED_MEMORY (2 * SECOND)
#define MOST_KEPT 0.75		   /* by one stretch, of what the earlier ones showed */
#define RECENT_MEMORY (3 * SECOND) /* of an interval's own estimate */
#define COST_DOUBT 0.25		   /* of what a hit is charged */
#define SATURATED 0.9		   /* CPUs */
#define MOST_INTERVAL_ERROR 0.5

static void learn(struct contender *contender, double length)
{
	const struct stretch *stretch = &contender->stretch;
	double kept = fmin(exp(-length / WATCHED_MEMORY), MOST_KEPT);

	contender->watched_ns = contender->watched_ns * kept + length;
	contender->cost_ns = contender->cost_ns * kept + (double)stretch->cost_ns;
	contender->calls = contender->calls * kept + (double)stretch->calls;
	contender->ended_calls *= kept;
	contender->ended_ns *= kept;
}

static void add_row(struct contender *contender, struct evidence_row row)
{
	row.function = contender->subject->function;
	vec_push(&contender->evidence, row);
	evidence_add(&contender->recent, &row);
}

static void add_anchor_row(struct contender *contender, double weight)
{
	const struct stretch *stretch = &contender->stretch;
	/* Where only some of the anchor's calls were followed, so many strays go with them. */
	double strays = (double)stretch->strays * (double)MAX(stretch->anchor_calls, 1) /
			(double)MAX(stretch->anchor_entries, 1);

	if (!stretch->lacks_anchor && (stretch->anchor_calls || stretch->strays))
		add_row(contender,
			(struct evidence_row){
				.kind = EVIDENCE_ANCHOR,
				.anchor = contender->anchor,
				.amount = (uint64_t)(((double)stretch->anchored_calls + strays) *
						     MILLICALLS * weight),
				.base = (uint64_t)((double)stretch->anchor_calls * MILLICALLS *
						   weight),
				.doubt = stretch->open_anchor_calls,
				.stands_for_ns = stretch->anchor_calls });
	if (stretch->open_anchor_calls && contender->turn_cost_ns > contender->most_turn_cost_ns)
		contender->unfit_anchor = contender->anchor;
	contender->strays = contender->strays * MOST_KEPT + (double)stretch->strays;
	contender->anchored =
		contender->anchored * MOST_KEPT + (double)(stretch->calls - stretch->strays);
	if (contender->strays <= contender->anchored || !stretch->strays)
		return;
	contender->anchor = stretch->last_anchor;
	contender->strays = contender->anchored = 0;
}

/*
 * A turn slows the program, so one that runs flat out makes more calls without it. One that has
 * time to spare may keep its pace, or may be held up by a client that waits for it.
 */
void contender_end_stretch(struct contender *contender, struct stretch_setting setting)
{
	const struct stretch *stretch = &contender->stretch;
	double length = (double)saturating_sub(stretch->until, stretch->from);
	double span =
		fmax((double)saturating_sub(stretch->until, contender->covered_until), length);

	if (length <= 0)
		return;
	learn(contender, length);
	contender->covered_until = stretch->until;

	double cpus = fmax(setting.busy_cpus, 1);
	double load = fmin((double)stretch->all_cost_ns / length / cpus, 0.99);
	double more = fmax(load - setting.usual_load / cpus, 0) / (1 - load);
	double seen = (double)stretch->calls * MILLICALLS, unseen = seen * (span / length - 1);
	bool is_saturated = setting.busy_cpus >= SATURATED;
	double gain = is_saturated ? more : more / 2;
	double doubt = (1 + gain) * COST_DOUBT * more + (is_saturated ? 0 : more / 2);

	/* Either befalls a turn whose calls came thick and fast, which need not last. */
	if (stretch->is_cut_short || stretch->is_doubted)
		doubt += (1 + gain) / 2;
	add_row(contender, (struct evidence_row){ .kind = EVIDENCE_TURN,
						  .amount = (uint64_t)(seen + unseen * (1 + gain)),
						  .base = (uint64_t)span,
						  .doubt = (uint64_t)(unseen * doubt),
						  .stands_for_ns = (uint64_t)length });
	if (!contender->is_lasting)
		add_anchor_row(contender, span / length);
	if (stretch->calls)
		add_row(contender,
			(struct evidence_row){
				.kind = EVIDENCE_TURN_TIME,
				.amount = (uint64_t)((double)stretch->timed_calls * MILLICALLS *
						     span / length),
				.base = (uint64_t)((double)stretch->lengths_ns * span / length),
				.doubt = stretch->lacks_lengths ? (uint64_t)seen : 0 });
}

void contender_close_interval(struct contender *contender, struct interval *interval)
{
	struct subject *subject = contender->subject;
	const struct moments *turns = &contender->recent.of[EVIDENCE_TURN];

	vec_each(row, &contender->evidence)
		vec_push(&interval->evidence, *row);
	if (contender->has_taken_turns) {
		const struct turn_span span = {
			.elapsed_ns =
				turns->base +
				(double)saturating_sub(interval->start_ns + interval->length_ns,
						       contender->covered_until)
		};
		const struct call_estimate recent = turn_evidence_judge(&contender->recent, &span);
		bool is_known = recent.error <= MOST_INTERVAL_ERROR;
		double calls =
			is_known ? recent.calls * (double)interval->length_ns / span.elapsed_ns : 0;

		vec_push(&interval->evidence, { subject->function, .kind = EVIDENCE_SHARE,
						.doubt = subject->new_samples });
		vec_push(&interval->estimates,
			 { subject->function,
			   MAX((uint64_t)(calls + 0.5), contender->counted_calls),
			   is_known ? (uint64_t)(calls * recent.error) + 1 : 0,
			   contender->counted_calls,
			   MIN(contender->observed_ns, interval->length_ns),
			   .is_lower_bound = !is_known });
	}
	evidence_fade(&contender->recent, exp(-(double)interval->length_ns / RECENT_MEMORY));
	contender->evidence.count = contender->counted_calls = contender->observed_ns = 0;
	contender->has_taken_turns = false;
	subject->new_samples = 0;
}
