/* Chooses a window's intervals, sums them, and has the tree and the operators built. */
#include "view/build/steps.h"

#include <math.h>

#include "history/one_process.h"
#include "view/frames.h"

/* Neighbouring intervals are alike, so noise is judged from a few long runs of them. */
#define MAX_BATCHES 10

static void choose_intervals(const struct history *history, struct window window,
			     struct profile_span *span)
{
	uint64_t length = 0;

	span->end = history_end(history);
	if (window.end && window.end < span->end)
		span->end = MIN(MAX(window.end, history->first + 1), span->end);
	span->first = span->end;
	while (span->first > history->first) {
		uint64_t next = history_interval(history, span->first - 1)->length_ns;
		bool is_full =
			window.kind == WINDOW_INTERVAL ||
			(window.kind == WINDOW_RECENT && length + next / 2 > RECENT_WINDOW_NS);

		if (is_full && span->first < span->end)
			break;
		length += next;
		span->first--;
	}
}

bool window_is_kept(const struct history *history, struct window window)
{
	struct profile_span span;

	if (!window.end || window.end >= history_end(history) ||
	    history->since_reset.intervals == history_end(history) - history->first)
		return true;
	choose_intervals(history, window, &span);
	return span.end == window.end &&
	       (span.first > history->first || window.kind == WINDOW_INTERVAL);
}

static void finish_calls(struct profile *profile)
{
	struct table *tree = &profile->tree;

	frames_drop_shared_calls(profile);
	for (size_t i = tree->rows.count; i-- > 1;) {
		const struct row *row = &tree->rows.items[i];

		row_add_counters(&tree->rows.items[row->parent], row);
	}
}

/* Each row's own time goes to the innermost phase that it is in. */
static void add_up_phases(struct profile *profile)
{
	const struct table *tree = &profile->tree;
	size_t count = profile->history->run.phases.count;

	profile->phase_ns = memory_zeroed(count, sizeof(uint64_t));
	if (!count)
		return;

	uint32_t *phases = memory_zeroed(tree->rows.count, sizeof(*phases));

	for (size_t i = 1; i < tree->rows.count; i++) {
		const struct row *row = &tree->rows.items[i];

		phases[i] = row->function && row->function->info.phase ? row->function->info.phase
								       : phases[row->parent];
		if (phases[i])
			profile->phase_ns[phases[i] - 1] += row->self_ns;
	}
	free(phases);
}

static void copy_bursts(struct profile *profile, const struct tally *tally,
			const struct profile_options *options)
{
	(void)options;
	map_each(entry, &tally->estimates)
		map_put_pointer(&profile->bursts.estimates, entry->key,
				memory_copy(entry->pointer, sizeof(struct estimate_sum)));
	map_each(entry, &tally->evidence)
		map_put_pointer(&profile->bursts.evidence, entry->key,
				memory_copy(entry->pointer, sizeof(struct evidence_sums)));
}

static void build_holdups(struct profile *profile, const struct tally *tally,
			  const struct profile_options *options)
{
	(void)options;
	vec_each(call, &tally->slowest)
		slow_list_offer(&profile->holdups.slowest, call,
				(struct slow_limits){ SIZE_MAX, SIZE_MAX });
	profile->holdups.stalls = stall_log_copy(&tally->stalls);
	profile_build_lock_waits(profile, &tally->blockers.rows);
}

/* In the order of building. A step has one of the two functions. */
static const struct step {
	enum profile_part part;
	unsigned needs; /* earlier parts */
	void (*from_tally)(struct profile *profile, const struct tally *tally,
			   const struct profile_options *options);
	void (*from_parts)(struct profile *profile);
} steps[] = {
	{ PART_BURSTS, 0, copy_bursts, NULL },
	{ PART_TREE, PART_BURSTS, profile_build_tree, NULL },
	{ PART_TEAMS, PART_TREE, NULL, profile_add_teams },
	{ PART_ESTIMATES, PART_TREE, NULL, profile_estimate_tree },
	{ PART_OPERATORS, PART_TEAMS | PART_ESTIMATES, profile_build_operators, NULL },
	/* It changes the calls that the operators are summed from, so it must follow them. */
	{ PART_FINAL_CALLS, PART_ESTIMATES, NULL, finish_calls },
	{ PART_PER_CALLER, PART_FINAL_CALLS, NULL, profile_add_calls_per_caller },
	{ PART_LINES, PART_TREE, NULL, frames_index_parts },
	{ PART_NAMED, PART_OPERATORS | PART_FINAL_CALLS, NULL, profile_build_named },
	{ PART_HOLDUPS, PART_FINAL_CALLS, build_holdups, NULL },
	{ PART_PHASES, PART_TREE, NULL, add_up_phases },
};

static void work_out(struct profile *profile, const struct tally *tally,
		     const struct profile_options *options)
{
	unsigned parts = options->parts ? options->parts : ~0U;

	profile->time = options->basis ? options->basis->time : options->time;
	profile->grouping = options->grouping;
	profile->frames = options->frames;
	profile->span.start_ns = tally->start_ns;
	profile->span.elapsed_ns = tally->length_ns;
	profile->span.vitals = tally->vitals;
	profile->span.settled = tally->settled;
	profile->span.live_threads = tally->live_threads;
	map_each(entry, &tally->process_cpu)
		map_put(&profile->processes.cpu, entry->key, entry->value);
	for (size_t i = ARRAY_SIZE(steps); i-- > 0;)
		parts |= parts & steps[i].part ? steps[i].needs : 0;
	for (const struct step *step = steps; step < steps + ARRAY_SIZE(steps); step++) {
		if ((parts & step->part) && step->from_tally)
			step->from_tally(profile, tally, options);
		else if (parts & step->part)
			step->from_parts(profile);
	}
	if (options->basis)
		profile->units = basis_units(options->basis, profile);
}

static void tally_intervals(struct tally *tally, const struct history *history, uint64_t first,
			    uint64_t end)
{
	struct interval *interval = NEW(struct interval);

	for (uint64_t i = first; i < end; i++) {
		interval_unpack(history_interval(history, i), interval);
		tally_add(tally, interval);
		tally_follow_heirs(tally, interval);
	}
	interval_destroy(interval);
}

struct profile *profile_of_tally(const struct history *history, const struct tally *tally,
				 const struct profile_options *options)
{
	struct profile *profile = NEW(struct profile);

	profile->history = history;
	work_out(profile, tally, options);
	return profile;
}

/* Adds the square of how far each row's time in the batch is from what the whole predicts. */
static void add_residuals(const struct profile *whole, struct table *table,
			  const struct profile *batch, const struct table *batch_table)
{
	vec_each(row, &table->rows) {
		const struct row *part = row == table->rows.items
						 ? batch_table->rows.items
						 : table_find(batch_table, row->key);
		double residual =
			(part ? (double)row_compared_size(part, batch) : 0) -
			(double)row_compared_size(row, whole) * batch->units / whole->units;

		row->variance += residual * residual;
	}
}

static void add_batch(struct profile *profile, const struct profile_options *options,
		      uint64_t first, uint64_t end)
{
	const struct profile_options plain = { .parts = PART_OPERATORS | PART_FINAL_CALLS,
					       .grouping = options->grouping,
					       .frames = options->frames,
					       .basis = options->basis };
	struct tally tally = { 0 };

	tally_intervals(&tally, profile->history, first, end);

	struct profile *batch = profile_of_tally(profile->history, &tally, &plain);

	if (!isnan(batch->units)) {
		profile->batches++;
		add_residuals(profile, &profile->tree, batch, &batch->tree);
		add_residuals(profile, &profile->operators, batch, &batch->operators);
	}
	profile_destroy(batch);
	tally_free(&tally);
}

/* A short last interval is no batch of its own: it goes with those before it. */
static void measure_noise(struct profile *profile, const struct profile_options *options)
{
	uint64_t intervals = profile->span.end - profile->span.first;
	bool ends_short = intervals > 1 &&
			  2 * history_interval(profile->history, profile->span.end - 1)->length_ns <
				  profile->span.elapsed_ns / intervals;
	uint64_t whole = intervals - ends_short, count = MIN(whole, MAX_BATCHES);

	for (uint64_t i = 0; i < count; i++)
		add_batch(profile, options, profile->span.first + whole * i / count,
			  i + 1 < count ? profile->span.first + whole * (i + 1) / count
					: profile->span.end);

	/* This makes the sums the variances of a ratio of totals. */
	double batches = profile->batches;
	double scale =
		batches > 1 ? batches / (batches - 1) / (profile->units * profile->units) : NAN;

	vec_each(row, &profile->tree.rows)
		row->variance *= scale;
	vec_each(row, &profile->operators.rows)
		row->variance *= scale;
}

static void look_further_back(struct profile *profile)
{
	struct tally tally = { 0 };

	if (profile->bursts.evidence.count)
		profile_tally_longer_calls(profile, &tally);
	if (!tally.intervals)
		return;

	struct profile *longer =
		profile_of_tally(profile->history, &tally,
				 &(struct profile_options){ .parts = PART_NAMED,
							    .grouping = profile->grouping,
							    .frames = profile->frames });

	profile_borrow_percentiles(profile, longer);
	profile_destroy(longer);
	tally_free(&tally);
}

static struct profile *build(const struct history *history, const struct profile *baseline,
			     const struct profile_options *options)
{
	struct profile *profile = NEW(struct profile);
	const struct tally *tally = &history->since_reset;
	struct tally window = { 0 };

	profile->history = history;
	profile->baseline = baseline;
	choose_intervals(history, options->window, &profile->span);
	/* One process's part can be taken only from the intervals that are still kept. */
	profile->span.is_since_reset = options->window.kind == WINDOW_ALL && !options->process &&
				       profile->span.end == history_end(history);
	if (!profile->span.is_since_reset) {
		tally_intervals(&window, history, profile->span.first, profile->span.end);
		tally = &window;
	}
	profile_build_processes(profile, tally, options);
	if (options->process) {
		tally_free(&window);
		one_process_tally(history, options->process, profile->span.first, profile->span.end,
				  &window);
		tally = &window;
	}
	work_out(profile, tally, options);
	tally_free(&window);
	if (options->basis)
		measure_noise(profile, options);
	else if (options->window.kind == WINDOW_RECENT && !options->process)
		look_further_back(profile);
	return profile;
}

struct profile *profile_build(const struct history *history, const struct profile_options *options)
{
	struct baseline *baseline = history->baseline;
	struct profile_options chosen = *options;

	if (!baseline)
		return build(history, NULL, options);

	struct profile **earlier = &baseline->profiles[options->frames][options->grouping];

	if (!*earlier)
		*earlier = build(baseline->history, NULL,
				 &(struct profile_options){ .window.kind = WINDOW_ALL,
							    .grouping = options->grouping,
							    .frames = options->frames,
							    .basis = &baseline->earlier });
	chosen.basis = &baseline->newer;
	return build(history, *earlier, &chosen);
}

void profile_destroy(struct profile *profile)
{
	if (!profile)
		return;
	table_free(&profile->tree);
	table_free(&profile->operators);
	frames_free(profile);
	table_free(&profile->named);
	slow_list_free(&profile->holdups.slowest);
	stall_log_free(&profile->holdups.stalls);
	vec_free(&profile->holdups.lock_waits);
	vec_free(&profile->holdups.main_lock_waits);
	map_free(&profile->processes.cpu);
	profile_free_processes(profile);
	map_free_values(&profile->bursts.estimates);
	map_free_values(&profile->bursts.evidence);
	map_free_values(&profile->bursts.function_calls);
	free(profile->phase_ns);
	free(profile);
}
