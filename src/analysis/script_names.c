#include "analysis/script_names.h"

#include <string.h>

#include "base/text.h"

void script_names_free(struct script_names *names)
{
	map_free(&names->ids);
}

static uint64_t hash_if_any(const char *text, uint64_t seed)
{
	return text ? text_hash(text, strlen(text) + 1, seed) : seed;
}

static char *clean_if_any(const char *text)
{
	return text ? text_clean(text) : NULL;
}

uint32_t script_names_find(struct script_names *names, const struct script_function *function)
{
	const uint32_t numbers[] = { function->language, function->line };
	uint64_t key = text_hash((const char *)numbers, sizeof(numbers), 0);

	key = hash_if_any(function->file,
			  hash_if_any(function->full_name, hash_if_any(function->name, key)));

	uint32_t id = (uint32_t)map_get(&names->ids, key);

	if (id)
		return id;
	if (names->ids.count == MAX_SCRIPT_FUNCTIONS)
		return function->language == LANGUAGE_PYTHON ? PYTHON_CODE : GENERATED_CODE;
	id = FIRST_SCRIPT_ID + (uint32_t)names->ids.count;
	map_put(&names->ids, key, id);
	vec_push(&names->describer->interval->functions,
		 { .id = id,
		   .kind = KIND_FUNCTION,
		   .name = text_clean(function->name),
		   .full_name = clean_if_any(function->full_name),
		   .symbol = clean_if_any(function->full_name),
		   .module = clean_if_any(function->module),
		   .language = function->language,
		   .is_interpreter = function->is_interpreter,
		   .file = clean_if_any(function->file),
		   .line = function->line });
	return id;
}
