#include "analysis/describer.h"

#include <string.h>

#include "analysis/own_code.h"
#include "base/text.h"
#include "binary/names.h"
#include "model/admission.h"
#include "model/tables.h"

#define MANY_NAMES 100000	/* that are alive, past which cold paths are asked to make room */
#define NEW_NAMES_PER_SECOND 20 /* in the long run; IDs then last for months */

struct interpreter {
	uint32_t first_id; /* of its module */
	const struct module *module;
	interpreter_test *test;
};

struct describer {
	const struct module_store *modules;
	const pattern_list *own;
	struct interval *news;
	struct map functions;	    /* those that have been introduced */
	struct map module_numbers;  /* by first ID */
	struct map aliases;	    /* by function: the string_list that it was last given */
	struct map named;	    /* a hash of a description to its ID */
	struct admission admission; /* to that */
	uint32_t revision;	    /* of that: it changes when some are retired */
	VEC(struct interpreter) interpreters;
	/* How many have been numbered. */
	uint32_t names;
	uint32_t splits;
	uint32_t kernel_functions;
	uint32_t locations;
	uint32_t chains;
};

static const char *const special_names[FIRST_FUNCTION_ID] = {
	[UNKNOWN_CALLERS] = "[unknown callers]", [UNKNOWN_CODE] = "[unknown code]",
	[GENERATED_CODE] = "[JIT code]",	 [SIGNAL_HANDLER] = "[signal handler]",
	[DEEPER_CALLS] = "[deeper calls]",	 [OTHER_PATHS] = "[other paths]",
	[NOT_OBSERVED] = "[not observed]",	 [EXITING] = "[exiting]",
	[TAIL_CALLS] = "[tail calls]",		 [IO_WORKER] = "[io_uring worker]",
};

static char *clean_and_free(char *raw)
{
	char *clean = text_clean(raw);

	free(raw);
	return clean;
}

struct describer *describer_create(const struct module_store *modules, const pattern_list *own)
{
	struct describer *describer = NEW(struct describer);

	*describer = (struct describer){ modules, own, .news = NEW(struct interval),
					 .admission = { .stock = MANY_NAMES / 2,
							.per_second = NEW_NAMES_PER_SECOND } };
	return describer;
}

void describer_destroy(struct describer *describer)
{
	map_each(entry, &describer->aliases)
		string_list_free(entry->pointer);
	map_free_values(&describer->aliases);
	map_free(&describer->functions);
	map_free(&describer->module_numbers);
	map_free(&describer->named);
	admission_free(&describer->admission);
	vec_free(&describer->interpreters);
	interval_destroy(describer->news);
	free(describer);
}

void describer_hand_over(struct describer *describer, struct interval *interval)
{
	each_table(table, NULL) {
		each_row(row, table, describer->news)
			memcpy(table_add_row(table, interval), row, table->row_size);
		vec_free(table_rows(table, describer->news));
	}
}

void describer_add_interpreter(struct describer *describer, const struct module *module,
			       interpreter_test *test)
{
	vec_each(known, &describer->interpreters)
		if (known->first_id == module->first_id)
			return;
	vec_push(&describer->interpreters, { module->first_id, module, test });
}

bool describer_is_interpreter(const struct describer *describer, uint32_t id)
{
	vec_each(known, &describer->interpreters) {
		const struct module *module = known->module;
		uint32_t index = id - known->first_id;

		if (index <= module->functions.count)
			return known->test(index < module->functions.count
						   ? &module->functions.items[index]
						   : NULL);
	}
	return false;
}

uint32_t describer_module_number(struct describer *describer, const struct module *module)
{
	uint32_t number = (uint32_t)map_get(&describer->module_numbers, module->first_id);

	if (number)
		return number;
	number = (uint32_t)describer->module_numbers.count + 1;
	map_put(&describer->module_numbers, module->first_id, number);
	vec_push(&describer->news->modules,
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
			info.language = string_copy(JIT_LANGUAGE);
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
	each_runtime(runtime, function->flags & FUNCTION_IS_MANAGED ? module->runtimes : NULL)
		if (runtime->frame_size)
			info.runtime = string_copy(runtime->name);
	info.is_own =
		!info.is_interpreter && own_code_has(describer->own, module, function, info.name);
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
	vec_push(&describer->news->functions, info);
	return vec_last(&describer->news->functions);
}

void describer_add_groups(struct describer *describer, const string_list *names)
{
	for (uint32_t i = 0; i < names->count; i++)
		vec_push(&describer->news->functions, { .id = FIRST_GROUP_ID + i,
							.kind = KIND_GROUP,
							.name = string_copy(names->items[i]) });
}

uint32_t describer_add_split(struct describer *describer, uint32_t function, const char *label)
{
	struct function_info info = describe(describer, function);
	char *name = info.name, *clean = text_clean(label);

	info.id = FIRST_SPLIT_ID + describer->splits++;
	info.kind = KIND_SPLIT;
	info.source = function;
	info.name = string_format("%s[%s]", name, clean);
	free(name);
	free(clean);
	vec_push(&describer->news->functions, info);
	return info.id;
}

uint32_t describer_count_splits(const struct describer *describer)
{
	return describer->splits;
}

static uint64_t hash_if_any(const char *text, uint64_t seed)
{
	return text ? text_hash(text, strlen(text) + 1, seed) : seed;
}

void describer_redescribe(struct describer *describer, const struct function_info *info)
{
	struct function_info copy = *info;

	copy.groups = (id_list){ 0 };
	vec_assign(&copy.groups, info->groups.items, info->groups.count);
	each_column(column, &interval_tables[TABLE_FUNCTIONS]) {
		char **text = column_in(column, &copy);

		if (column->type == COLUMN_TEXT && *text)
			*text = text_clean(*text);
	}
	copy.is_own |= copy.kind == KIND_FUNCTION && own_code_is_named(describer->own, &copy);
	vec_push(&describer->news->functions, copy);
}

static uint32_t add_name(struct describer *describer, const struct function_info *info)
{
	struct function_info named = *info;

	named.id = FIRST_SCRIPT_ID + describer->names++;
	describer->admission.spent++;
	describer_redescribe(describer, &named);
	return named.id;
}

uint64_t describer_key(const struct function_info *info)
{
	uint64_t key = hash_if_any(info->language, info->line);

	return hash_if_any(info->file, hash_if_any(info->full_name, hash_if_any(info->name, key)));
}

/* A runtime's own rows always get in, and the last IDs are kept for them. */
static bool admits(struct describer *describer, const struct function_info *info, uint64_t key)
{
	struct admission *admission = &describer->admission;
	uint32_t left = FIRST_KERNEL_ID - FIRST_SCRIPT_ID - describer->names;

	if (info->kind != KIND_FUNCTION)
		return left;
	return left > MANY_NAMES && (admission_is_open(admission) ||
				     admission_see(admission, key) >= admission_price(admission));
}

uint32_t describer_name(struct describer *describer, const struct function_info *info,
			struct name_ticket *ticket)
{
	uint64_t key = describer_key(info);

	if (!map_get(&describer->named, key) && admits(describer, info, key))
		map_put(&describer->named, key, add_name(describer, info));
	*ticket = (struct name_ticket){ (uint32_t)map_get(&describer->named, key),
					describer->revision };
	return ticket->id;
}

uint32_t describer_recall(const struct describer *describer, struct name_ticket ticket)
{
	return ticket.revision == describer->revision ? ticket.id : NO_FUNCTION;
}

bool describer_is_short_of_names(const struct describer *describer)
{
	return !admission_is_open(&describer->admission);
}

bool describer_needs_room(const struct describer *describer)
{
	return describer->named.count >= MANY_NAMES;
}

void describer_retire(struct describer *describer, const struct map *functions)
{
	struct map kept = { 0 };

	map_each(entry, &describer->named) {
		if (map_get(functions, entry->value))
			map_put(&kept, entry->key, entry->value);
		else
			vec_push(&describer->news->retired, { .function = (uint32_t)entry->value });
	}
	map_free(&describer->named);
	describer->named = kept;
	describer->revision++;
}

void describer_pass_time(struct describer *describer, uint64_t ns)
{
	admission_pass_time(&describer->admission, ns);
}

uint32_t describer_add_kernel_function(struct describer *describer, const char *name)
{
	uint32_t id = FIRST_KERNEL_ID + describer->kernel_functions++;

	vec_push(&describer->news->functions, { .id = id,
						.kind = name[0] == '[' ? KIND_OTHER : KIND_FUNCTION,
						.name = text_clean(name),
						.module = string_copy(KERNEL_MODULE_NAME),
						.language = string_copy(KERNEL_LANGUAGE) });
	return describer_add_location(describer, (struct code_location){ .function = id });
}

uint32_t describer_add_location(struct describer *describer, struct code_location location)
{
	location.number = ++describer->locations;
	vec_push(&describer->news->locations, location);
	return location.number;
}

uint32_t describer_add_chain(struct describer *describer, struct call_chain chain)
{
	chain.number = ++describer->chains;
	vec_push(&describer->news->chains, chain);
	return chain.number;
}

void describer_tell_change(struct describer *describer, struct function_change change)
{
	vec_push(&describer->news->changes, change);
}

void describer_tell_split(struct describer *describer, struct split_change change)
{
	vec_push(&describer->news->split_changes, change);
}
