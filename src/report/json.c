/* The JSON report. Rows are built and written one at a time, because a tree can be very large. */
#include "report/report.h"

#include <jansson.h>
#include <math.h>

#include "report/holdups_json.h"
#include "view/compare/baseline.h"
#include "view/compare/changes.h"
#include "view/frames.h"
#include "view/latencies.h"
#include "view/missing_time.h"

#define SCHEMA 1
#define MAX_LINES 10
#define DUMP_FLAGS (JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(6))

struct writer {
	const struct report *report;
	const struct profile *profile;
	const struct history *history;
	size_t items;  /* in the array being written */
	uint32_t *ids; /* by row of the tree */
	uint64_t first_sample;
};

static json_t *number(uint64_t value)
{
	return json_integer((json_int_t)MIN(value, (uint64_t)INT64_MAX));
}

static json_t *number_if(bool known, uint64_t value)
{
	return known ? number(value) : json_null();
}

/* Null for NAN. */
static json_t *rounded(double value)
{
	return isnan(value) ? json_null() : number((uint64_t)fmin(value + 0.5, 0x1p63));
}

static json_t *string(const char *text)
{
	return text ? json_string(text) : json_null();
}

static void put(json_t *object, const char *key, json_t *value)
{
	json_object_set_new(object, key, value);
}

static void dump(const struct writer *writer, json_t *value)
{
	char *text = json_dumps(value, DUMP_FLAGS);

	if (!text)
		memory_exhausted();
	fputs(text, writer->report->out);
	free(text);
	json_decref(value);
}

static void write_field(const struct writer *writer, const char *key, json_t *value)
{
	fprintf(writer->report->out, ",\n\"%s\":", key);
	dump(writer, value);
}

static void begin_array(struct writer *writer, const char *key)
{
	fprintf(writer->report->out, ",\n\"%s\":[", key);
	writer->items = 0;
}

static void write_item(struct writer *writer, json_t *value)
{
	fputs(writer->items++ ? ",\n" : "\n", writer->report->out);
	dump(writer, value);
}

static void end_array(const struct writer *writer)
{
	fputs("]", writer->report->out);
}

static json_t *aliases_of(const struct function_info *info)
{
	json_t *aliases = json_array();

	if (info)
		vec_each(alias, &info->aliases)
			json_array_append_new(aliases, json_string(*alias));
	return aliases;
}

static void put_identity(json_t *object, const struct row *row)
{
	const struct function_info *info = row->function ? &row->function->info : NULL;

	put(object, "kind", json_string(row_kind_names[row->kind]));
	put(object, "name", json_string(row_name(row)));
	put(object, "module", string(info ? info->module : NULL));
	put(object, "symbol", string(info ? info->symbol : NULL));
	put(object, "aliases", aliases_of(info));
	put(object, "offset",
	    number_if((row->kind == KIND_FUNCTION || row->kind == KIND_SPLIT) && info &&
			      !info->language,
		      info ? info->offset : 0));
	put(object, "language",
	    string(info && row->kind != KIND_GROUP
			   ? (info->language ? info->language : NATIVE_LANGUAGE)
			   : NULL));
	put(object, "runtime", string(info ? info->runtime : NULL));
	put(object, "is_own", json_boolean(info && info->is_own));
	put(object, "file", string(info ? info->file : NULL));
	put(object, "line", number_if(info && info->line, info ? info->line : 0));
}

static json_t *counters_of(const struct run_info *run, const struct row *row)
{
	json_t *counters = json_object();

	for (size_t i = 0; i < run->counters.count; i++) {
		struct counter_total total = row_counter(row, i);

		put(counters, run->counters.items[i],
		    json_pack("{s:o,s:o}", "sum", number(total.sum), "errors",
			      number(total.errors)));
	}
	return counters;
}

static json_t *counter_estimates_of(const struct run_info *run, const struct row *row)
{
	json_t *estimates = json_object();

	for (size_t i = 0; i < run->counters.count; i++)
		put(estimates, run->counters.items[i],
		    rounded(row->counter_coverage == COVERAGE_LITTLE
				    ? NAN
				    : row_counter_estimate(row, i)));
	return estimates;
}

static void put_percentile(json_t *object, struct latency latency, const char *key,
			   const char *bound_key)
{
	put(object, key, latency.is_upper_bound ? json_null() : rounded(latency.ns));
	put(object, bound_key, latency.is_upper_bound ? rounded(latency.ns) : json_null());
}

static void put_estimates(json_t *object, const struct profile *profile, const struct row *row)
{
	const struct call_estimate *estimate = &row->estimate;
	bool has_bound = !estimate->is_known && row_was_traced(row) &&
			 (estimate->least >= 1 || profile->history->run.lacks_evidence);

	put(object, "method", json_string(method_names[tracing_method(row->tracing)]));
	put(object, "calls_estimate", rounded(estimate->is_known ? estimate->calls : NAN));
	put(object, "calls_error", estimate->is_known ? json_real(estimate->error) : json_null());
	put(object, "calls_at_least", rounded(has_bound ? floor(estimate->least) : NAN));
	put(object, "calls_per_caller",
	    row->per_caller.calls > 0 ? json_real(row->per_caller.calls) : json_null());
	put(object, "mean_estimate_ns", rounded(floor(row_mean_estimate(row))));
	put(object, "timed_calls", number_if(row_was_traced(row), row_counts(row)->finished));
}

static json_t *make_row(const struct profile *profile, const struct row *row)
{
	static const char *const states[] = {
		[STATE_SAMPLED] = "sampled", [STATE_TRACED] = "traced", [STATE_PARKED] = "parked"
	};
	const struct call_counts *counts = row_counts(row);
	bool traced = row_was_traced(row), finished = row_has_lengths(row);
	bool has_time = !row_has_no_time(row);
	bool max_is_bound = row_extremes_are_bounds(row, profile);
	uint64_t life = profile_thread_life(profile, row);
	json_t *object = json_object();

	put_identity(object, row);
	put(object, "state", json_string(states[row->tracing.state]));
	put(object, "exact", json_boolean(row_is_exact(row, profile)));
	put(object, "reason", string(row->tracing.reason));
	put(object, "traced_ns", number(row->tracing.traced_ns));
	put(object, "estimated_ns", number(row_total(row) - row->covered_ns));
	put(object, "subtracted_ns", number(row->subtracted_ns));
	put(object, "calls", number_if(traced, counts->calls));
	put(object, "running", number_if(traced, counts->running));
	put(object, "unwound", number_if(traced, counts->unwound));
	put(object, "cut", number_if(traced, counts->cut));
	put(object, "total_ns", number_if(has_time, row_total(row)));
	put(object, "missing_ns", number(row->missing_ns));
	put(object, "self_ns", number_if(has_time, row->self_ns));
	put(object, "cpu_ns", number_if(has_time, row->cpu_ns));
	put(object, "wait_ns", number_if(has_time, row->wait_ns));
	put(object, "runqueue_ns",
	    number_if(has_time && !profile->history->run.lacks_runqueue, row->runqueue_ns));
	put(object, "kernel_ns",
	    number_if(has_time && !profile->history->run.lacks_ledger, row->kernel_ns));
	put(object, "team_ns", number(row->team_ns));
	put(object, "spin_ns", number(row->spin_ns));
	if (row->kind == KIND_THREAD)
		put(object, "life_ns", number_if(life != NO_DATA, life));
	put(object, "min_ns", number_if(finished, counts->min_ns));
	put(object, "mean_ns", rounded(floor(row_timed_mean(row))));
	put_percentile(object, row_latency(row, 50), "p50_ns", "p50_at_most_ns");
	put_percentile(object, row_latency(row, 99), "p99_ns", "p99_at_most_ns");
	put_estimates(object, profile, row);
	put(object, "max_ns", number_if(finished && !max_is_bound, counts->max_ns));
	put(object, "max_at_least_ns", number_if(finished && max_is_bound, counts->max_ns));
	put(object, "slow_calls", number_if(traced, counts->slow));
	put(object, "counters", counters_of(&profile->history->run, row));
	put(object, "counter_estimates", counter_estimates_of(&profile->history->run, row));
	return object;
}

static json_t *real(double value)
{
	return isfinite(value) ? json_real(value) : json_null();
}

static void put_baseline(json_t *object, const struct profile *profile, const struct table *table,
			 const struct row *row)
{
	const struct cell cell = { profile, table, row, 0 };

	if (!profile->baseline)
		return;
	put(object, "baseline",
	    row->baseline ? make_row(profile->baseline, row->baseline) : json_null());
	put(object, "change",
	    json_pack("{s:o,s:o,s:o,s:b}", "ns", real(change_in_time(&cell)), "percent",
		      real(change_in_time_percent(&cell)), "noise_ns", real(change_noise(&cell)),
		      "significant", change_is_significant(&cell)));
}

static json_t *make_column(const struct writer *writer, const struct row *row, uint32_t measure)
{
	json_t *column = json_array();

	for (uint64_t i = writer->first_sample; i < writer->profile->span.end; i++) {
		uint64_t value =
			profile_sample(writer->profile, row->function->info.id, measure, i);

		json_array_append_new(column, number_if(value != NO_DATA, value));
	}
	return column;
}

static json_t *make_traced_column(const struct writer *writer, const struct row *row)
{
	json_t *column = json_array();

	for (uint64_t i = writer->first_sample; i < writer->profile->span.end; i++)
		json_array_append_new(column, number(history_traced_ns(writer->history,
								       row->function->info.id, i)));
	return column;
}

static json_t *make_samples(const struct writer *writer, const struct row *row)
{
	const string_list *names = &writer->history->run.counters;
	bool is_partial =
		row_was_traced(row) && row_coverage(row, writer->profile) != COVERAGE_WHOLE;
	json_t *counters = json_object();

	for (uint32_t i = 0; i < names->count; i++)
		put(counters, names->items[i], make_column(writer, row, COLUMN_COUNTERS + i));
	return json_pack("{s:o,s:o,s:o,s:o,s:o,s:o}", "calls",
			 make_column(writer, row, COLUMN_CALLS), "calls_estimate",
			 row->tracing.has_bursts
				 ? make_column(writer, row, COLUMN_CALLS | COLUMN_ESTIMATED)
				 : json_null(),
			 "total_ns", make_column(writer, row, COLUMN_TOTAL), "p99_ns",
			 make_column(writer, row, COLUMN_P99), "counters", counters, "traced_ns",
			 is_partial ? make_traced_column(writer, row) : json_null());
}

static json_t *make_concurrency(const struct row *row, bool multi)
{
	const struct concurrency *seen =
		row->concurrency ? row->concurrency : &(struct concurrency){ 0 };

	if (!row_was_traced(row))
		return json_null();
	return json_pack("{s:o,s:o}", "calls", number(seen->calls[multi]), "total_ns",
			 number(seen->total_ns[multi]));
}

static json_t *make_lines(const struct profile *profile, const struct row *row)
{
	json_t *array = json_array();
	hot_line_list lines = { 0 };

	frames_hot_lines(profile, row->function->info.id, &lines);
	lines.count = MIN(lines.count, MAX_LINES);
	vec_each(line, &lines)
		json_array_append_new(array, json_pack("{s:s,s:o,s:o}", "file", line->file, "line",
						       number(line->line), "self_ns",
						       number(line->self_ns)));
	vec_free(&lines);
	return array;
}

static bool write_operator(void *context, const struct row *row, size_t depth)
{
	struct writer *writer = context;
	json_t *object = make_row(writer->profile, row);
	const struct row *named = table_find(&writer->profile->named, row->key);

	(void)depth;
	put(object, "lines", make_lines(writer->profile, row));
	put(object, "named_self_ns",
	    named && !row_has_no_time(named) ? number(named->self_ns) : json_null());
	put(object, "single", make_concurrency(row, false));
	put(object, "multi", make_concurrency(row, true));
	put_baseline(object, writer->profile, &writer->profile->operators, row);
	put(object, "samples", make_samples(writer, row));
	write_item(writer, object);
	return false;
}

static bool write_node(void *context, const struct row *row, size_t depth)
{
	struct writer *writer = context;
	json_t *object = make_row(writer->profile, row);
	uint32_t id = (uint32_t)writer->items + 1;

	writer->ids[row - writer->profile->tree.rows.items] = id;
	put_baseline(object, writer->profile, &writer->profile->tree, row);
	put(object, "id", number(id));
	put(object, "parent", number_if(depth, writer->ids[row->parent]));
	put(object, "pid", number_if(row->pid, (uint64_t)row->pid));
	put(object, "tid", number_if(row->tid, (uint64_t)row->tid));
	write_item(writer, object);
	return true;
}

static void write_intervals(const struct writer *writer)
{
	const struct columns *columns = &writer->history->columns;
	json_t *starts = json_array(), *lengths = json_array(), *overheads = json_array();

	for (uint64_t i = writer->first_sample; i < writer->profile->span.end; i++) {
		double overhead = (double)columns_get(columns, OVERHEAD_OPERATOR, COLUMN_TOTAL, i);

		json_array_append_new(starts, number(columns_start(columns, i)));
		json_array_append_new(lengths, number(columns_length(columns, i)));
		json_array_append_new(
			overheads,
			json_real(100 * overhead / (double)MAX(columns_length(columns, i), 1)));
	}
	write_field(writer, "intervals",
		    json_pack("{s:o,s:o,s:o}", "start_ns", starts, "length_ns", lengths,
			      "overhead_percent", overheads));
}

static json_t *make_slow_call(const struct catalog *catalog, const struct slow_call *call)
{
	json_t *path = json_of_path(catalog, call->node), *callees = json_array();

	vec_each(callee, &call->callees)
		json_array_append_new(
			callees, json_pack("{s:s,s:o,s:o}", "name",
					   catalog_function(catalog, callee->function)->info.name,
					   "calls", number_if(callee->calls, callee->calls),
					   "total_ns", number(callee->total_ns)));
	return json_pack("{s:s,s:i,s:o,s:o,s:o,s:o,s:o,s:o}", "name",
			 catalog_function(catalog, call->function)->info.name, "tid", call->tid,
			 "start_ns", number(call->start_ns), "duration_ns",
			 number(call->duration_ns), "cpu_ns",
			 number(call->duration_ns - call->wait_ns), "wait_ns",
			 number(call->wait_ns), "path", path, "callees", callees);
}

static void write_lists(struct writer *writer)
{
	const struct profile *profile = writer->profile;
	const struct catalog *catalog = &writer->history->catalog;
	const string_list *phases = &writer->history->run.phases;

	begin_array(writer, "phases");
	for (size_t i = 0; i < phases->count; i++)
		write_item(writer, json_pack("{s:s,s:o}", "name", phases->items[i], "total_ns",
					     number(profile->phase_ns[i])));
	end_array(writer);
	begin_array(writer, "slowest");
	vec_each(call, &profile->holdups.slowest)
		write_item(writer, make_slow_call(catalog, call));
	end_array(writer);
	begin_array(writer, "stalls");
	vec_each(record, &profile->holdups.stalls.longest)
		write_item(writer, json_of_stall(catalog, &record->stall));
	end_array(writer);
	begin_array(writer, "blockers");
	vec_each(row, &profile->holdups.lock_waits)
		write_item(writer, json_of_blocker(catalog, row));
	end_array(writer);
	begin_array(writer, "skipped");
	vec_each(function, &catalog->changed) {
		const struct function_info *info = &(*function)->info;
		struct tracing tracing = profile_tracing(profile, info->id);

		if (tracing.skipped && info->kind == KIND_FUNCTION)
			write_item(writer, json_pack("{s:s,s:o,s:o}", "name", info->name, "module",
						     string(info->module), "reason",
						     string(tracing.reason)));
	}
	end_array(writer);
}

static json_t *make_process(int32_t pid, int32_t parent, const char *command, uint64_t cpu_ns)
{
	return json_pack("{s:i,s:o,s:o,s:o}", "pid", pid, "parent",
			 number_if(parent, (uint64_t)parent), "command", string(command), "cpu_ns",
			 number(cpu_ns));
}

static void write_processes(struct writer *writer)
{
	const struct profile *profile = writer->profile;
	const struct run_info *run = &writer->history->run;

	begin_array(writer, "processes");
	/* Such a run had one process, and does not list it. */
	if (run->lacks_ledger)
		write_item(writer,
			   make_process(run->pid, 0, run->command, profile->span.vitals.cpu_ns));
	vec_each(process, &writer->history->catalog.processes)
		if (!profile->baseline ||
		    process->number < writer->history->baseline->first_added_process)
			write_item(writer,
				   make_process(process->pid, process->parent, process->command,
						map_get(&profile->processes.cpu, process->number)));
	end_array(writer);
}

static void write_totals(const struct writer *writer)
{
	const struct profile *profile = writer->profile;
	const struct vitals *vitals = &profile->span.vitals;
	bool has_ledger = !writer->history->run.lacks_ledger;
	double target_overhead = profile_target_overhead_percent(profile);

	write_field(writer, "elapsed_ns", number(profile->span.elapsed_ns));
	write_field(writer, "events", number(vitals->events));
	write_field(writer, "lost_events", number(vitals->lost_events));
	write_field(writer, "overhead_percent", json_real(profile_overhead_percent(profile)));
	write_field(writer, "target_overhead_percent",
		    isnan(target_overhead) ? json_null() : json_real(target_overhead));
	write_field(writer, "cpu_ns", number(vitals->cpu_ns));
	write_field(writer, "subtracted_ns", number(profile->tree.rows.items->subtracted_ns));
	write_field(writer, "life_ns", number_if(has_ledger, vitals->life_ns));
	write_field(writer, "suspended_ns", number_if(has_ledger, vitals->suspended_ns));
	write_field(writer, "own_cpu_ns", number_if(has_ledger, vitals->own_cpu_ns));
	write_field(writer, "counters_are_partial",
		    json_boolean(profile->probes.counters_are_partial));
}

static void write_comparison(const struct writer *writer)
{
	const struct profile *profile = writer->profile, *earlier = profile->baseline;

	write_field(writer, "baseline",
		    json_pack("{s:o,s:o}", "started_unix_ns",
			      number(earlier->history->run.started_unix_ns), "elapsed_ns",
			      number(earlier->span.elapsed_ns)));
	write_field(writer, "comparison",
		    json_pack("{s:s,s:o,s:o,s:o}", "time", sizing_names[profile->time], "per",
			      string(writer->history->baseline->newer.per), "units",
			      real(profile->units), "baseline_units", real(earlier->units)));
}

void report_write_json(const struct report *report)
{
	struct profile *profile = report->profile;
	const struct run_info *run = &profile->history->run;
	struct writer writer = { .report = report,
				 .profile = profile,
				 .history = profile->history,
				 .ids = memory_zeroed(profile->tree.rows.count, sizeof(uint32_t)),
				 .first_sample = profile_first_sample(profile) };

	fprintf(report->out, "{\"schema\":%d", SCHEMA);
	write_field(&writer, "target",
		    json_pack("{s:i,s:s,s:s}", "pid", run->pid, "command", run->command, "host",
			      run->host));
	write_field(&writer, "started_unix_ns", number(run->started_unix_ns));
	write_totals(&writer);
	write_processes(&writer);
	if (profile->baseline)
		write_comparison(&writer);
	begin_array(&writer, "operators");
	report_walk(report, &profile->operators, write_operator, &writer);
	end_array(&writer);
	begin_array(&writer, "tree");
	report_walk(report, &profile->tree, write_node, &writer);
	end_array(&writer);
	write_intervals(&writer);
	write_lists(&writer);
	fputs("}\n", report->out);
	free(writer.ids);
}
