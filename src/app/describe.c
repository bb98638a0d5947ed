#include "app/pipeline_state.h"

#include "base/text.h"
#include "binary/names.h"

static const char *const special_names[FIRST_FUNCTION_ID] = {
	[UNKNOWN_CALLERS] = "[unknown callers]", [UNKNOWN_CODE] = "[unknown code]",
	[GENERATED_CODE] = "[JIT code]",	 [SIGNAL_HANDLER] = "[signal handler]",
	[DEEPER_CALLS] = "[deeper calls]",	 [OTHER_PATHS] = "[other paths]",
	[NOT_OBSERVED] = "[not sampled]",
};

static char *clean_and_free(char *raw)
{
	char *clean = text_clean(raw);

	free(raw);
	return clean;
}

struct function_info describe_plainly(const struct pipeline *pipeline, uint32_t id)
{
	struct function_info info = { .id = id, .kind = KIND_OTHER };
	const struct function *function;
	const struct module *module = space_find_id(pipeline->session->space, id, &function);

	if (!module) {
		info.name =
			string_copy(id < FIRST_FUNCTION_ID && special_names[id] ? special_names[id]
										: "[unknown]");
		return info;
	}
	info.module = text_clean(module->name);
	if (!function) {
		info.name = string_format("[code in %s]", info.module);
		return info;
	}

	const char *symbol = function->symbol;

	info.kind = KIND_FUNCTION;
	info.name = clean_and_free(names_of_function(module, function));
	info.full_name = symbol ? clean_and_free(names_full(symbol)) : NULL;
	info.symbol = symbol ? text_clean(symbol) : NULL;
	info.offset = module_offset(module, function->start);
	return info;
}

void describe_function(struct pipeline *pipeline, uint32_t id)
{
	if (id >= FIRST_GROUP_ID || map_get(&pipeline->described, id))
		return;
	map_put(&pipeline->described, id, 1);

	struct function_info info = describe_plainly(pipeline, id);
	const struct traced *traced = map_get_pointer(&pipeline->functions, id);

	if (traced && !traced->excluded) {
		info.phase = traced->phase;
		vec_each(group, &traced->role.groups)
			vec_push(&info.groups, *group);
	}
	vec_push(&pipeline->interval->functions, info);
}

void describe_again(struct pipeline *pipeline, uint32_t first_id, uint32_t end_id)
{
	for (uint32_t id = first_id; id < end_id; id++) {
		if (map_get(&pipeline->described, id)) {
			map_remove(&pipeline->described, id);
			describe_function(pipeline, id);
		}
	}
}

void describe_groups(struct pipeline *pipeline)
{
	const string_list *names = &pipeline->session->options->selection.groups;

	for (uint32_t i = 0; i < names->count; i++)
		vec_push(&pipeline->interval->functions, { .id = FIRST_GROUP_ID + i,
							   .kind = KIND_GROUP,
							   .name = string_copy(names->items[i]) });
}
