#include "analysis/tracing/traced.h"

void traced_free(struct traced *traced)
{
	vec_free(&traced->role.groups);
	vec_free(&traced->role.counters);
	splits_free(&traced->splits);
}

void traced_apply_rule(struct traced *traced, const struct rule *rule)
{
	if (rule->kind == RULE_PHASE && !traced->phase)
		traced->phase = rule->index + 1;
	if (rule->kind == RULE_SPLIT && !traced->splits.value) {
		traced->splits.value = &rule->value;
		traced->split_rule = rule->index;
	}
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
			    value_equal(&source->value, &rule->value))
				return;
		vec_push(&traced->role.counters, { rule->index, rule->value });
	}
}

bool traced_needs_arguments(const struct traced *traced)
{
	vec_each(source, &traced->role.counters)
		if (value_find(&source->value, TERM_ARGUMENT))
			return true;
	return traced->splits.value;
}

static uint8_t list_pointees(const struct traced *traced)
{
	uint32_t bits = traced->splits.value ? value_pointees(traced->splits.value) : 0;

	vec_each(source, &traced->role.counters)
		bits |= value_pointees(&source->value);
	return (uint8_t)bits;
}

struct entry_settings traced_entry_settings(const struct traced *traced)
{
	const struct term *string =
		traced->splits.value ? value_string(traced->splits.value) : NULL;
	struct entry_settings settings = { .sends_arguments = traced_needs_arguments(traced),
					   .pointees = list_pointees(traced),
					   .sends_string = string != NULL,
					   .string_slot = traced->split_rule };

	if (string)
		settings.string = (struct string_source){ .argument = string->argument,
							  .offset = string->offset,
							  .is_indirect = string->is_indirect,
							  .is_sql = string->source == TERM_SQL };
	return settings;
}

bool traced_needs_results(const struct traced *traced)
{
	vec_each(source, &traced->role.counters)
		if (value_find(&source->value, TERM_RESULT))
			return true;
	return false;
}
