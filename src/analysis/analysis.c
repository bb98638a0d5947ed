#include "analysis/analysis.h"

#include "analysis/scripts/watching.h"
#include "model/observer.h"

struct analysis {
	struct effects effects;
	struct costs costs;
	struct aggregate *aggregate;
	struct governor *governor;
	struct describer *describer;
	const struct module_store *modules;
	struct tracer *tracer;
	struct bursting *bursting;
	struct watching *watching;
	struct dispatch *dispatch;
	struct process_set *processes; /* the dispatch's */
	struct observer observer;
	bool has_begun;
	bool has_ended;
	bool has_warned_of_paths;
	bool has_warned_of_names;
	uint64_t origin;
	uint64_t now;
	uint64_t own_cpu_time;
	uint64_t events; /* in the open interval */
	finished_list finished;
	struct vitals reported; /* the running totals, as of the last interval */
};

static bool is_interpreter(const void *describer, uint32_t function)
{
	return describer_is_interpreter(describer, function);
}

struct analysis *analysis_create(const struct analysis_options *options)
{
	struct analysis *analysis = NEW(struct analysis);

	analysis->effects = options->effects;
	analysis->modules = options->modules;
	analysis->describer = describer_create(options->modules, &options->selection->own);
	analysis->aggregate = aggregate_create(&(struct aggregate_options){
		.limits = AGGREGATE_LIMITS,
		.slow_ns = options->slow_ns,
		.sink = options->keeps_calls ? &analysis->finished : NULL,
		.hidden = { is_interpreter, analysis->describer } });
	analysis->governor = governor_create(&options->governor);
	analysis->tracer = tracing_create(
		&(struct tracing_parts){ .selection = options->selection,
					 .budget = options->governor.budget,
					 .detaches_slowly = options->governor.detaches_slowly,
					 .costs = &analysis->costs,
					 .effects = &analysis->effects,
					 .governor = analysis->governor,
					 .aggregate = analysis->aggregate,
					 .describer = analysis->describer,
					 .modules = options->modules,
					 .now = &analysis->now });
	analysis->bursting = bursting_create(
		&(struct bursting_parts){ &analysis->effects, &analysis->costs, analysis->governor,
					  analysis->aggregate, analysis->tracer });
	analysis->watching = watching_create(&(struct watching_parts){
		options->selection, &analysis->costs, &analysis->effects, analysis->governor,
		analysis->aggregate, analysis->describer, analysis->tracer, analysis->bursting,
		&analysis->now, &analysis->origin });
	analysis->dispatch = dispatch_create(&(struct dispatch_parts){
		.effects = &analysis->effects,
		.costs = &analysis->costs,
		.governor = analysis->governor,
		.aggregate = analysis->aggregate,
		.describer = analysis->describer,
		.modules = options->modules,
		.tracer = analysis->tracer,
		.kernel_symbols = options->kernel_symbols,
		.bursting = analysis->bursting,
		.watching = analysis->watching,
		.expects_processes = options->expects_processes,
		.processes = { .effects = &analysis->effects,
			       .aggregate = analysis->aggregate,
			       .tracer = analysis->tracer,
			       .most_probed = options->most_probed,
			       .budget = options->governor.budget,
			       .has_names = selection_names_functions(options->selection) } });
	analysis->processes = dispatch_processes(analysis->dispatch);
	return analysis;
}

void analysis_destroy(struct analysis *analysis)
{
	if (!analysis)
		return;
	dispatch_destroy(analysis->dispatch);
	watching_destroy(analysis->watching);
	bursting_destroy(analysis->bursting);
	aggregate_destroy(analysis->aggregate);
	tracing_destroy(analysis->tracer);
	governor_destroy(analysis->governor);
	describer_destroy(analysis->describer);
	observer_free(&analysis->observer);
	vec_free(&analysis->finished);
	free(analysis);
}

static void begin(struct analysis *analysis, const struct beginning *beginning)
{
	hits_ignore_losses(dispatch_hits(analysis->dispatch), (uint32_t)beginning->losses.probes);
	analysis->origin = beginning->origin;
	analysis->has_begun = true;
	tracing_begin(analysis->tracer);
}

static void add_record(struct analysis *analysis, const struct record *record)
{
	uint64_t time = saturating_sub(record->time, analysis->origin);
	enum record_kind kind = record->kind;

	/* A name is sent only once, and is needed later. */
	if (!analysis->has_begun && kind == RECORD_SCRIPT_NAME)
		dispatch_record(analysis->dispatch, record, 0);
	else if (!analysis->has_begun)
		process_set_note_record(analysis->processes, record, 0);
	if (!analysis->has_begun || analysis->has_ended)
		return;
	dispatch_record(analysis->dispatch, record, time);
	analysis->now = MAX(analysis->now, time);
	analysis->events += kind == RECORD_ENTRY || kind == RECORD_EXIT ||
			    kind == RECORD_LEFTOVER || kind == RECORD_RUNNING ||
			    kind == RECORD_BLOCKED;
}

static void note_drained(struct analysis *analysis, const struct drained *drained)
{
	if (!analysis->has_begun || analysis->has_ended)
		return;
	/* No later record may come to show a loss. */
	hits_note_losses(dispatch_hits(analysis->dispatch), (uint32_t)drained->losses.probes);
	analysis->now = MAX(analysis->now, drained->time);
	process_set_act(analysis->processes, analysis->now);
	watching_act(analysis->watching, analysis->processes);
	bursting_act(analysis->bursting, analysis->processes, analysis->now);
}

static void tick(struct analysis *analysis, uint64_t own_cpu_time)
{
	analysis->own_cpu_time = own_cpu_time;
	tracing_tick(analysis->tracer,
		     (struct clocks){ analysis->now, aggregate_cpu_time(analysis->aggregate),
				      dispatch_children_cpu_time(analysis->dispatch), own_cpu_time,
				      process_set_count(analysis->processes),
				      hits_usual_cost(&analysis->costs),
				      analysis->costs.breakpoint &&
					      !tracing_hindrance(analysis->tracer) });
	if (analysis->has_ended)
		return;
	process_set_act(analysis->processes, analysis->now);
	watching_tick(analysis->watching);
}

static void rename_module(struct analysis *analysis, uint32_t first_id)
{
	const struct function *function;

	process_set_forget_code(analysis->processes);
	tracing_rename(analysis->tracer,
		       module_store_find_id(analysis->modules, first_id, &function));
}

static void add_results(struct analysis *analysis, const attach_result_list *results)
{
	tracing_add_results(analysis->tracer, results);
	/* Placing or removing a breakpoint interrupts a running thread as a timer does. */
	vec_each(result, results)
		if (analysis->has_begun && !result->refusal)
			governor_charge_passing(analysis->governor, 0,
						2ULL * result->probes * analysis->costs.timer);
}

static void serve(struct analysis *analysis, struct request request)
{
	if (id_is_scripts(request.function))
		watching_serve(analysis->watching, request);
	else
		tracing_serve(analysis->tracer, request);
}

/* The input as a list of one of the types of VEC. */
#define AS_LIST(type, data, size) \
	(&(type){ .items = (void *)(data), .count = (size) / sizeof(*((type *)0)->items) })

static void feed_array(struct analysis *analysis, enum input_kind kind, const void *data,
		       size_t size)
{
	const struct site *sites = data;
	const struct request *requests = data;

	if (kind == INPUT_MATCHES)
		tracing_add_matches(analysis->tracer, AS_LIST(function_match_list, data, size));
	else if (kind == INPUT_RESULTS)
		add_results(analysis, AS_LIST(attach_result_list, data, size));
	else if (kind == INPUT_SITES)
		for (size_t i = 0; i < size / sizeof(*sites); i++)
			hits_update_site(dispatch_hits(analysis->dispatch), &sites[i],
					 analysis->now);
	else
		for (size_t i = 0; i < size / sizeof(*requests); i++)
			serve(analysis, requests[i]);
}

void analysis_feed(struct analysis *analysis, enum input_kind kind, const void *data, size_t size)
{
	switch (kind) {
	case INPUT_BEGIN:
		begin(analysis, data);
		break;
	case INPUT_RECORD:
		add_record(analysis, data);
		break;
	case INPUT_DRAINED:
		note_drained(analysis, data);
		break;
	case INPUT_TICK:
		tick(analysis, *(const uint64_t *)data);
		break;
	case INPUT_COSTS:
		analysis->costs = *(const struct costs *)data;
		break;
	case INPUT_HINDRANCES:
		tracing_set_hindrances(analysis->tracer, *(const struct hindrances *)data);
		if (tracing_hindrance(analysis->tracer))
			watching_act(analysis->watching, analysis->processes);
		break;
	case INPUT_PREPARE:
		process_set_act(analysis->processes, 0);
		watching_search(analysis->watching, analysis->processes);
		break;
	case INPUT_ARM:
		watching_act(analysis->watching, analysis->processes);
		break;
	case INPUT_LAYOUT:
		process_set_change_layout(analysis->processes, data);
		break;
	case INPUT_TITLE:
		process_set_change_title(analysis->processes, data);
		break;
	case INPUT_JOINED:
		process_set_note_join(analysis->processes, data);
		break;
	case INPUT_BURST_BEGINS:
		bursting_begin(analysis->bursting, data);
		break;
	case INPUT_BURST_ENDS:
		bursting_end(analysis->bursting, data, analysis->now);
		break;
	case INPUT_RENAMED:
		rename_module(analysis, *(const uint32_t *)data);
		break;
	case INPUT_CODES:
		watching_add_codes(analysis->watching, data);
		break;
	case INPUT_WATCH_BEGINS:
		watching_begin(analysis->watching, data);
		break;
	case INPUT_END:
		analysis->has_ended = true;
		aggregate_expect_end(analysis->aggregate);
		tracing_end(analysis->tracer);
		break;
	default:
		feed_array(analysis, kind, data, size);
	}
}

/* Returns how far a running total has come since the last call. */
static uint64_t take_rise(uint64_t *reported, uint64_t total)
{
	uint64_t rise = saturating_sub(total, *reported);

	*reported += rise;
	return rise;
}

static void warn_once(const struct analysis *analysis, bool *has_warned, bool is_due,
		      const char *text)
{
	if (is_due && !*has_warned)
		effects_warn(&analysis->effects, text);
	*has_warned |= is_due;
}

static void keep_within_limits(struct analysis *analysis, const struct interval *interval)
{
	struct map functions = { 0 };

	warn_once(analysis, &analysis->has_warned_of_paths,
		  aggregate_is_short_of_paths(analysis->aggregate),
		  "new call paths come too fast to keep them all, so rare ones go under [other "
		  "paths]; busy ones still get their rows");
	warn_once(analysis, &analysis->has_warned_of_names,
		  describer_is_short_of_names(analysis->describer),
		  "new functions come too fast to keep them all, so brief ones stay nameless; busy "
		  "ones still get their names");
	describer_pass_time(analysis->describer, interval->length_ns);
	if (!interval->retired.count)
		return;
	aggregate_put_functions(analysis->aggregate, &functions);
	watching_retire(analysis->watching, &functions);
	describer_retire(analysis->describer, &functions);
	map_free(&functions);
}

struct interval *analysis_close_interval(struct analysis *analysis, uint64_t lost_events)
{
	struct interval *interval = NEW(struct interval);
	struct vitals *vitals = &interval->vitals, *reported = &analysis->reported;

	vitals->events = analysis->events;
	analysis->events = 0;
	process_set_close_interval(analysis->processes, analysis->now);
	if (describer_needs_room(analysis->describer))
		aggregate_ask_for_room(analysis->aggregate);
	aggregate_close(analysis->aggregate, analysis->now, interval);
	keep_within_limits(analysis, interval);
	bursts_close_interval(governor_bursts(analysis->governor), interval);
	turns_close_interval(governor_turns(analysis->governor), interval, analysis->has_ended);
	describer_hand_over(analysis->describer, interval);
	tracing_close_interval(analysis->tracer, interval);
	describer_hand_over(analysis->describer, interval);
	observer_fill(&analysis->observer, interval);
	vec_each(seen, &interval->observations)
		seen->lost_calls = tracing_take_lost_calls(analysis->tracer, seen->function);
	vec_each(row, &interval->estimates)
		vec_each(seen, &interval->observations)
			row->traced_ns += seen->function == row->function ? seen->observed_ns : 0;

	struct overhead overhead = governor_take_overhead(analysis->governor);

	vitals->overhead_ns = MIN(overhead.worst_thread_ns, interval->length_ns);
	vitals->paid_ns = overhead.paid_ns;
	vitals->lost_events = take_rise(&reported->lost_events, lost_events);
	vitals->own_cpu_ns = take_rise(&reported->own_cpu_ns, analysis->own_cpu_time);
	vitals->children_cpu_ns = take_rise(&reported->children_cpu_ns,
					    dispatch_children_cpu_time(analysis->dispatch));
	return interval;
}

finished_list analysis_take_calls(struct analysis *analysis)
{
	if (analysis->has_ended)
		aggregate_abandon(analysis->aggregate, NULL, analysis->now, NULL);

	finished_list calls = analysis->finished;

	analysis->finished = (finished_list){ 0 };
	return calls;
}

const struct process_set *analysis_processes(const struct analysis *analysis)
{
	return analysis->processes;
}

void analysis_list_threads(const struct analysis *analysis, id_list *tids)
{
	aggregate_list_threads(analysis->aggregate, tids);
}

uint64_t analysis_now(const struct analysis *analysis)
{
	return analysis->now;
}

uint64_t analysis_next_due(const struct analysis *analysis)
{
	return MIN(MIN(process_set_next_due(analysis->processes),
		       watching_next_due(analysis->watching)),
		   bursting_next_due(analysis->bursting, analysis->now));
}

size_t analysis_count_traced(const struct analysis *analysis)
{
	return tracing_count(analysis->tracer) + watching_count(analysis->watching);
}

const struct governor *analysis_governor(const struct analysis *analysis)
{
	return analysis->governor;
}
