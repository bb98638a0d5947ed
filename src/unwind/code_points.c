#include "unwind/code_points.h"

#include "model/stack.h"

/* Samples land on ever new addresses. Starting over now and then costs microseconds a rule. */
#define MAX_CACHED_RULES 32000
#define AFTER_CALL (1ULL << 63) /* in a cache key: the address is a return address */

enum table_verdict {
	TABLE_NOT_JUDGED,
	TABLE_IS_SOUND,
	TABLE_IS_HOLLOW,
};

static const struct code_point unmapped = { .function = UNKNOWN_CODE };

void code_points_forget(struct code_points *points)
{
	map_free_values(&points->by_address);
	map_free_values(&points->second_tries);
	map_free(&points->hollow_tables);
}

void code_points_free(struct code_points *points)
{
	code_points_forget(points);
	vec_free(&points->regions);
}

void code_points_trim(struct code_points *points)
{
	if (points->by_address.count >= MAX_CACHED_RULES)
		code_points_forget(points);
}

static bool has_hollow_table(struct code_points *points, struct module *module,
			     const struct function *function)
{
	uint32_t id = module->first_id + module_function_index(module, function);

	if (map_get(&points->hollow_tables, id) == TABLE_NOT_JUDGED)
		map_put(&points->hollow_tables, id,
			frame_table_is_hollow(module, function) ? TABLE_IS_HOLLOW : TABLE_IS_SOUND);
	return map_get(&points->hollow_tables, id) == TABLE_IS_HOLLOW;
}

static void choose_rule(struct code_points *points, struct code_point *point, struct module *module,
			uint64_t address, bool after_call)
{
	const struct function *function = module_function_at(module, address - after_call);
	const struct function *next = module_function_at(module, address);

	if (!after_call)
		point->rule = frame_rule_of_inline_thunk(module, address);
	if (point->rule.kind != FRAME_UNKNOWN) {
		point->function = NO_FUNCTION;
		return;
	}
	point->rule = frame_rule_find(module, address - after_call);
	/* makecontext() and its like plant a function's address as the first return address. */
	point->starts_fiber =
		!point->can_be_returned_to && next && next->start == address &&
		(point->rule.kind == FRAME_UNKNOWN || frame_rule_is_empty(&point->rule));
	if (point->rule.kind != FRAME_UNKNOWN && !point->visits_system_stack &&
	    !(function && frame_rule_is_empty(&point->rule) &&
	      has_hollow_table(points, module, function)))
		return;
	/* Most such addresses are data on the stack, and not worth a search. */
	if (after_call && !point->can_be_returned_to && !point->is_managed)
		return;

	struct frame_rule derived = frame_rule_derive(module, address, after_call);

	/* The way back from a system stack can lead through the heap, which is not copied. */
	if (point->visits_system_stack && derived.cfa_is_loaded && derived.cfa.base != FRAME_SP)
		return;
	if (derived.kind != FRAME_UNKNOWN) {
		point->rule = derived;
		point->source = RULE_FROM_CODE;
	} else if (!point->visits_system_stack) {
		point->rule = frame_rule_of_frame_pointer();
		point->source = RULE_FROM_FRAME_POINTER;
	}
}

static void describe(struct code_points *points, struct code_point *point, struct module *module,
		     uint64_t address, bool after_call)
{
	/* A call can be a function's last instruction, so look just before a return address. */
	const struct function *function = module_function_at(module, address - after_call);
	uint32_t flags = function ? function->flags : 0;
	struct call_site site = { .is_call = true };

	if (after_call)
		site = arch_call_before(module, address);
	point->can_be_returned_to = site.is_call;
	point->is_managed = flags & FUNCTION_IS_MANAGED;
	point->visits_system_stack = flags & FUNCTION_VISITS_SYSTEM_STACK;
	point->function =
		module->first_id + (function ? function->owner : (uint32_t)module->functions.count);
	if (function && ((flags & FUNCTION_IS_STUBS) || arch_is_thunk(module, function) ||
			 arch_relays_system_call(module, function)))
		point->function = NO_FUNCTION;
	/* In managed code a call can be faked at any instruction, so it proves nothing there. */
	if (site.callee && !(site.callee->flags & (FUNCTION_IS_STUBS | FUNCTION_IS_MANAGED)))
		point->called = module->first_id + site.callee->owner;
	if (arch_is_signal_return(module, address, after_call))
		point->rule = frame_rule_of_signal();
	else
		choose_rule(points, point, module, address, after_call);
	if (point->rule.kind == FRAME_SIGNAL)
		*point = (struct code_point){ .rule = point->rule,
					      .function = SIGNAL_HANDLER,
					      .is_mapped = true,
					      .can_be_returned_to = true };
	point->can_be_returned_to |= point->rule.kind == FRAME_OUTERMOST;
}

const struct code_point *code_points_find(struct code_points *points, uint64_t ip, bool after_call)
{
	uint64_t key = after_call ? ip | AFTER_CALL : ip;
	struct code_point *point =
		ip & AFTER_CALL ? NULL : map_get_pointer(&points->by_address, key);

	if (point)
		return point;

	const struct region *region = regions_find(&points->regions, ip - after_call);

	if (!region || (ip & AFTER_CALL))
		return &unmapped;
	point = NEW(struct code_point);
	point->is_mapped = true;
	if (region->module) {
		describe(points, point, region->module, ip - region->bias, after_call);
	} else {
		point->rule = frame_rule_of_frame_pointer();
		point->source = RULE_FROM_FRAME_POINTER;
		point->function = GENERATED_CODE;
		point->is_probe = region->kind == REGION_PROBES;
		point->can_be_returned_to = !point->is_probe;
	}
	map_put_pointer(&points->by_address, key, point);
	return point;
}

const struct frame_rule *code_points_derive(struct code_points *points, uint64_t ip,
					    bool after_call)
{
	uint64_t key = after_call ? ip | AFTER_CALL : ip;
	struct frame_rule *rule = map_get_pointer(&points->second_tries, key);

	if (rule)
		return rule;

	const struct region *region = regions_find(&points->regions, ip - after_call);

	rule = NEW(struct frame_rule);
	if (region && region->module)
		*rule = frame_rule_derive(region->module, ip - region->bias, after_call);
	map_put_pointer(&points->second_tries, key, rule);
	return rule;
}
