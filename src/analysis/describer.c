#include "analysis/describer.h"

#include <string.h>

#include "base/text.h"
#include "binary/names.h"
#include "runtimes/python/interpreter.h"

static const char *const special_names[FIRST_FUNCTION_ID] = {
	[UNKNOWN_CALLERS] = "[unknown callers]", [UNKNOWN_CODE] = "[unknown code]",
	[GENERATED_CODE] = "[JIT code]",	 [SIGNAL_HANDLER] = "[signal handler]",
	[DEEPER_CALLS] = "[deeper calls]",	 [OTHER_PATHS] = "[other paths]",
	[NOT_OBSERVED] = "[not observed]",	 [EXITING] = "[exiting]",
	[PYTHON_CODE] = "[Python code]",	 [GIL_WAIT] = "[waiting for the GIL]",
	[OPENMP_SPINNING] = "[OpenMP spinning]", [TAIL_CALLS] = "[tail calls]",
};

static char *clean_and_free(char *raw)
{
	char *clean = text_clean(raw);

	free(raw);
	return clean;
}

void describer_free(struct describer *describer)
{
	map_each(entry, &describer->aliases)
		string_list_free(entry->pointer);
	map_free_values(&describer->aliases);
	map_free(&describer->functions);
	map_free(&describer->module_numbers);
	vec_free(&describer->interpreters);
}

void describer_add_interpreter(struct describer *describer, const struct module *module)
{
	vec_each(known, &describer->interpreters)
		if (*known == module)
			return;
	vec_push(&describer->interpreters, module);
}

bool describer_is_interpreter(const struct describer *describer, uint32_t id)
{
	vec_each(module, &describer->interpreters)
		if (python_runtime_owns(*module, id))
			return true;
	return false;
}

uint32_t describer_module_number(struct describer *describer, const struct module *module)
{
	uint32_t number = (uint32_t)map_get(&describer->module_numbers, (uintptr_t)module);

	if (number)
		return number;
	number = (uint32_t)describer->module_numbers.count + 1;
	map_put(&describer->module_numbers, (uintptr_t)module, number);
	vec_push(&describer->interval->modules,
		 { .number = number,
		   .name = text_clean(module->name),
		   .path = text_clean(module->path),
		   .build_id = *module->build_id ? string_copy(module->build_id) : NULL });
	return number;
}

static void add_if_new(string_list *aliases, const char *shown, char *name)
{
	/* A C library's own spellings of a name, such as __libc_write, tell nothing. */
	bool is_new = strcmp(name, shown) != 0 && !(name[0] == '_' && strstr(name, shown));

	vec_each(alias, aliases)
		is_new &= strcmp(name, *alias) != 0;
	if (is_new)
		vec_push(aliases, name);
	else
		free(name);
}

/* A later description may only append, so each function's list is kept. */
static void add_aliases(struct describer *describer, const struct function *function,
			struct function_info *info)
{
	string_list *aliases = map_get_pointer(&describer->aliases, info->id);

	if (!function || !function->aliases)
		return;
	if (!aliases) {
		aliases = NEW(string_list);
		map_put_pointer(&describer->aliases, info->id, aliases);
	}
	for (const struct alias *alias = function->aliases; alias; alias = alias->next)
		add_if_new(aliases, info->name, clean_and_free(names_plain(alias->symbol)));
	vec_each(alias, aliases)
		vec_push(&info->aliases, string_copy(*alias));
}

static struct function_info describe(struct describer *describer, uint32_t id)
{
	struct function_info info = { .id = id, .kind = KIND_OTHER };
	const struct function *function;
	const struct module *module = module_store_find_id(describer->modules, id, &function);

	if (!module) {
		if (id == GENERATED_CODE)
			info.language = LANGUAGE_JIT;
		else if (id == PYTHON_CODE || id == GIL_WAIT)
			info.language = LANGUAGE_PYTHON;
		info.name =
			string_copy(id < FIRST_FUNCTION_ID && special_names[id] ? special_names[id]
										: "[unknown]");
		return info;
	}
	info.module = text_clean(module->name);
	info.module_number = describer_module_number(describer, module);
	info.is_interpreter = describer_is_interpreter(describer, id);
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

bool describer_knows(const struct describer *describer, uint32_t id)
{
	return id >= FIRST_GROUP_ID || map_get(&describer->functions, id);
}

struct function_info *describer_add_function(struct describer *describer, uint32_t id)
{
	struct function_info info = describe(describer, id);
	const struct function *function;

	module_store_find_id(describer->modules, id, &function);
	add_aliases(describer, function, &info);
	map_put(&describer->functions, id, 1);
	vec_push(&describer->interval->functions, info);
	return vec_last(&describer->interval->functions);
}

void describer_add_groups(struct describer *describer, const string_list *names)
{
	for (uint32_t i = 0; i < names->count; i++)
		vec_push(&describer->interval->functions, { .id = FIRST_GROUP_ID + i,
							    .kind = KIND_GROUP,
							    .name = string_copy(names->items[i]) });
}

uint32_t describer_add_split(struct describer *describer, uint32_t function, const char *label)
{
	struct function_info info = describe(describer, function);
	char *name = info.name, *clean = text_clean(label);

	info.id = FIRST_SPLIT_ID + describer->split_rows++;
	info.kind = KIND_SPLIT;
	info.source = function;
	info.name = string_format("%s[%s]", name, clean);
	free(name);
	free(clean);
	vec_push(&describer->interval->functions, info);
	return info.id;
}
