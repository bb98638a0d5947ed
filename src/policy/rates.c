#include "policy/rates.h"

#include <math.h>

#define MAX_RATIOS 48
#define STALE_AFTER (20 * SECOND)
#define LONGEST_CHAIN 3
#define SIGHTINGS_FADE 0.95
#define LEAST_SAMPLES 6
#define LEAST_TRUST (5 * SECOND) /* or calls whose length varies would never get a figure */
#define LONG_WINDOW (800.0 * MICROSECOND) /* of the time that probes leave to the process */
#define MOST_UNSEEN_BURSTS 4
#define LEAST_JUMP 1.6
#define MISSED_TICKS 2.5
/* No anchor is quite unmoved by a burst: a slowed server, for one, works in larger batches. */
#define ANCHOR_ERROR 0.03
#define CPU_ERROR 0.06
/*
 * A probe costs more than it does in calibration's loop, because the code after it runs with cold
 * caches. These are shares of the calibrated cost.
 */
#define CALIBRATION_ERROR 0.1
#define MOST_COLD_COST 0.9
#define LEAST_COST 0.75

struct rate *rates_find(struct rates *rates, struct subject *subject)
{
	struct rate *rate = map_get_pointer(&rates->by_function, subject->function);

	if (!rate) {
		rate = NEW(struct rate);
		rate->subject = subject;
		rate->error = INFINITY;
		rate->floors[0].is_to_time = rate->floors[1].is_to_time = true;
		map_put_pointer(&rates->by_function, subject->function, rate);
		vec_push(&rates->all, rate);
	}
	return rate;
}

void rates_forget(struct rates *rates, size_t index)
{
	struct rate *rate = rates->all.items[index];

	rates->all.items[index] = rates->all.items[--rates->all.count];
	map_remove(&rates->by_function, rate->subject->function);
	map_free_values(&rate->ratios);
	free(rate);
}

void rates_free(struct rates *rates)
{
	while (rates->all.count)
		rates_forget(rates, 0);
	vec_free(&rates->all);
	map_free(&rates->by_function);
}

static void drop_oldest_ratio(struct rate *rate)
{
	uint64_t oldest = UINT64_MAX, anchor = 0;

	map_each(entry, &rate->ratios) {
		uint64_t time = ((const struct ratio *)entry->pointer)->time;

		if (time < oldest && entry->key > ANCHOR_EXACT) {
			oldest = time;
			anchor = entry->key;
		}
	}
	free(map_get_pointer(&rate->ratios, anchor));
	map_remove(&rate->ratios, anchor);
}

static void add_pairing(struct rate *rate, uint32_t anchor, struct pairing pairing, uint64_t time)
{
	struct ratio *ratio = map_get_pointer(&rate->ratios, anchor);

	if (!ratio) {
		if (rate->ratios.count == MAX_RATIOS)
			drop_oldest_ratio(rate);
		ratio = NEW(struct ratio);
		ratio->is_to_time = anchor == ANCHOR_CPU || anchor == ANCHOR_SAMPLES;
		map_put_pointer(&rate->ratios, anchor, ratio);
	}
	ratio_add(ratio, pairing, time);
}

/* A window that is shorter than the anchor's period says nothing, unless it should have been
 * longer. */
static bool is_telling(const struct rate *rate, uint32_t anchor, struct pairing pairing)
{
	const struct ratio *ratio = map_get_pointer(&rate->ratios, anchor);

	return pairing.units > pairing.doubt ||
	       (ratio && pairing.calls > MISSED_TICKS * ratio_value(ratio));
}

static void learn_ticks(const struct observed_burst *burst, uint32_t ticks, uint32_t anchor)
{
	struct pairing pairings[MAX_BURST_FUNCTIONS];

	burst_log_pair(&burst->log, ticks, pairings);
	for (size_t i = 0; i < burst->count; i++)
		if (burst->functions[i] && ticks != TICKS_FIRST_FUNCTION + i &&
		    is_telling(burst->functions[i], anchor, pairings[i]))
			add_pairing(burst->functions[i], anchor, pairings[i], burst->time);
}

static void learn_times(const struct observed_burst *burst)
{
	double cost = 0, cpu = (double)burst->work.cpu_ns;

	for (size_t i = 0; i < burst->count; i++)
		cost += burst->cost_ns[i];

	/* Cold caches make code no more than twice as slow. */
	double left = fmax(cpu - cost, 0), cold = fmin(cost * MOST_COLD_COST, left / 2);
	double likely = left - cold / 3, doubt = cold * 2 / 3 + cost * CALIBRATION_ERROR;
	double most = fmax(cpu - cost * LEAST_COST, cost * (1 - LEAST_COST));

	for (size_t i = 0; i < burst->count; i++) {
		struct rate *rate = burst->functions[i];
		double calls = burst->log.totals[TICKS_FIRST_FUNCTION + i];
		bool is_lone = i < burst->lone_count;

		if (!rate)
			continue;
		rate->bursts++;
		rate->has_had_long_window |= likely >= LONG_WINDOW;
		rate->hit_ns = calls ? burst->cost_ns[i] / calls : rate->hit_ns;
		ratio_add(&rate->floors[is_lone], (struct pairing){ calls, most, 0 }, burst->time);
		ratio_add(&rate->rough, (struct pairing){ calls, fmax(likely, cost / 20), 0 },
			  burst->time);
		if (is_lone)
			add_pairing(rate, ANCHOR_CPU, (struct pairing){ calls, likely, doubt },
				    burst->time);
		if (!is_lone || !burst->has_samples || !burst->all_samples)
			continue;

		double share = (double)burst->samples[i] / burst->all_samples;

		rate->sightings = rate->sightings * SIGHTINGS_FADE + burst->samples[i];
		add_pairing(rate, ANCHOR_SAMPLES,
			    (struct pairing){ calls, likely * share, doubt * share }, burst->time);
	}
}

void rates_learn(struct observed_burst *burst)
{
	burst->log.totals[TICKS_READS] = burst->work.reads;
	burst->log.totals[TICKS_WRITES] = burst->work.writes;
	learn_times(burst);
	learn_ticks(burst, TICKS_READS, ANCHOR_READS);
	learn_ticks(burst, TICKS_WRITES, ANCHOR_WRITES);
	for (uint32_t i = 0; i < burst->count; i++)
		if (burst->functions[i])
			learn_ticks(burst, TICKS_FIRST_FUNCTION + i,
				    burst->functions[i]->subject->function);
}

static bool is_counted_throughout(const struct rate *rate, const struct stretch *stretch)
{
	return rate->subject->state == FUNCTION_TRACED && rate->subject->since <= stretch->since;
}

void rates_learn_from_probes(struct rates *rates, const struct stretch *stretch, uint64_t now)
{
	vec_each(place, &rates->all) {
		struct rate *rate = *place;
		const struct pairing lesson = { (double)rate->lesson_calls,
						(double)stretch->work.cpu_ns, 0 };

		if (rate->is_in_lesson && is_counted_throughout(rate, stretch) &&
		    lesson.units > 0) {
			add_pairing(rate, ANCHOR_CPU, lesson, now);
			rate->has_lessons = true;
		}
		rate->lesson_calls = 0;
		rate->is_in_lesson = true;
	}
}

/* One that has turned too hot is no longer called as its probes saw. */
static void drop_outdated_lessons(struct rate *rate)
{
	if (!rate->has_lessons || rate->subject->state != FUNCTION_PARKED ||
	    rate->subject->was_crowded_out)
		return;
	free(map_get_pointer(&rate->ratios, ANCHOR_CPU));
	map_remove(&rate->ratios, ANCHOR_CPU);
	free(map_get_pointer(&rate->ratios, ANCHOR_SAMPLES));
	map_remove(&rate->ratios, ANCHOR_SAMPLES);
	rate->has_lessons = false;
}

/* An anchor's own rate. */
struct known {
	double value;
	double error;
};

/*
 * A load with phases can put most bursts in one of them. Samples show that: the function has
 * another share of the time in its bursts than it has overall.
 */
static double find_mismatch(const struct rate *rate, double cpu_ns)
{
	const struct ratio *to_cpu = map_get_pointer(&rate->ratios, ANCHOR_CPU);
	const struct ratio *to_samples = map_get_pointer(&rate->ratios, ANCHOR_SAMPLES);

	if (!to_samples || !rate->sampled_ns || ratio_value(to_samples) <= 0)
		return 0;

	double share = ratio_value(to_cpu) / ratio_value(to_samples);

	return fabs(share * cpu_ns / rate->sampled_ns - 1) - ratio_spread(to_samples) / 2 -
	       2 / rate->sightings;
}

static struct known find_anchor(const struct rates *rates, const struct rate *rate, uint32_t anchor,
				const struct stretch *stretch)
{
	double cpu = fmax((double)stretch->work.cpu_ns, 1);
	const struct rate *other = map_get_pointer(&rates->by_function, anchor);

	switch (anchor) {
	case ANCHOR_CPU:
		return (struct known){ 1, fmax(CPU_ERROR, find_mismatch(rate, cpu)) };
	case ANCHOR_SAMPLES:
		return (struct known){ rate->sampled_ns / cpu,
				       hypot(ANCHOR_ERROR + 2 / rate->sightings,
					     sqrt(MILLISECOND / rate->sampled_ns)) };
	case ANCHOR_READS:
		return (struct known){ stretch->work.reads / cpu, ANCHOR_ERROR };
	case ANCHOR_WRITES:
		return (struct known){ stretch->work.writes / cpu, ANCHOR_ERROR };
	default:
		return other ? (struct known){ other->value, hypot(other->error, ANCHOR_ERROR) }
			     : (struct known){ 0, INFINITY };
	}
}

/* Returns whether it has found a better one. */
static bool choose_anchor(const struct rates *rates, struct rate *rate,
			  const struct stretch *stretch)
{
	double before = rate->error;

	map_each(entry, &rate->ratios) {
		const struct ratio *ratio = entry->pointer;

		if (ratio_error(ratio) >= rate->error ||
		    ratio->time + STALE_AFTER < rate->rough.time)
			continue;

		const struct known anchor = find_anchor(rates, rate, (uint32_t)entry->key, stretch);
		const struct rate *other = map_get_pointer(&rates->by_function, entry->key);
		double error = hypot(anchor.error, ratio_error(ratio));

		if (error < rate->error && anchor.value) {
			rate->error = error;
			rate->value = anchor.value * ratio_value(ratio);
			rate->anchor = (uint32_t)entry->key;
			rate->is_suspect = ratio->is_suspect || (other && other->is_suspect);
		}
	}
	return rate->error < before;
}

static double find_least(const struct ratio *floor)
{
	return floor->is_suspect ? 0 : ratio_value(floor) * fmax(1 - ratio_spread(floor), 0);
}

void rates_resolve(struct rates *rates, const struct stretch *stretch)
{
	bool has_improved = true;

	vec_each(place, &rates->all) {
		struct rate *rate = *place;
		bool is_exact = is_counted_throughout(rate, stretch);

		drop_outdated_lessons(rate);
		rate->anchor = is_exact ? ANCHOR_EXACT : ANCHOR_NONE;
		rate->value =
			is_exact ? (double)rate->counted / fmax((double)stretch->work.cpu_ns, 1)
				 : 0;
		rate->error = is_exact ? 0 : INFINITY;
		rate->is_suspect = false;
		rate->least = fmax(find_least(&rate->floors[0]), find_least(&rate->floors[1]));
	}
	for (int link = 0; link < LONGEST_CHAIN && has_improved; link++) {
		has_improved = false;
		vec_each(rate, &rates->all)
			has_improved |= choose_anchor(rates, *rate, stretch);
	}
}

static void suspect(struct rate *rate)
{
	map_each(entry, &rate->ratios)
		((struct ratio *)entry->pointer)->is_suspect = true;
	rate->floors[0].is_suspect = rate->floors[1].is_suspect = true;
}

bool rates_check_for_jumps(struct rates *rates, const struct stretch *stretch)
{
	size_t checked = 0, jumped = 0;

	vec_each(place, &rates->all) {
		struct rate *rate = *place;
		double calls = rate->value * (double)stretch->work.cpu_ns,
		       usual = rate->usual_cpu_ns;

		if (rate->anchor == ANCHOR_EXACT || rate->error > MOST_ERROR || rate->is_suspect ||
		    calls < 1 || rate->samples < LEAST_SAMPLES)
			continue;

		double mean = rate->sampled_ns / calls;
		bool has_jumped =
			usual && fabs(log(mean / usual)) >
					 log(LEAST_JUMP) + rate->error + 2 / sqrt(rate->samples);

		rate->usual_cpu_ns = has_jumped ? 0 : usual ? (3 * usual + mean) / 4 : mean;
		checked += usual > 0;
		jumped += has_jumped;
		if (has_jumped && stretch->since >= rate->trusted_until) {
			rate->trusted_until = stretch->since + LEAST_TRUST;
			suspect(rate);
		}
	}
	/* Those with too few samples to show it have probably jumped with the rest. */
	if (jumped && 4 * jumped >= checked && stretch->since >= rates->trusted_until) {
		rates->trusted_until = stretch->since + LEAST_TRUST;
		vec_each(rate, &rates->all)
			suspect(*rate);
	}
	return jumped;
}

bool rate_is_unseen(const struct rate *rate)
{
	return rate->bursts < MOST_UNSEEN_BURSTS && rate->rough.sum.calls <= 0 &&
	       !rate->has_had_long_window && !rate->subject->seems_idle;
}

double rate_for_planning(const struct rate *rate)
{
	return rate->error <= MOST_ERROR
		       ? rate->value
		       : fmax(fmax(ratio_value(&rate->rough), rate->value), rate->least);
}
