#include "analysis/tracing/tracing.h"

#include "base/clock.h"
#include "process/ifunc.h"

#define RETRY_DELAY (100 * MILLISECOND)
#define TUNING_CALLS 1024
#define SMALL_STACK 8192
#define LEAST_STACK_COPY 4096
#define NO_BURSTS                                                                              \
	"parked functions get no call figures, because bursts need the CPU's debug registers " \
	"and whole samples, and this run does not have both; a larger --overhead parks fewer"

struct tracer {
	struct tracing_parts parts;
	struct map functions; /* to struct traced */
	struct map entries;   /* the same, by the site of its open entry */
	struct map mapped;    /* enum module_presence, by address */
	struct hindrances hindrances;
	bool has_begun;
	bool has_ended;
	uint64_t parks;
	uint64_t intervals;
	uint64_t review_at; /* 0 unless a refused function waits for another try */
	/* Of the present round of changes. */
	order_list orders;
	id_list stopped;
};

struct tracer *tracing_create(const struct tracing_parts *parts)
{
	struct tracer *tracer = NEW(struct tracer);

	tracer->parts = *parts;
	describer_add_groups(parts->describer, &parts->selection->groups);
	return tracer;
}

void tracing_destroy(struct tracer *tracer)
{
	map_each(entry, &tracer->functions)
		traced_free(entry->pointer);
	map_free_values(&tracer->functions);
	map_free(&tracer->entries);
	map_free(&tracer->mapped);
	vec_free(&tracer->orders);
	vec_free(&tracer->stopped);
	free(tracer);
}

struct traced *tracing_find(struct tracer *tracer, uint32_t function)
{
	struct traced *traced = map_get_pointer(&tracer->functions, function);

	if (!traced) {
		const struct function *unused;

		traced = NEW(struct traced);
		traced->module = module_store_find_id(tracer->parts.modules, function, &unused);
		traced->function = traced->splits.function = function;
		map_put_pointer(&tracer->functions, function, traced);
	}
	return traced;
}

struct traced *tracing_at_site(const struct tracer *tracer, uint32_t site)
{
	return map_get_pointer(&tracer->entries, site);
}

const struct traced *tracing_of_function(const struct tracer *tracer, uint32_t function)
{
	const struct traced *traced = map_get_pointer(&tracer->functions, function);

	return traced && traced->has_entry ? traced : NULL;
}

size_t tracing_count(const struct tracer *tracer)
{
	size_t count = 0;

	map_each(entry, &tracer->entries)
		count += ((const struct traced *)entry->pointer)->shown;
	return count;
}

static void describe(struct tracer *tracer, uint32_t id)
{
	struct function_info *info = describer_add_function(tracer->parts.describer, id);
	const struct traced *traced = map_get_pointer(&tracer->functions, id);

	if (!traced || traced->excluded)
		return;
	info->phase = traced->phase;
	vec_each(group, &traced->role.groups)
		vec_push(&info->groups, *group);
}

static void introduce(struct tracer *tracer, uint32_t id)
{
	if (!describer_knows(tracer->parts.describer, id))
		describe(tracer, id);
}

void tracing_rename(struct tracer *tracer, const struct module *module)
{
	for (uint32_t i = 0; i < module->functions.count; i++)
		if (describer_knows(tracer->parts.describer, module->first_id + i))
			describe(tracer, module->first_id + i);
}

void tracing_close_interval(struct tracer *tracer, const struct interval *interval)
{
	vec_each(node, &interval->nodes)
		introduce(tracer, node->function);
	vec_each(location, &interval->locations)
		introduce(tracer, location->function);
	vec_each(row, &interval->estimates)
		introduce(tracer, row->function);
	vec_each(row, &interval->evidence) {
		introduce(tracer, row->function);
		if (row->anchor)
			introduce(tracer, row->anchor);
	}
	tracer->intervals++;
}

static void announce(struct tracer *tracer, const struct traced *traced, enum change_kind kind,
		     const char *reason)
{
	if (!traced->shown)
		return;
	introduce(tracer, traced->function);
	describer_tell_change(tracer->parts.describer,
			      (struct function_change){ traced->function, kind, *tracer->parts.now,
							traced->named,
							reason ? string_copy(reason) : NULL });
}

static void order(struct tracer *tracer, const struct traced *traced, enum order_kind kind)
{
	vec_push(&tracer->orders,
		 { kind, traced->function, traced_needs_arguments(traced), traced->only_counts,
		   .prefers_callers = traced->exits.wish == EXITS_IN_CALLERS,
		   .rejects_pointers = !tracing_has_budget(tracer),
		   .rejects_throwers = traced->exits.rejects_throwers, .is_named = traced->named });
}

/* Ends a round of changes. */
static void conclude(struct tracer *tracer)
{
	const struct effects *effects = tracer->parts.effects;

	if (tracer->orders.count && !tracer->has_ended) {
		aggregate_expect_probe_change(tracer->parts.aggregate, *tracer->parts.now);
		effects_give(effects, EFFECT_SEND_ORDERS, .data = &tracer->orders);
	}
	if (tracer->stopped.count)
		aggregate_abandon(tracer->parts.aggregate, &tracer->stopped, *tracer->parts.now,
				  NULL);
	tracer->orders.count = tracer->stopped.count = 0;
}

bool tracing_has_budget(const struct tracer *tracer)
{
	return tracer->parts.budget > 0;
}

void tracing_move_exits(struct tracer *tracer, struct traced *traced)
{
	/* Without multi links, probes are few and slow to remove. */
	if (tracer->parts.detaches_slowly)
		traced->exits.wish = EXITS_OWN;
	else
		order(tracer, traced, ORDER_ATTACH);
	conclude(tracer);
}

const char *tracing_hindrance(const struct tracer *tracer)
{
	if (tracer->hindrances.is_suspended)
		return "proftop was suspended";
	if (tracer->hindrances.is_blind)
		return "its records could not be read for a moment, so its cost was unknown";
	return tracer->hindrances.is_debugged ? DEBUGGER_IS_ATTACHED : NULL;
}

/*
 * Why its probes cannot be on just now, or NULL. The kernel would put a link's breakpoints back
 * into a library that is loaded again, even if a new build has been copied over it.
 */
static const char *find_hindrance(const struct tracer *tracer, const struct traced *traced)
{
	uint64_t presence = map_get(&tracer->mapped, (uintptr_t)traced->module);

	if (tracing_hindrance(tracer))
		return tracing_hindrance(tracer);
	return presence == MODULE_MAPPED || (presence && traced->has_entry)
		       ? NULL
		       : "its module is no longer loaded";
}

/* For a function that has just become FUNCTION_PLACING. */
static void request_attach(struct tracer *tracer, const struct traced *traced)
{
	if (!find_hindrance(tracer, traced)) {
		order(tracer, traced, ORDER_ATTACH);
		return;
	}
	governor_apply(tracer->parts.governor, traced->function, FUNCTION_IS_HINDERED);
	if (traced->named && tracer->hindrances.is_debugged)
		announce(tracer, traced, CHANGE_DROPPED, DEBUGGER_IS_ATTACHED);
}

bool tracing_counts_calls(const struct tracer *tracer)
{
	map_each(entry, &tracer->entries)
		if (((const struct traced *)entry->pointer)->shown)
			return true;
	return false;
}

/* The entry probe opens calls only while it sends stacks, and by then the exits are live. */
static void set_entry(const struct tracer *tracer, const struct traced *traced,
		      uint32_t stack_bytes)
{
	struct entry_settings settings = traced_entry_settings(traced);

	settings.stack_bytes = stack_bytes;
	settings.wakes_reader = stack_bytes && traced->helps == HELPS_UNLOAD;
	if (tracer->has_begun)
		effects_give(tracer->parts.effects, EFFECT_SET_ENTRY, .number = traced->site,
			     .data = &settings);
}

/*
 * An entry copies the stack up to its top, because a copy that falls short loses the call's
 * path. Only where the copies are large and an open call always ends the unwinding much sooner,
 * as in deep recursion, is the limit lowered. One short copy raises it again.
 */
void tracing_tune_stack(struct tracer *tracer, struct traced *traced, size_t copied,
			const struct stack *stack)
{
	uint64_t needed =
		stack->end == STACK_TRUNCATED ? STACK_COPY_MAX : stack->top - stack->bottom;

	if (stack->end == STACK_TRUNCATED)
		set_entry(tracer, traced, STACK_COPY_MAX);
	traced->most_stack_needed =
		MAX(traced->most_stack_needed, (uint32_t)MIN(needed, STACK_COPY_MAX));
	if (++traced->entries < TUNING_CALLS)
		return;
	if (copied > SMALL_STACK && traced->most_stack_needed < copied / 4)
		set_entry(tracer, traced, MAX(traced->most_stack_needed * 2, LEAST_STACK_COPY));
	traced->entries = traced->most_stack_needed = 0;
}

static void close_entry(struct tracer *tracer, struct traced *traced)
{
	if (!traced->has_entry)
		return;
	set_entry(tracer, traced, 0);
	map_remove(&tracer->entries, traced->site);
	traced->has_entry = false;
	traced->calls_lost_ahead = 0;
}

static void stop(struct tracer *tracer, struct traced *traced, enum order_kind kind)
{
	if (traced->has_entry)
		vec_push(&tracer->stopped, traced->function);
	close_entry(tracer, traced);
	exit_choice_note_stop(&traced->exits);
	order(tracer, traced, kind);
}

void tracing_begin(struct tracer *tracer)
{
	tracer->has_begun = true;
	map_each(entry, &tracer->entries)
		set_entry(tracer, entry->pointer, STACK_COPY_MAX);
}

void tracing_end(struct tracer *tracer)
{
	tracer->has_ended = true;
}

void tracing_mark_lossy(struct tracer *tracer, struct traced *traced)
{
	if (traced->lossy_in != tracer->intervals + 1)
		announce(tracer, traced, CHANGE_LOSS, NULL);
	traced->lossy_in = tracer->intervals + 1;
}

void tracing_miss_calls(struct tracer *tracer, const struct map *modules)
{
	if (!tracer->has_begun || (modules && !modules->count))
		return;
	map_each(entry, &tracer->entries) {
		struct traced *traced = entry->pointer;

		if (!modules || map_get(modules, (uintptr_t)traced->module))
			tracing_mark_lossy(tracer, traced);
	}
}

void tracing_give_up_calls(struct tracer *tracer)
{
	id_list abandoned = { 0 };

	aggregate_abandon(tracer->parts.aggregate, NULL, *tracer->parts.now, &abandoned);
	vec_each(function, &abandoned)
		if (!id_is_scripts(*function))
			tracing_mark_lossy(tracer, tracing_find(tracer, *function));
	vec_free(&abandoned);
}

void tracing_note_gap(struct tracer *tracer, uint32_t lost_records, uint64_t hit_ns)
{
	const struct effects *effects = tracer->parts.effects;
	struct governor *governor = tracer->parts.governor;
	uint64_t unclaimed = lost_records;

	tracing_give_up_calls(tracer);
	map_each(entry, &tracer->entries) {
		struct traced *traced = entry->pointer;

		traced->calls_lost_ahead +=
			effects->take_site_loss(effects->context, (uint32_t)entry->key);

		uint64_t calls = MIN(traced->calls_lost_ahead, lost_records);
		uint64_t hits = MIN(calls * (traced->why_untimed ? 1 : 2), lost_records);

		if (!calls)
			continue;
		traced->calls_lost_ahead -= calls;
		traced->lost_calls += traced->shown ? calls : 0;
		unclaimed = saturating_sub(unclaimed, hits);
		tracing_mark_lossy(tracer, traced);
		governor_count(governor, traced->function, calls);
		governor_charge(governor, (struct charge){ *tracer->parts.now, 0, traced->function,
							   hits * hit_ns });
	}
	governor_charge_passing(governor, 0, unclaimed * hit_ns);
}

uint64_t tracing_take_lost_calls(struct tracer *tracer, uint32_t function)
{
	struct traced *traced = map_get_pointer(&tracer->functions, function);
	uint64_t calls = traced ? traced->lost_calls : 0;

	if (traced)
		traced->lost_calls = 0;
	return calls;
}

static void name(struct tracer *tracer, struct traced *traced)
{
	traced->named = traced->shown = true;
	traced->only_counts &= traced->has_entry;
	if (traced_needs_results(traced))
		governor_wish(tracer->parts.governor, traced->function, WISH_EXITS);
	if (governor_wish(tracer->parts.governor, traced->function, WISH_NAMED))
		request_attach(tracer, traced);
	else if (function_state_has_probes(
			 governor_state(tracer->parts.governor, traced->function)))
		order(tracer, traced,
		      ORDER_ATTACH); /* its entry may move, and it may borrow more */
	if (traced->has_entry)
		announce(tracer, traced, CHANGE_TRACED, traced->why_untimed);
}

/* Parking it keeps probes out of its code even when a traced function tail calls it. */
static void exclude(struct tracer *tracer, struct traced *traced)
{
	if (traced->has_entry)
		announce(tracer, traced, CHANGE_DROPPED, "it is excluded by -x");
	traced->excluded = true;
	governor_apply(tracer->parts.governor, traced->function, FUNCTION_IS_BARRED);
	stop(tracer, traced, ORDER_EXCLUDE);
}

static void follow_match(struct tracer *tracer, const struct function_match *match,
			 struct traced *traced)
{
	if (match->helps != HELPS_NOTHING) {
		traced->helps = match->helps;
		if (governor_wish(tracer->parts.governor, traced->function, WISH_HELPER))
			request_attach(tracer, traced);
		return;
	}
	if (traced->named)
		return;
	if (describer_knows(tracer->parts.describer, traced->function))
		describe(tracer, traced->function);
	if (!match->is_unresolved) {
		name(tracer, traced);
		return;
	}
	traced->named = traced->shown = true;
	announce(tracer, traced, CHANGE_SKIPPED, UNRESOLVED_IFUNC);
}

/* All rules are applied first, because any of them may exclude a function that another names. */
void tracing_add_matches(struct tracer *tracer, const function_match_list *matches)
{
	const struct rule *rules = tracer->parts.selection->rules.items;

	vec_each(match, matches) {
		if (match->helps != HELPS_NOTHING || match->is_own)
			continue;

		struct traced *traced = tracing_find(tracer, match->function);

		if (rules[match->rule].kind == RULE_EXCLUDE && !traced->excluded)
			exclude(tracer, traced);
		traced_apply_rule(traced, &rules[match->rule]);
	}
	vec_each(match, matches) {
		struct traced *traced = tracing_find(tracer, match->function);

		if (match->is_own)
			governor_wish(tracer->parts.governor, match->function, WISH_OWN);
		else if (!traced->excluded)
			follow_match(tracer, match, traced);
	}
	conclude(tracer);
}

void tracing_serve(struct tracer *tracer, struct request request)
{
	const struct effects *effects = tracer->parts.effects;
	struct traced *traced = tracing_find(tracer, request.function);

	if (request.kind == ASK_CALLEES) {
		order(tracer, traced, ORDER_FIND_CALLEES);
	} else if (request.kind == ASK_WATCH || request.kind == ASK_ON_SCREEN) {
		governor_wish(tracer->parts.governor, traced->function,
			      request.kind == ASK_WATCH ? WISH_EXPANDED : WISH_ON_SCREEN);
	} else if (traced->excluded) {
		effects_warn(effects, "that function is excluded by -x");
	} else if (request.kind == ASK_TRACE) {
		name(tracer, traced);
	} else {
		traced->named = false;
		traced->shown = true;
		announce(tracer, traced, CHANGE_DROPPED, "you stopped tracing it");
		governor_apply(tracer->parts.governor, traced->function, FUNCTION_IS_BARRED);
		stop(tracer, traced, ORDER_DETACH);
	}
	conclude(tracer);
}

static void apply_refusal(struct tracer *tracer, struct traced *traced,
			  const struct attach_result *result)
{
	/* Its probes may have failed at any time since they were last checked. */
	if (traced->has_entry)
		tracing_mark_lossy(tracer, traced);
	announce(tracer, traced, result->may_retry ? CHANGE_DROPPED : CHANGE_SKIPPED,
		 result->refusal);
	/* A later order to attach may be on its way, and must be undone too. */
	stop(tracer, traced, ORDER_DETACH);
	governor_apply(tracer->parts.governor, traced->function,
		       result->may_retry ? FUNCTION_IS_HINDERED : FUNCTION_IS_BARRED);
	if (result->may_retry)
		tracer->review_at = *tracer->parts.now + RETRY_DELAY;
}

static void open_entry(struct tracer *tracer, struct traced *traced,
		       const struct attach_result *result)
{
	/* Closing an entry that stays where it is would miss the calls of that instant. */
	if (traced->site != result->site)
		close_entry(tracer, traced);
	traced->has_entry = true;
	traced->site = result->site;
	traced->depth = result->depth;
	traced->role.flags = (result->flags & PLAN_LOOPS ? CALL_LOOPS : 0) |
			     (result->flags & PLAN_TAIL_CALLS ? CALL_TAIL_CALLS : 0) |
			     (result->flags & PLAN_ENDS_IN_CALLERS ? CALL_LACKS_EXITS : 0);
	exit_choice_note_result(&traced->exits, result);
	traced->why_untimed = result->why_untimed;
	map_put_pointer(&tracer->entries, traced->site, traced);
	set_entry(tracer, traced, STACK_COPY_MAX);
}

void tracing_add_results(struct tracer *tracer, const attach_result_list *results)
{
	struct governor *governor = tracer->parts.governor;
	id_list replanned = { 0 };

	vec_each(result, results) {
		struct traced *traced = tracing_find(tracer, result->function);

		/* It was parked in the meantime, and the order for that is on its way. */
		if (!function_state_has_probes(governor_state(governor, traced->function)))
			continue;
		if (result->refusal) {
			apply_refusal(tracer, traced, result);
			continue;
		}
		if (traced->has_entry &&
		    !(result->only_moves_exits && traced->exits.wish == EXITS_IN_CALLERS))
			vec_push(&replanned, traced->function);
		if (result->lacks_exits) {
			traced->role.flags |= CALL_LACKS_EXITS;
			continue;
		}
		if (!traced->has_entry || traced->why_untimed != result->why_untimed)
			announce(tracer, traced, CHANGE_TRACED, result->why_untimed);
		open_entry(tracer, traced, result);
		governor_attached(governor, traced->function, *tracer->parts.now);
	}
	aggregate_exits_changed(tracer->parts.aggregate, &replanned);
	vec_free(&replanned);
	conclude(tracer);
}

static void review(struct tracer *tracer)
{
	struct governor *governor = tracer->parts.governor;

	tracer->review_at = 0;
	map_each(entry, &tracer->functions) {
		struct traced *traced = entry->pointer;
		enum function_state state = governor_state(governor, traced->function);
		const char *hindrance = find_hindrance(tracer, traced);

		if (!hindrance && state == FUNCTION_HELD) {
			governor_apply(governor, traced->function, FUNCTION_IS_RELEASED);
			request_attach(tracer, traced);
		} else if (hindrance && function_state_has_probes(state)) {
			announce(tracer, traced, CHANGE_DROPPED, hindrance);
			stop(tracer, traced, ORDER_DETACH);
			governor_apply(governor, traced->function, FUNCTION_IS_HINDERED);
		}
	}
	conclude(tracer);
}

void tracing_set_hindrances(struct tracer *tracer, struct hindrances hindrances)
{
	tracer->hindrances = hindrances;
	review(tracer);
}

void tracing_set_modules(struct tracer *tracer, struct map modules)
{
	bool has_changed = modules.count != tracer->mapped.count;

	map_each(entry, &modules)
		has_changed |= entry->value != map_get(&tracer->mapped, entry->key);
	map_free(&tracer->mapped);
	tracer->mapped = modules;
	if (has_changed)
		review(tracer);
}

static enum order_kind lending_order(const struct traced *traced, enum borrowers borrowers)
{
	if (traced->excluded || borrowers == BORROWERS_NONE)
		return ORDER_PARK;
	return borrowers == BORROWERS_NAMED ? ORDER_SPARE : ORDER_LEND;
}

static void park(struct tracer *tracer, struct traced *traced, const struct decision *decision)
{
	const struct effects *effects = tracer->parts.effects;
	char *reason = decision_explain(decision, tracer->parts.budget);

	traced->shown |= decision->had_no_probes;
	if (traced->has_entry || decision->had_no_probes)
		announce(tracer, traced, CHANGE_PARKED, reason);
	free(reason);
	if (traced->shown && tracing_has_budget(tracer) && !tracer->parts.costs->breakpoint &&
	    !tracer->parks++)
		effects_warn(effects, NO_BURSTS);
	if (decision->borrowers != BORROWERS_ALL)
		stop(tracer, traced, lending_order(traced, decision->borrowers));
	else if (!decision->had_no_probes)
		stop(tracer, traced, ORDER_DETACH);
}

static void carry_out(struct tracer *tracer, const struct decision *decision)
{
	struct traced *traced = tracing_find(tracer, decision->function);

	if (decision->action == ACTION_LEND) {
		order(tracer, traced, lending_order(traced, decision->borrowers));
	} else if (decision->action == ACTION_TRACE) {
		traced->shown |= traced->helps == HELPS_NOTHING;
		traced->only_counts = decision->only_counts;
		request_attach(tracer, traced);
	} else {
		park(tracer, traced, decision);
	}
}

void tracing_tick(struct tracer *tracer, struct clocks clocks)
{
	decision_list decisions = { 0 };

	if (tracer->review_at && clocks.time >= tracer->review_at && !tracer->has_ended)
		review(tracer);
	governor_tick(tracer->parts.governor, clocks, &decisions);
	if (!tracer->has_ended)
		vec_each(decision, &decisions)
			carry_out(tracer, decision);
	conclude(tracer);
	vec_free(&decisions);
}
