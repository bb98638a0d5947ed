#include "serve/series.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/text.h"

#define MAX_LABEL_BYTES 200
#define FADING_TIME (5 * MINUTE)
/* Idle threads wait all the time, and would otherwise crowd out what works. */
#define WEIGHT_OF_WAITING 0.05

/* A series as one interval sees it. */
struct use {
	size_t place; /* in the set, plus one; 0 if there is no room for it */
	bool is_counted;
	uint64_t calls;
	uint64_t finished;
	uint64_t cut;
	uint64_t estimated_calls;
	bool has_estimate;
};

struct adder {
	struct series_set *set;
	const struct history *history;
	const struct interval *interval;
	struct map uses;     /* by operator and program */
	struct map reacting; /* a set of operators */
	struct map programs; /* a thread to the number of its program in `program_names` */
	VEC(const char *) program_names;
	struct map last_rows; /* a series' place to the last row that was added to it, plus one */
};

/* Names are valid UTF-8 with no line breaks already. A cut one keeps a hash, to stay distinct. */
static void append_label(byte_list *out, const char *start, const char *value)
{
	size_t whole = strlen(value), length = MIN(whole, MAX_LABEL_BYTES);

	while (((unsigned char)value[length] & 0xc0) == 0x80)
		length--;
	bytes_append(out, start, strlen(start));
	for (size_t i = 0; i < length; i++) {
		if (value[i] == '"' || value[i] == '\\')
			vec_push(out, '\\');
		vec_push(out, (uint8_t)value[i]);
	}

	char *end = length < whole ? string_format("...%08" PRIx32 "\"",
						   (uint32_t)text_hash(value, whole, 0))
				   : string_copy("\"");

	bytes_append(out, end, strlen(end));
	free(end);
}

/* Operators with the same labels, such as overloads, share a series. */
static size_t find_place(struct series_set *set, const struct function_info *info,
			 const char *program, bool is_named)
{
	byte_list labels = { 0 };

	append_label(&labels, "function=\"", info->name);
	append_label(&labels, ",module=\"", info->module ? info->module : "");
	append_label(&labels, ",program=\"", program);
	vec_push(&labels, '\0');

	uint64_t key = text_hash((const char *)labels.items, labels.count, 0);

	if (!map_get(&set->by_labels, key) &&
	    set->list.count < MAX_KEPT_SERIES * (is_named ? 2U : 1U)) {
		vec_push(&set->list, { .labels = string_copy((const char *)labels.items) });
		map_put(&set->by_labels, key, set->list.count);
	}
	vec_free(&labels);
	return map_get(&set->by_labels, key);
}

static struct tracing tracing_of(const struct adder *adder, uint32_t id)
{
	const struct interval *interval = adder->interval;

	return catalog_tracing(&adder->history->catalog, id, interval->start_ns,
			       interval->start_ns + interval->length_ns);
}

static bool is_counted(const struct adder *adder, struct tracing tracing)
{
	return tracing.state == STATE_TRACED && tracing.traced_ns >= adder->interval->length_ns;
}

static struct use *find_use(struct adder *adder, uint32_t id, uint32_t program)
{
	const struct catalog *catalog = &adder->history->catalog;
	struct use *use = map_get_pointer(&adder->uses, map_pair(id, program));

	if (use)
		return use;

	const struct function_info *info = &catalog_function(catalog, id)->info;
	struct map *module_programs = &adder->set->module_programs;
	struct tracing tracing = tracing_of(adder, id);

	if (info->module_number && !map_get(module_programs, info->module_number))
		map_put_pointer(module_programs, info->module_number,
				string_copy(adder->program_names.items[program]));
	use = NEW(struct use);
	use->is_counted = is_counted(adder, tracing);
	use->place =
		find_place(adder->set, info, adder->program_names.items[program], tracing.named);
	if (use->place) {
		adder->set->list.items[use->place - 1].is_named |= tracing.named;
		adder->set->list.items[use->place - 1].operator_id = id;
	}
	map_put_pointer(&adder->uses, map_pair(id, program), use);
	return use;
}

static struct series *series_of(const struct adder *adder, const struct use *use)
{
	return use->place ? &adder->set->list.items[use->place - 1] : NULL;
}

static uint32_t number_program(struct adder *adder, const char *name)
{
	uint32_t number = 0;

	while (number < adder->program_names.count &&
	       strcmp(adder->program_names.items[number], name) != 0)
		number++;
	if (number == adder->program_names.count)
		vec_push(&adder->program_names, name);
	return number;
}

static uint32_t find_program(struct adder *adder, uint32_t thread)
{
	const struct history *history = adder->history;

	if (!map_get(&adder->programs, thread)) {
		uint32_t process = process_of_thread(catalog_thread(&history->catalog, thread));

		map_put(&adder->programs, thread,
			number_program(adder, history_process(history, process).program) + 1);
	}
	return (uint32_t)map_get(&adder->programs, thread) - 1;
}

static size_t operators_of(const struct adder *adder, uint32_t node, const uint32_t **ids)
{
	const struct catalog *catalog = &adder->history->catalog;

	return operators_of_function(
		&catalog_function(catalog, catalog_node(catalog, node).function)->info, ids);
}

/* Each operator on the path gets the time once, however often it recurs. */
static void add_time(struct adder *adder, const struct time_row *row)
{
	uint64_t stamp = (uint64_t)(row - adder->interval->times.items) + 1;
	uint32_t program = find_program(adder, row->thread);
	const uint32_t *ids;

	for (uint32_t node = row->node; node != ROOT_NODE;
	     node = catalog_node(&adder->history->catalog, node).parent) {
		for (size_t i = 0, count = operators_of(adder, node, &ids); i < count; i++) {
			const struct use *use = find_use(adder, ids[i], program);
			struct series *series = series_of(adder, use);

			if (!series || map_get(&adder->last_rows, use->place) == stamp)
				continue;
			map_put(&adder->last_rows, use->place, stamp);
			series->cpu_ns += row->cpu_ns;
			series->wait_ns += row->wait_ns;
			series->self_cpu_ns += node == row->node ? row->cpu_ns : 0;
			series->recent_ns +=
				(double)row->cpu_ns + WEIGHT_OF_WAITING * (double)row->wait_ns;
		}
	}
}

static void add_calls(struct adder *adder, const struct call_row *row)
{
	const uint32_t *ids;

	for (size_t i = 0, count = operators_of(adder, row->node, &ids); i < count; i++) {
		struct use *use = find_use(adder, ids[i], find_program(adder, row->thread));

		use->calls += row->counts.calls;
		use->finished += row->counts.finished;
		use->cut += row->counts.cut;
	}
}

/* Call it once add_calls() has had every row. */
static void add_latencies(struct adder *adder, const struct call_row *row)
{
	const uint32_t *ids;

	for (size_t i = 0, count = operators_of(adder, row->node, &ids); i < count; i++) {
		const struct use *use = find_use(adder, ids[i], find_program(adder, row->thread));
		struct series *series = series_of(adder, use);

		if (!series || !row->histogram.size || map_get(&adder->reacting, ids[i]) ||
		    !finished_calls_are_typical(use->finished, use->cut))
			continue;

		struct histogram added = { 0 };

		histogram_unpack(&added, adder->interval->histograms.items + row->histogram.at,
				 row->histogram.size);
		histogram_merge(&series->latencies, &added);
		series->finished += histogram_count(&added);
		/* A burst's call is in the histogram as often as it stands for. */
		series->latency_ns += histogram_count(&added) == row->counts.finished
					      ? row->counts.latency_ns
					      : (uint64_t)histogram_sum(&added, 1);
		histogram_free(&added);
	}
}

/* The first program that ran a function's module, or else the only one. NULL if that is unknown. */
static const char *likely_program(const struct adder *adder, const struct function_info *info)
{
	const struct history *history = adder->history;
	const char *first = map_get_pointer(&adder->set->module_programs, info->module_number);

	if (first || history->catalog.processes.count > 1)
		return first;
	return history_process(history, FIRST_PROCESS).program;
}

/* The calls that bursts did not count go to the first program that ran the function's module. */
static void add_estimate(struct adder *adder, const struct estimate_row *row)
{
	const struct function_info *info =
		&catalog_function(&adder->history->catalog, row->function)->info;
	const char *program = likely_program(adder, info);
	const uint32_t *ids;

	for (size_t i = 0, count = operators_of_function(info, &ids); program && i < count; i++) {
		struct use *use = find_use(adder, ids[i], number_program(adder, program));

		use->estimated_calls += row->calls - row->counted_calls;
		use->has_estimate = true;
	}
}

/* A histogram cannot say that its lengths are only bounds. */
static void note_reaction(struct adder *adder, const struct evidence_row *row)
{
	const struct function_info *info =
		&catalog_function(&adder->history->catalog, row->function)->info;
	const uint32_t *ids;

	for (size_t i = 0, count = operators_of_function(info, &ids); i < count; i++)
		map_put(&adder->reacting, ids[i], 1);
}

/* A traced function has a count even while nothing calls it. */
static void add_silent(struct adder *adder)
{
	const uint32_t *ids;

	vec_each(function, &adder->history->catalog.changed) {
		const struct function_info *info = &(*function)->info;
		const char *program = likely_program(adder, info);

		if (program && tracing_of(adder, info->id).state == STATE_TRACED)
			for (size_t i = 0, count = operators_of_function(info, &ids); i < count;
			     i++)
				find_use(adder, ids[i], number_program(adder, program));
	}
}

/* Operators that share a series must all have been counted, or its count would be a part. */
static void settle_calls(struct adder *adder)
{
	map_each(entry, &adder->uses) {
		const struct use *use = entry->pointer;
		struct series *series = series_of(adder, use);

		if (!series)
			continue;
		series->calls += use->calls;
		series->estimated_calls += use->estimated_calls + use->calls;
		series->is_estimated |= use->has_estimate;
		series->is_counted = true;
	}
	map_each(entry, &adder->uses) {
		const struct use *use = entry->pointer;

		if (use->place && !use->is_counted)
			series_of(adder, use)->is_counted = false;
	}
}

/* A sample does not show the value by which a call is split. */
static bool lacks_time(const struct adder *adder, const struct series *series)
{
	if (catalog_function(&adder->history->catalog, series->operator_id)->info.kind !=
	    KIND_SPLIT)
		return false;

	struct tracing tracing = tracing_of(adder, series->operator_id);

	return !is_counted(adder, tracing) || tracing_method(tracing) != METHOD_TIMED;
}

static void settle_times(struct adder *adder)
{
	const struct catalog *catalog = &adder->history->catalog;

	vec_each(series, &adder->set->list)
		series->lacks_time = lacks_time(adder, series);
	map_each(entry, &adder->uses) {
		const struct use *use = entry->pointer;
		struct series *series = series_of(adder, use);

		if (series && use->cut && !finished_calls_are_typical(use->finished, use->cut))
			series->lacks_time |=
				catalog_function(catalog, series->operator_id)->info.kind ==
				KIND_SPLIT;
	}
}

void series_add(struct series_set *set, const struct history *history,
		const struct interval *interval)
{
	struct adder adder = { .set = set, .history = history, .interval = interval };
	double fading = exp(-(double)interval->length_ns / (double)FADING_TIME);

	vec_each(series, &set->list) {
		series->recent_ns *= fading;
		if (series->is_counted)
			series->is_counted =
				is_counted(&adder, tracing_of(&adder, series->operator_id));
	}
	vec_each(row, &interval->times)
		add_time(&adder, row);
	vec_each(row, &interval->calls)
		add_calls(&adder, row);
	vec_each(row, &interval->evidence)
		if (row->kind == EVIDENCE_REACTION)
			note_reaction(&adder, row);
	vec_each(row, &interval->calls)
		add_latencies(&adder, row);
	vec_each(row, &interval->estimates)
		if (!row->is_lower_bound)
			add_estimate(&adder, row);
	add_silent(&adder);
	settle_calls(&adder);
	settle_times(&adder);
	map_free_values(&adder.uses);
	map_free(&adder.programs);
	map_free(&adder.reacting);
	map_free(&adder.last_rows);
	vec_free(&adder.program_names);
}

void series_free(struct series_set *set)
{
	vec_each(series, &set->list) {
		free(series->labels);
		histogram_free(&series->latencies);
	}
	vec_free(&set->list);
	map_free(&set->by_labels);
	map_free_values(&set->module_programs);
}
