#include "analysis/selection.h"

#include <errno.h>
#include <string.h>

#include "base/text.h"
#include "bpf/records.h"

static string_list *names_of(struct selection *selection, enum rule_kind kind)
{
	if (kind == RULE_GROUP)
		return &selection->groups;
	if (kind == RULE_PHASE)
		return &selection->phases;
	return &selection->counters;
}

static uint32_t intern(string_list *names, const char *raw)
{
	char *name = text_clean(raw);

	for (uint32_t i = 0; i < names->count; i++) {
		if (strcmp(names->items[i], name) == 0) {
			free(name);
			return i;
		}
	}
	vec_push(names, name);
	return (uint32_t)names->count - 1;
}

static int take_name(string_list *names, char **rest, struct rule *rule, struct error *error)
{
	const char *name = strsep(rest, "=");

	if (!*rest || !*name)
		return error_set(error, EINVAL, "it has no NAME= at its start");
	if (rule->kind == RULE_COUNTER && strlen(name) > MAX_COUNTER_NAME)
		return error_set(error, EINVAL, "the name '%s' is longer than %d characters", name,
				 MAX_COUNTER_NAME);
	rule->index = intern(names, name);
	if (rule->kind == RULE_COUNTER && names->count > MAX_COUNTERS)
		return error_set(error, EINVAL, "there can be no more than %d counters",
				 MAX_COUNTERS);
	return 0;
}

static int check_counter(const struct value *value, const char *text, struct error *error)
{
	if (value_string(value))
		return error_set(error, EINVAL,
				 "'%s' is a string, which cannot be summed; use --split", text);
	if (value->is_tuple)
		return error_set(error, EINVAL,
				 "'%s' is a tuple, which cannot be summed; join it with *, or use "
				 "--split",
				 text);
	return 0;
}

static int check_split(const struct value *value, const char *text, struct error *error)
{
	if (value->count > 1 && !value->is_tuple)
		return error_set(error, EINVAL,
				 "a split cannot take the product '%s'; join its terms with commas",
				 text);
	if (value_find(value, TERM_NUMBER) || value_find(value, TERM_RESULT))
		return error_set(
			error, EINVAL,
			"a split cannot take '%s'; use argN, *argN, str(argN) or sql(argN)", text);
	return 0;
}

static int take_value(struct selection *selection, char *text, struct rule *rule,
		      struct error *error)
{
	char *colon = strrchr(text, ':');

	/* The last colon of "db::scan" belongs to the name. */
	if (!colon || (colon > text && colon[-1] == ':') || !colon[1])
		return error_set(error, EINVAL, "it has no :VALUE at its end, such as :arg1");
	*colon = '\0';

	int status = value_parse(&rule->value, colon + 1, error);

	if (status)
		return status;
	if (rule->kind == RULE_COUNTER)
		return check_counter(&rule->value, colon + 1, error);
	if ((status = check_split(&rule->value, colon + 1, error)))
		return status;
	if (selection->splits == MAX_STRING_SOURCES)
		return error_set(error, EINVAL, "there can be no more than %d splits",
				 MAX_STRING_SOURCES);
	rule->index = selection->splits++;
	return 0;
}

int selection_add(struct selection *selection, enum rule_kind kind, const char *text,
		  struct error *error)
{
	bool has_name = kind == RULE_GROUP || kind == RULE_PHASE || kind == RULE_COUNTER;
	char *copy = string_copy(text), *rest = copy;
	struct rule rule = { .kind = kind };
	struct pattern pattern;
	int status = has_name ? take_name(names_of(selection, kind), &rest, &rule, error) : 0;

	if (!status && (kind == RULE_COUNTER || kind == RULE_SPLIT))
		status = take_value(selection, rest, &rule, error);
	if (!status)
		status = pattern_parse(&pattern, rest, error);
	if (!status) {
		vec_push(&selection->rules, rule);
		vec_push(&selection->patterns, pattern);
	}
	free(copy);
	return status;
}

bool selection_has(const struct selection *selection, enum rule_kind kind)
{
	vec_each(rule, &selection->rules)
		if (rule->kind == kind)
			return true;
	return false;
}

bool selection_names_functions(const struct selection *selection)
{
	vec_each(rule, &selection->rules)
		if (rule->kind != RULE_EXCLUDE)
			return true;
	return false;
}

void selection_free(struct selection *selection)
{
	vec_free(&selection->rules);
	pattern_list_free(&selection->patterns);
	pattern_list_free(&selection->own);
	string_list_free(&selection->groups);
	string_list_free(&selection->phases);
	string_list_free(&selection->counters);
}
