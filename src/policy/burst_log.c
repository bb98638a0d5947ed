/*
 * A window's edges cut two of an anchor's periods, and not at random: probes make the part of a
 * period that has the most calls much longer. So a thread's calls count from its first tick of the
 * anchor to its last. A thread that woke for a moment has no whole period, and then all its calls
 * count, at the price of some doubt.
 */
#include "policy/burst_log.h"

#include <math.h>

#define MAX_LOGGED 16384
#define MOST_LEFT_OUT 3 /* periods, for each thread */
#define MOST_DOUBT 1.0	/* periods: half of one at each edge */

/* One thread, with one anchor. */
struct span {
	bool is_seen;
	uint32_t count; /* of the anchor, as of the thread's latest call */
	uint32_t ticks;
	uint32_t whole_ticks;
	size_t first, last; /* the calls at which it first and last ticked, plus one */
};

void burst_log_add(struct burst_log *log, uint32_t tid, struct logged_call call)
{
	if (!map_get(&log->threads, tid))
		map_put(&log->threads, tid, log->threads.count + 1);
	call.thread = (uint32_t)map_get(&log->threads, tid) - 1;
	log->totals[TICKS_FIRST_FUNCTION + call.place]++;
	if (log->calls.count < MAX_LOGGED)
		vec_push(&log->calls, call);
}

static uint32_t take_ticks(struct span *span, const struct logged_call *call, uint32_t anchor)
{
	if (anchor >= TICKS_FIRST_FUNCTION)
		return call->place == anchor - TICKS_FIRST_FUNCTION;

	uint32_t ticks = span->is_seen ? call->system_calls[anchor] - span->count : 0;

	span->is_seen = true;
	span->count = call->system_calls[anchor];
	return ticks;
}

static struct span *find_spans(const struct burst_log *log, uint32_t anchor)
{
	struct span *spans = memory_zeroed(log->threads.count + 1, sizeof(*spans));

	for (size_t i = 0; i < log->calls.count; i++) {
		struct span *span = &spans[log->calls.items[i].thread];
		uint32_t ticks = take_ticks(span, &log->calls.items[i], anchor);

		if (!ticks)
			continue;
		span->ticks += ticks;
		span->whole_ticks += span->first ? ticks : 0;
		span->first = span->first ? span->first : i + 1;
		span->last = i + 1;
	}
	return spans;
}

/*
 * An anchor may tick in runs, with long gaps between them. Whole periods would then leave out the
 * gaps at the edges, which shows in how many calls they leave out.
 */
static struct pairing choose_pairing(struct pairing trimmed, struct pairing all, double threads)
{
	double left_out = all.calls - trimmed.calls;
	double periods = trimmed.calls ? left_out * trimmed.units / trimmed.calls
			 : left_out    ? all.units
				       : 0;

	if (periods <= MOST_LEFT_OUT * threads)
		return trimmed;
	all.doubt += fmin(periods - MOST_LEFT_OUT * threads, all.units) / 2;
	return all;
}

void burst_log_pair(const struct burst_log *log, uint32_t anchor,
		    struct pairing pairings[MAX_BURST_FUNCTIONS])
{
	struct span *spans = find_spans(log, anchor);
	double units = 0, loose_threads = 0, unseen = log->totals[anchor];

	for (size_t i = 0; i < log->threads.count; i++) {
		units += spans[i].whole_ticks ? spans[i].whole_ticks : spans[i].ticks;
		loose_threads += !spans[i].whole_ticks;
		/* One more system call before its first call and after its last is only an edge. */
		unseen -= spans[i].ticks + (spans[i].whole_ticks ? 2 : 0);
	}
	/* The rest were made where none of the functions was called. */
	units += MAX(unseen, 0);
	for (size_t i = 0; i < MAX_BURST_FUNCTIONS; i++)
		pairings[i] = (struct pairing){ 0, units, MIN(loose_threads, MOST_DOUBT) };
	for (size_t i = 0; i < log->calls.count; i++) {
		const struct logged_call *call = &log->calls.items[i];
		const struct span *span = &spans[call->thread];

		pairings[call->place].calls +=
			!span->whole_ticks || (i + 1 >= span->first && i + 1 < span->last);
	}
	for (size_t i = 0; i < MAX_BURST_FUNCTIONS; i++)
		pairings[i] =
			choose_pairing(pairings[i],
				       (struct pairing){ log->totals[TICKS_FIRST_FUNCTION + i],
							 log->totals[anchor], MOST_DOUBT },
				       (double)log->threads.count - loose_threads);
	free(spans);
}

void burst_log_free(struct burst_log *log)
{
	vec_free(&log->calls);
	map_free(&log->threads);
	*log = (struct burst_log){ 0 };
}
