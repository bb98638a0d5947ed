/* Chooses a window's intervals, sums them, and has the tree and the operators built. */
#include "view/build/steps.h"

#include <math.h>

#include "history/one_process.h"
#include "view/frames.h"

/* Neighbouring intervals are alike, so noise is judged from a few long runs of them. */
#define MAX_BATCHES 10

static void choose_intervals(struct profile *profile, struct window window)
{
	const struct history *history = profile->history;
	uint64_t length = 0;

	profile->end = history_end(history);
	if (window.end && window.end < profile->end)
		profile->end = MIN(MAX(window.end, history->first + 1), profile->end);
	profile->first = profile->end;
	while (profile->first > history->first) {
		uint64_t next = history_interval(history, profile->first - 1)->length_ns;
		bool is_full =
			window.kind == WINDOW_INTERVAL ||
			(window.kind == WINDOW_RECENT && length + next / 2 > RECENT_WINDOW_NS);

		if (is_full && profile->first < profile->end)
			break;
		length += next;
		profile->first--;
	}
}

bool window_is_kept(const struct history *history, struct window window)
{
	struct profile span = { .history = history };

	if (!window.end || window.end >= history_end(history) ||
	    history->since_reset.intervals == history_end(history) - history->first)
		return true;
	choose_intervals(&span, window);
	return span.end == window.end &&
	       (span.first > history->first || window.kind == WINDOW_INTERVAL);
}

static void add_up_counters(struct table *tree)
{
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

static void work_out(struct profile *profile, const struct tally *tally,
		     const struct profile_options *options)
{
	profile->time = options->basis ? options->basis->time : options->time;
	profile->grouping = options->grouping;
	profile->frames = options->frames;
	profile->start_ns = tally->start_ns;
	profile->elapsed_ns = tally->length_ns;
	profile->vitals = tally->vitals;
	profile->settled = tally->settled;
	profile->live_threads = tally->live_threads;
	vec_each(call, &tally->slowest)
		slow_list_offer(&profile->slowest, call,
				(struct slow_limits){ SIZE_MAX, SIZE_MAX });
	profile->stalls = stall_log_copy(&tally->stalls);
	map_each(entry, &tally->process_cpu)
		map_put(&profile->process_cpu, entry->key, entry->value);
	map_each(entry, &tally->estimates)
		map_put_pointer(&profile->estimates, entry->key,
				memory_copy(entry->pointer, sizeof(struct estimate_sum)));
	map_each(entry, &tally->evidence)
		map_put_pointer(&profile->evidence, entry->key,
				memory_copy(entry->pointer, sizeof(struct evidence_sums)));
	profile_build_tree(profile, tally, options);
	profile_add_teams(profile);
	profile_estimate_tree(profile);
	profile_build_operators(profile, tally, options);
	frames_drop_shared_calls(profile);
	frames_index_parts(profile);
	profile_build_named(profile);
	profile_build_lock_waits(profile, &tally->blockers.rows);
	add_up_counters(&profile->tree);
	add_up_phases(profile);
	if (options->basis)
		profile->units = basis_units(options->basis, profile);
}

static void tally_window(struct tally *tally, const struct profile *profile)
{
	struct interval *interval = NEW(struct interval);

	for (uint64_t i = profile->first; i < profile->end; i++) {
		interval_unpack(history_interval(profile->history, i), interval);
		tally_add(tally, interval);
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
	const struct profile_options plain = { .grouping = options->grouping,
					       .frames = options->frames,
					       .basis = options->basis };
	struct tally tally = { 0 };

	tally_window(&tally,
		     &(struct profile){ .history = profile->history, .first = first, .end = end });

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
	uint64_t intervals = profile->end - profile->first;
	bool ends_short = intervals > 1 &&
			  2 * history_interval(profile->history, profile->end - 1)->length_ns <
				  profile->elapsed_ns / intervals;
	uint64_t whole = intervals - ends_short, count = MIN(whole, MAX_BATCHES);

	for (uint64_t i = 0; i < count; i++)
		add_batch(profile, options, profile->first + whole * i / count,
			  i + 1 < count ? profile->first + whole * (i + 1) / count : profile->end);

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

	if (profile->evidence.count)
		profile_tally_longer_calls(profile, &tally);
	if (!tally.intervals)
		return;

	struct profile *longer =
		profile_of_tally(profile->history, &tally,
				 &(struct profile_options){ .grouping = profile->grouping,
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
	choose_intervals(profile, options->window);
	/* One process's part can be taken only from the intervals that are still kept. */
	profile->is_since_reset = options->window.kind == WINDOW_ALL && !options->process &&
				  profile->end == history_end(history);
	if (!profile->is_since_reset) {
		tally_window(&window, profile);
		tally = &window;
	}
	profile_build_processes(profile, tally, options);
	if (options->process) {
		tally_free(&window);
		one_process_tally(history, options->process, profile->first, profile->end, &window);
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
	slow_list_free(&profile->slowest);
	stall_log_free(&profile->stalls);
	vec_free(&profile->lock_waits);
	vec_free(&profile->main_lock_waits);
	map_free(&profile->process_cpu);
	profile_free_processes(profile);
	map_free_values(&profile->estimates);
	map_free_values(&profile->evidence);
	map_free_values(&profile->function_calls);
	free(profile->phase_ns);
	free(profile);
}
