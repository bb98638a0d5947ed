#include "runtimes/python/generated.h"

#include "base/text.h"

#define MOST_RULES 32768
#define COMPARED_BYTES 64

void generated_rules_free(struct generated_rules *rules)
{
	map_free_values(&rules->rules);
}

bool generated_rules_find(struct generated_rules *rules, const struct effects *effects,
			  struct generated_frame frame, struct frame_rule *rule)
{
	struct memory_reader reading = { effects, frame.pid };
	char code[COMPARED_BYTES];
	size_t size = effects_read(&reading, frame.ip, code, sizeof(code));
	uint64_t key = text_hash(code, size, frame.ip * 2 + frame.after_call);
	const struct frame_rule *known = map_get_pointer(&rules->rules, key);

	if (!size)
		return false;
	*rule = known ? *known
		      : frame_rule_derive_generated(&(struct code_reader){ &reading, effects_read },
						    frame.ip, frame.after_call);
	if (!known && rules->rules.count == MOST_RULES)
		generated_rules_free(rules);
	if (!known)
		map_put_pointer(&rules->rules, key, memory_copy(rule, sizeof(*rule)));
	return rule->kind != FRAME_UNKNOWN;
}
