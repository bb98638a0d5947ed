#include "app/pipeline_state.h"

#include "base/clock.h"
#include "process/ifunc.h"

#define RETRY_DELAY (100 * MILLISECOND)

static struct traced *find_traced(struct pipeline *pipeline, uint32_t function)
{
	struct traced *traced = map_get_pointer(&pipeline->functions, function);

	if (!traced) {
		traced = NEW(struct traced);
		traced->function = function;
		map_put_pointer(&pipeline->functions, function, traced);
	}
	return traced;
}

void tracing_free(struct pipeline *pipeline)
{
	map_each(entry, &pipeline->functions) {
		struct traced *traced = entry->pointer;

		vec_free(&traced->role.groups);
		vec_free(&traced->role.counters);
		map_free(&traced->splits);
	}
	map_free_values(&pipeline->functions);
	vec_free(&pipeline->orders);
}

size_t pipeline_count_traced(const struct pipeline *pipeline)
{
	size_t count = 0;

	map_each(entry, &pipeline->functions) {
		const struct traced *traced = entry->pointer;

		count += traced->shown && traced->state == TRACED_ON;
	}
	return count;
}

/* Takes the reason. */
static void announce(struct pipeline *pipeline, const struct traced *traced, enum change_kind kind,
		     char *reason)
{
	if (!traced->shown) {
		free(reason);
		return;
	}
	describe_function(pipeline, traced->function);
	vec_push(&pipeline->interval->changes,
		 { traced->function, kind, pipeline->now, traced->named, reason });
}

static bool needs_arguments(const struct traced *traced)
{
	vec_each(source, &traced->role.counters)
		if (source->value.source == VALUE_ARGUMENT)
			return true;
	return traced->split;
}

static void order(struct pipeline *pipeline, const struct traced *traced, enum order_kind kind)
{
	vec_push(&pipeline->orders, { kind, traced->function, needs_arguments(traced) });
}

static void send_orders(struct pipeline *pipeline)
{
	if (pipeline->orders.count && !pipeline->has_ended)
		attacher_post_orders(pipeline->session->attacher, &pipeline->orders);
	pipeline->orders.count = 0;
}

/*
 * Why its probes cannot be on just now, or NULL. The kernel would put a link's breakpoints back
 * into a library that is loaded again, even if a new build has been copied over it.
 */
static const char *find_hindrance(const struct pipeline *pipeline, const struct traced *traced)
{
	const struct function *function;
	const struct module *module =
		space_find_id(pipeline->session->space, traced->function, &function);

	if (pipeline->is_suspended)
		return "proftop was suspended";
	if (pipeline->is_debugged)
		return DEBUGGER_IS_ATTACHED;
	return map_get(&pipeline->mapped, (uintptr_t)module) ? NULL
							     : "its module is no longer loaded";
}

static void request_attach(struct pipeline *pipeline, struct traced *traced)
{
	traced->suspended = find_hindrance(pipeline, traced);
	if (traced->suspended && traced->named && pipeline->is_debugged)
		announce(pipeline, traced, CHANGE_DROPPED, string_copy(DEBUGGER_IS_ATTACHED));
	if (traced->suspended)
		return;
	traced->state = TRACED_PENDING;
	order(pipeline, traced, ORDER_ATTACH);
}

/* The exits are live already. From here on the entry probe sends stacks, and so opens calls. */
static void open_entry(struct pipeline *pipeline, struct traced *traced)
{
	volatile struct control *control = pipeline->session->kernel.control;
	const struct rule *split = traced->split;
	uint8_t arguments = needs_arguments(traced) ? ARGUMENTS_VALUES : ARGUMENTS_NONE;

	pipeline->session->sites.items[traced->site].entry = traced;
	if (split && split->value.source == VALUE_STRING) {
		control->strings[split->index].argument = split->value.argument;
		control->strings[split->index].offset = split->value.offset;
		arguments = (uint8_t)(ARGUMENTS_STRING + split->index);
	}
	control->sites[traced->site].arguments = arguments;
	control->sites[traced->site].is_urgent =
		traced->helps == FOUND_FORK || traced->helps == FOUND_UNLOAD;
	if (pipeline->has_begun)
		control->sites[traced->site].stack_kib = STACK_COPY_MAX / 1024;
}

static void close_entry(struct pipeline *pipeline, struct traced *traced)
{
	if (traced->state == TRACED_ON) {
		pipeline->session->sites.items[traced->site].entry = NULL;
		pipeline->session->kernel.control->sites[traced->site].stack_kib = 0;
	}
	traced->state = TRACED_OFF;
}

void tracing_begin(struct pipeline *pipeline)
{
	map_each(entry, &pipeline->functions)
		if (((struct traced *)entry->pointer)->state == TRACED_ON)
			open_entry(pipeline, entry->pointer);
}

void tracing_mark_lossy(struct pipeline *pipeline, struct traced *traced)
{
	if (traced->lossy_in != pipeline->intervals + 1)
		announce(pipeline, traced, CHANGE_LOSS, NULL);
	traced->lossy_in = pipeline->intervals + 1;
}

/* Ends a round of changes: frees the list of the functions that were stopped. */
static void conclude(struct pipeline *pipeline, id_list *stopped)
{
	send_orders(pipeline);
	if (stopped->count)
		aggregate_abandon(pipeline->aggregate, stopped, pipeline->now, NULL);
	vec_free(stopped);
}

void tracing_give_up_calls(struct pipeline *pipeline)
{
	volatile struct control *control = pipeline->session->kernel.control;
	id_list abandoned = { 0 };

	aggregate_abandon(pipeline->aggregate, NULL, pipeline->now, &abandoned);
	vec_each(function, &abandoned)
		tracing_mark_lossy(pipeline, find_traced(pipeline, *function));
	vec_free(&abandoned);
	map_each(entry, &pipeline->functions) {
		struct traced *traced = entry->pointer;

		if (traced->state == TRACED_ON && control->sites[traced->site].lost) {
			control->sites[traced->site].lost = 0;
			tracing_mark_lossy(pipeline, traced);
		}
	}
}

static void apply_rule(struct traced *traced, const struct rule *rule)
{
	if (rule->kind == RULE_PHASE && !traced->phase)
		traced->phase = rule->index + 1;
	if (rule->kind == RULE_SPLIT && !traced->split)
		traced->split = rule;
	if (rule->kind == RULE_GROUP) {
		vec_each(group, &traced->role.groups)
			if (*group == FIRST_GROUP_ID + rule->index)
				return;
		vec_push(&traced->role.groups, FIRST_GROUP_ID + rule->index);
	}
	if (rule->kind == RULE_COUNTER) {
		/* Two patterns of one counter can match one function, and so can two aliases. */
		vec_each(source, &traced->role.counters)
			if (source->counter == rule->index &&
			    source->value.source == rule->value.source &&
			    source->value.argument == rule->value.argument)
				return;
		vec_push(&traced->role.counters, { rule->index, rule->value });
	}
}

static void name(struct pipeline *pipeline, struct traced *traced)
{
	bool was_shown = traced->shown;

	traced->named = traced->shown = true;
	if (governor_wish(pipeline->governor, traced->function, WISH_NAMED))
		request_attach(pipeline, traced);
	else if (traced->state == TRACED_ON && needs_arguments(traced))
		order(pipeline, traced, ORDER_ATTACH); /* its entry may have to move */
	if (traced->state == TRACED_ON)
		announce(pipeline, traced, CHANGE_TRACED, NULL);
	pipeline->tracing_changed |= !was_shown;
}

static void stop(struct pipeline *pipeline, struct traced *traced, enum order_kind kind,
		 id_list *stopped)
{
	if (traced->state == TRACED_ON)
		vec_push(stopped, traced->function);
	close_entry(pipeline, traced);
	traced->suspended = false;
	order(pipeline, traced, kind);
}

/* Parking it keeps probes out of its code even when a traced function tail calls it. */
static void exclude(struct pipeline *pipeline, struct traced *traced, id_list *stopped)
{
	if (traced->state == TRACED_ON)
		announce(pipeline, traced, CHANGE_DROPPED, string_copy("it is excluded by -x"));
	traced->excluded = true;
	governor_bar(pipeline->governor, traced->function);
	stop(pipeline, traced, ORDER_PARK, stopped);
}

static void apply_finding(struct pipeline *pipeline, const struct finding *finding,
			  struct traced *traced)
{
	if (finding->kind >= FOUND_THROW) {
		traced->helps = finding->kind;
		if (governor_wish(pipeline->governor, traced->function, WISH_HELPER))
			request_attach(pipeline, traced);
		return;
	}
	if (traced->named)
		return;
	describe_again(pipeline, traced->function, traced->function + 1);
	if (finding->kind == FOUND_BY_RULE) {
		name(pipeline, traced);
		return;
	}
	traced->named = traced->shown = true;
	announce(pipeline, traced, CHANGE_SKIPPED, string_copy(UNRESOLVED_IFUNC));
}

void tracing_find(struct pipeline *pipeline, const struct finding *findings, size_t count)
{
	const struct rule *rules = pipeline->session->options->selection.rules.items;
	id_list stopped = { 0 };

	for (const struct finding *finding = findings; finding < findings + count; finding++) {
		if (finding->kind != FOUND_BY_RULE && finding->kind != FOUND_UNRESOLVED)
			continue;

		struct traced *traced = find_traced(pipeline, finding->function);

		if (rules[finding->rule].kind == RULE_EXCLUDE && !traced->excluded)
			exclude(pipeline, traced, &stopped);
		apply_rule(traced, &rules[finding->rule]);
	}
	for (const struct finding *finding = findings; finding < findings + count; finding++) {
		struct traced *traced = find_traced(pipeline, finding->function);

		if (!traced->excluded)
			apply_finding(pipeline, finding, traced);
	}
	conclude(pipeline, &stopped);
}

void tracing_serve(struct pipeline *pipeline, const struct ui_request *request)
{
	struct traced *traced = find_traced(pipeline, request->function);
	id_list stopped = { 0 };

	if (request->kind == REQUEST_CALLEES) {
		order(pipeline, traced, ORDER_FIND_CALLEES);
	} else if (request->kind == REQUEST_WATCH) {
		governor_wish(pipeline->governor, traced->function, WISH_EXPANDED);
	} else if (traced->excluded) {
		session_tell(pipeline->session, NEWS_WARNING, "that function is excluded by -x");
	} else if (request->kind == REQUEST_TRACE) {
		name(pipeline, traced);
	} else {
		records_drain(pipeline);
		traced->named = false;
		traced->shown = true;
		announce(pipeline, traced, CHANGE_DROPPED, string_copy("you stopped tracing it"));
		governor_bar(pipeline->governor, traced->function);
		stop(pipeline, traced, ORDER_DETACH, &stopped);
	}
	conclude(pipeline, &stopped);
}

static void apply_refusal(struct pipeline *pipeline, struct traced *traced,
			  const struct outcome *outcome)
{
	id_list stopped = { 0 };

	/* Its probes may have failed at any time since they were last checked. */
	if (traced->state == TRACED_ON)
		tracing_mark_lossy(pipeline, traced);
	announce(pipeline, traced, outcome->may_retry ? CHANGE_DROPPED : CHANGE_SKIPPED,
		 string_copy(outcome->refusal));
	/* A later order to attach may be on its way, and must be undone too. */
	stop(pipeline, traced, ORDER_DETACH, &stopped);
	traced->suspended = outcome->may_retry;
	if (outcome->may_retry)
		pipeline->review_at = pipeline->now + RETRY_DELAY;
	else
		governor_bar(pipeline->governor, traced->function);
	conclude(pipeline, &stopped);
}

static void apply_outcome(struct pipeline *pipeline, const struct outcome *outcome,
			  id_list *replaced)
{
	struct traced *traced = find_traced(pipeline, outcome->function);
	bool was_on = traced->state == TRACED_ON;

	/* It was parked in the meantime, and the order for that is on its way. */
	if (traced->state == TRACED_OFF)
		return;
	if (outcome->refusal) {
		apply_refusal(pipeline, traced, outcome);
		return;
	}
	if (was_on)
		vec_push(replaced, traced->function);
	close_entry(pipeline, traced);
	traced->state = TRACED_ON;
	traced->site = outcome->site;
	traced->depth = outcome->depth;
	traced->role.flags = (outcome->flags & PLAN_LOOPS ? CALL_LOOPS : 0) |
			     (outcome->flags & PLAN_TAIL_CALLS ? CALL_TAIL_CALLS : 0);
	open_entry(pipeline, traced);
	if (was_on)
		return;
	announce(pipeline, traced, CHANGE_TRACED, NULL);
	governor_attached(pipeline->governor, traced->function, pipeline->now);
	/* Placing a breakpoint interrupts a running thread, and so will removing it. */
	if (!traced->named && pipeline->sampling.last_tid)
		governor_charge_leftover(pipeline->governor, pipeline->sampling.last_tid,
					 2ULL * outcome->probes * pipeline->costs.samples.timer);
}

void tracing_apply_outcomes(struct pipeline *pipeline, const struct outcome *outcomes, size_t count)
{
	id_list replaced = { 0 };

	records_drain(pipeline);
	for (size_t i = 0; i < count; i++)
		apply_outcome(pipeline, &outcomes[i], &replaced);
	aggregate_exits_changed(pipeline->aggregate, &replaced);
	vec_free(&replaced);
	aggregate_tracing_changed(pipeline->aggregate);
	pipeline->tracing_changed = true;
}

static char *explain_parking(const struct pipeline *pipeline, const struct decision *decision)
{
	double budget = pipeline->session->options->budget * 100;

	if (decision->action == ACTION_DROP)
		return string_copy("a function with more time needed its place");
	if (decision->crowded)
		return string_format("its probes cost %.1f%% of a thread, and others have used up "
				     "the %g%% budget",
				     decision->load * 100, budget);
	return string_format("it is called so often that its probes cost %.*f%% of a thread, too "
			     "much for the %g%% budget",
			     decision->load < 0.1, decision->load * 100, budget);
}

void tracing_tick(struct pipeline *pipeline, uint64_t sampled_ns)
{
	decision_list decisions = { 0 };
	id_list stopped = { 0 };

	governor_tick(pipeline->governor, pipeline->now, sampled_ns, &decisions);
	if (pipeline->has_ended)
		decisions.count = 0;
	vec_each(decision, &decisions) {
		struct traced *traced = find_traced(pipeline, decision->function);
		bool parks = decision->action == ACTION_PARK;

		if (decision->action == ACTION_TRACE) {
			traced->shown |= traced->helps == FOUND_BY_RULE;
			request_attach(pipeline, traced);
			/* It must not hold a place while its module is gone. */
			if (traced->suspended && !traced->named && !pipeline->is_suspended &&
			    !pipeline->is_debugged)
				governor_bar(pipeline->governor, traced->function);
			continue;
		}
		if (traced->state == TRACED_ON)
			announce(pipeline, traced, parks ? CHANGE_PARKED : CHANGE_DROPPED,
				 explain_parking(pipeline, decision));
		stop(pipeline, traced, parks ? ORDER_PARK : ORDER_DETACH, &stopped);
	}
	conclude(pipeline, &stopped);
	vec_free(&decisions);
}

void tracing_review(struct pipeline *pipeline)
{
	id_list stopped = { 0 };

	pipeline->review_at = 0;
	map_each(entry, &pipeline->functions) {
		struct traced *traced = entry->pointer;
		const char *hindrance = find_hindrance(pipeline, traced);

		if (!hindrance && traced->suspended) {
			request_attach(pipeline, traced);
		} else if (hindrance && traced->state != TRACED_OFF) {
			announce(pipeline, traced, CHANGE_DROPPED, string_copy(hindrance));
			stop(pipeline, traced, ORDER_DETACH, &stopped);
			traced->suspended = true;
		}
	}
	conclude(pipeline, &stopped);
}
