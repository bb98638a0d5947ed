/* Questions that a finished profile answers. */
#include "view/profile.h"

#include <math.h>

#include "base/clock.h"
#include "view/missing_time.h"

/* In formats 1 and 2, an idle target counted as using this much of a core. */
#define LEAST_CPU_SHARE 0.02

const char *const sizing_names[SIZINGS] = { "wall", "cpu", "wait" };
const char *const grouping_names[GROUPINGS] = { "none", "program", "process", "thread" };

static void add_bursts(const struct profile *profile, uint32_t id, struct tracing *tracing)
{
	const struct estimate_sum *sum = map_get_pointer(&profile->bursts.estimates, id);
	const struct evidence_sums *evidence = map_get_pointer(&profile->bursts.evidence, id);

	tracing->has_turns |= sum && id_is_scripts(id);
	tracing->has_evidence |= evidence && !id_is_scripts(id) &&
				 (sum || tracing_method(*tracing) == METHOD_COUNTED);
	if (!sum)
		return;
	tracing->has_bursts = true;
	tracing->traced_ns = MIN(tracing->traced_ns + sum->observed_ns, profile->span.elapsed_ns);
}

struct tracing profile_tracing(const struct profile *profile, uint32_t id)
{
	const struct catalog *catalog = &profile->history->catalog;
	const struct function_record *function = catalog_function(catalog, id);
	struct tracing tracing = catalog_tracing(catalog, id, profile->span.start_ns,
						 profile->span.start_ns + profile->span.elapsed_ns);

	add_bursts(profile, function->info.kind == KIND_SPLIT ? function->info.source : id,
		   &tracing);
	vec_each(member, &function->members)
		if (!tracing.has_bursts)
			add_bursts(profile, *member, &tracing);
	return tracing;
}

struct row profile_named_row(const struct profile *profile, const struct function_record *function)
{
	const struct row *known = table_find(&profile->operators, function->info.id);

	if (known)
		return *known;
	return (struct row){ .kind = function->info.kind,
			     .function = function,
			     .tracing = profile_tracing(profile, function->info.id) };
}

double profile_cpu_percent(const struct profile *profile)
{
	uint64_t cpu_ns = profile->processes.only.number ? profile->processes.only.cpu_ns
							 : profile->span.vitals.cpu_ns;

	return 100.0 * (double)cpu_ns / (double)MAX(profile->span.elapsed_ns, 1);
}

double profile_overhead_percent(const struct profile *profile)
{
	return 100.0 * (double)profile->span.vitals.overhead_ns /
	       (double)MAX(profile->span.elapsed_ns, 1);
}

double profile_target_overhead_percent(const struct profile *profile)
{
	const struct vitals *vitals = &profile->span.vitals;
	double cpu = (double)vitals->cpu_ns + (double)vitals->children_cpu_ns;
	double elapsed = (double)MAX(profile->span.elapsed_ns, 1);
	double least_share = profile->history->run.lacks_evidence ? LEAST_CPU_SHARE : 1;

	if (profile->history->run.lacks_ledger)
		return NAN;
	return 100 * ((double)vitals->paid_ns / fmax(cpu, least_share * elapsed) +
		      (double)vitals->own_cpu_ns / fmax(cpu, elapsed));
}

double profile_shown_overhead_percent(const struct profile *profile)
{
	struct profile settled = *profile;

	/* A last sliver of an interval is no fair sample. */
	if (profile->span.settled.length_ns >= STARTING_TIME / 4 &&
	    !profile->history->run.lacks_evidence) {
		settled.span.vitals = profile->span.settled.vitals;
		settled.span.elapsed_ns = profile->span.settled.length_ns;
	}
	return fmax(profile_overhead_percent(&settled), profile_target_overhead_percent(&settled));
}

uint64_t profile_thread_life(const struct profile *profile, const struct row *row)
{
	if (row->kind != KIND_THREAD || !row->tid || profile->history->run.lacks_ledger)
		return NO_DATA;

	const struct thread_info *thread =
		catalog_thread(&profile->history->catalog, row_owner(row));
	uint64_t end = profile->span.start_ns + profile->span.elapsed_ns;

	return saturating_sub(thread->ended_ns ? MIN(thread->ended_ns, end) : end,
			      MAX(thread->started_ns, profile->span.start_ns));
}

uint64_t profile_phase_total(const struct profile *profile)
{
	uint64_t total = 0;

	for (size_t i = 0; i < profile->history->run.phases.count; i++)
		total += profile->phase_ns[i];
	return total;
}

uint64_t profile_slow_calls(const struct profile *profile)
{
	uint64_t count = profile->holdups.shared_slow_calls;

	vec_each(row, &profile->tree.rows)
		count += row->kind == KIND_SPLIT ? 0 : row_counts(row)->slow;
	return count;
}

bool profile_slow_calls_are_partial(const struct profile *profile)
{
	vec_each(row, &profile->tree.rows)
		if (row_counts(row)->slow && (row_coverage(row, profile) != COVERAGE_WHOLE ||
					      tracing_method(row->tracing) != METHOD_TIMED))
			return true;
	return false;
}

/* An operator can lack much of its time in the window as a whole, or a split value in one interval.
 */
static bool lacks_time(const struct profile *profile, uint32_t operator_id, uint64_t row)
{
	const struct history *history = profile->history;
	const struct row *sum = table_find(&profile->operators, operator_id);

	if (!sum || !sum->missing_ns)
		return false;
	if (sum->kind != KIND_SPLIT || row_total_kind(sum) != TOTAL_IS_FIGURE)
		return row_total_kind(sum) != TOTAL_IS_FIGURE;

	uint64_t start = columns_start(&history->columns, row);
	uint64_t length = columns_length(&history->columns, row);
	struct tracing tracing =
		catalog_tracing(&history->catalog, operator_id, start, start + length);

	return tracing_method(tracing) != METHOD_TIMED ||
	       coverage_of(tracing.traced_ns, length) == COVERAGE_LITTLE;
}

/* What was not measured for the whole target was not measured for one process either. */
static uint64_t part_of_sample(const struct profile *profile, uint32_t operator_id,
			       uint32_t measure, uint64_t row, uint64_t whole)
{
	const struct columns *columns = &profile->processes.samples;

	if (measure == COLUMN_TOTAL && whole != NO_DATA && lacks_time(profile, operator_id, row))
		return NO_DATA;
	if (!profile->processes.only.number || whole == NO_DATA)
		return whole;
	if (row < columns->first_row || row >= columns->end_row)
		return NO_DATA;

	uint64_t value = columns_get(columns, operator_id, measure, row);

	if (measure == COLUMN_P99)
		return value ? value - 1 : NO_DATA;
	return value;
}

uint64_t profile_sample(const struct profile *profile, uint32_t operator_id, uint32_t measure,
			uint64_t row)
{
	return part_of_sample(profile, operator_id, measure, row,
			      history_sample(profile->history, operator_id, measure, row));
}

uint64_t profile_typical_sample(const struct profile *profile, uint32_t operator_id,
				uint32_t measure, uint64_t row)
{
	return part_of_sample(
		profile, operator_id, measure, row,
		profile->processes.only.number
			? history_typical_sample(profile->history, operator_id, measure, row)
			: history_best_sample(profile->history, operator_id, measure, row));
}

uint64_t profile_first_sample(const struct profile *profile)
{
	uint64_t first = profile->span.is_since_reset ? 0 : profile->span.first;

	return MIN(MAX(first, profile->history->columns.first_row), profile->span.end);
}

size_t profile_trend(const struct profile *profile, uint32_t operator_id, uint32_t measure,
		     float *values, size_t room)
{
	uint64_t first = profile_first_sample(profile), rows = profile->span.end - first;
	size_t count = MIN(rows, room);

	for (size_t i = 0; i < count; i++) {
		uint64_t length = 0;
		double sum = 0, most = 0;

		for (uint64_t row = first + rows * i / count; row < first + rows * (i + 1) / count;
		     row++) {
			uint64_t value = profile_typical_sample(profile, operator_id, measure, row);

			if (value == NO_DATA)
				continue;
			sum += (double)value;
			most = MAX(most, (double)value);
			length += columns_length(&profile->history->columns, row);
		}
		values[i] = -1;
		if (length)
			values[i] = (float)(measure == COLUMN_P99 ? most
								  : sum * SECOND / (double)length);
	}
	return count;
}
