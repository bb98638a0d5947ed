/* What the user wants of each script's function, and what the intervals are told of it. */
#include "analysis/scripts/watched.h"

#define REASON_GAP (10 * SECOND)       /* between changes of only the reason for taking turns */
#define LEAST_SLOWED (5 * MILLISECOND) /* which chance does not explain */
#define COPIES_ARE_SLOWED \
	"a watch slows its copies of memory on this CPU, which would spoil its latencies"
#define NO_WATCHES                                                                             \
	"a script's calls are seen through debug registers that watch data, and this run has " \
	"none of those"
#define NO_ARGUMENTS                                                                              \
	"--counter and --split read only native functions' arguments and results, so a script's " \
	"function that they match is traced without them"

struct script_function *script_functions_find(struct watching *watching, uint32_t id)
{
	struct script_function *function = map_get_pointer(&watching->functions, id);

	if (!function) {
		function = NEW(struct script_function);
		function->traced.function = id;
		map_put_pointer(&watching->functions, id, function);
	}
	return function;
}

struct script_function *script_functions_on(const struct watching *watching, uint32_t tag)
{
	vec_each(function, &watching->on)
		if ((*function)->watch.tag == tag)
			return *function;
	return NULL;
}

const char *script_function_why_untimed(const struct script_function *function)
{
	bool is_slowed = function->slowed_ns >= LEAST_SLOWED &&
			 (double)function->slowed_ns > MOST_SLOWING * (double)function->sampled_ns;

	return is_slowed && !function->watch.why_untimed ? COPIES_ARE_SLOWED
							 : function->watch.why_untimed;
}

void script_functions_tell(struct watching *watching, struct script_function *function,
			   enum change_kind kind, const char *reason)
{
	const struct function_change *told = &function->told;
	struct function_change change = { function->traced.function, kind, *watching->parts.now,
					  function->traced.named, (char *)reason };

	if (function->was_told && kind == told->kind && change.named == told->named &&
	    (reason == told->reason ||
	     (kind == CHANGE_PARKED && change.time < told->time + REASON_GAP)))
		return;
	if (kind == CHANGE_TRACED)
		change.time = MAX(change.time, function->watch.from);
	function->was_told = true;
	function->told = change;
	change.reason = string_copy_if_any(reason);
	describer_tell_change(watching->parts.describer, change);
}

void script_functions_mark_lossy(struct watching *watching, const struct script_function *function)
{
	if (function->was_told && function->told.kind == CHANGE_TRACED)
		describer_tell_change(watching->parts.describer,
				      (struct function_change){ function->traced.function,
								CHANGE_LOSS, *watching->parts.now,
								function->traced.named, NULL });
}

void script_functions_doubt(struct watching *watching, struct script_function *function)
{
	struct armed_watch *watch = &function->watch;

	if (!watch->is_lasting)
		turns_doubt(watching->turns, function->traced.function);
	else if (!watch->is_doubted)
		script_functions_mark_lossy(watching, function);
	watch->is_doubted = true;
	watch->must_renew |= watch->is_lasting;
}

static void name(struct watching *watching, struct script_function *function)
{
	watching->named += !function->traced.named;
	function->traced.named = true;
	if (!watching->parts.costs->data_hit) {
		script_functions_tell(watching, function, CHANGE_SKIPPED, NO_WATCHES);
		return;
	}
	governor_wish(watching->parts.governor, function->traced.function, WISH_NAMED);
	if (function->was_told)
		script_functions_tell(watching, function, function->told.kind,
				      function->told.reason);
}

static bool reads_values(const struct rule *rule)
{
	return rule->kind == RULE_SPLIT ||
	       (rule->kind == RULE_COUNTER &&
		(value_find(&rule->value, TERM_ARGUMENT) || value_find(&rule->value, TERM_RESULT)));
}

void script_functions_match(struct watching *watching, const struct function_info *info)
{
	const struct selection *selection = watching->parts.selection;
	struct script_function *function = NULL;

	for (size_t i = 0; i < selection->rules.count; i++) {
		const struct rule *rule = &selection->rules.items[i];

		if (!pattern_matches_script(&selection->patterns.items[i], info))
			continue;
		function = script_functions_find(watching, info->id);
		function->traced.excluded |= rule->kind == RULE_EXCLUDE;
		if (!reads_values(rule))
			traced_apply_rule(&function->traced, rule);
		else if (!watching->has_warned_of_values)
			effects_warn(watching->parts.effects, NO_ARGUMENTS);
		watching->has_warned_of_values |= reads_values(rule);
	}
	if (!function)
		return;
	if (function->traced.excluded) {
		governor_apply(watching->parts.governor, info->id, FUNCTION_IS_BARRED);
		return;
	}

	struct function_info described = *info;

	described.groups = function->traced.role.groups;
	described.phase = function->traced.phase;
	if (described.groups.count || described.phase)
		describer_redescribe(watching->parts.describer, &described);
	name(watching, function);
}

void watching_serve(struct watching *watching, struct request request)
{
	struct governor *governor = watching->parts.governor;

	if (!map_get(&watching->known, request.function) || request.kind == ASK_CALLEES) {
		if (request.kind == ASK_TRACE)
			effects_warn(
				watching->parts.effects,
				"that row has only sampled time, because its calls cannot be seen");
		return;
	}
	if (request.kind == ASK_WATCH || request.kind == ASK_ON_SCREEN) {
		if (watching->parts.costs->data_hit)
			governor_wish(governor, request.function,
				      request.kind == ASK_WATCH ? WISH_EXPANDED : WISH_ON_SCREEN);
		return;
	}

	struct script_function *function = script_functions_find(watching, request.function);

	if (function->traced.excluded) {
		effects_warn(watching->parts.effects, "that function is excluded by -x");
	} else if (request.kind == ASK_TRACE) {
		name(watching, function);
	} else {
		watching->named -= function->traced.named;
		function->traced.named = false;
		script_functions_tell(watching, function, CHANGE_DROPPED, "you stopped tracing it");
		governor_apply(governor, request.function, FUNCTION_IS_BARRED);
	}
}
