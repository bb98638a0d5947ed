#include "engine/splits.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

#define MAX_SPLITS 64 /* of one function */
#define MAX_SPLIT_ROWS 1000000

/* Keys that stand for no value. */
enum {
	KEY_OTHER,
	KEY_UNREADABLE,
	FIRST_VALUE_KEY
};

/* Returns false if there is no string to be had. */
static bool read_string(const struct effects *effects, const region_list *regions,
			const struct value *value, const struct arguments_record *arguments,
			char text[ARGUMENT_TEXT_SIZE])
{
	if (arguments->text_size > 0) {
		memcpy(text, arguments->text,
		       MIN((size_t)arguments->text_size, ARGUMENT_TEXT_SIZE));
		text[ARGUMENT_TEXT_SIZE - 1] = '\0';
		return true;
	}

	/* BPF cannot wait for a page to be read in, as a literal that was never used needs. */
	uint64_t address = arguments->values[value->argument] + value->offset;
	size_t size = regions_read_constant(regions, address, text, ARGUMENT_TEXT_SIZE - 1);

	if (!size)
		size = effects->read_memory(effects->context, arguments->head.pid, address, text,
					    ARGUMENT_TEXT_SIZE - 1);
	text[size] = '\0';
	return size == ARGUMENT_TEXT_SIZE - 1 || strlen(text) < size;
}

static uint32_t find_row(struct splits *splits, struct describer *describer, uint64_t key,
			 const char *label)
{
	if (!map_get(&splits->rows, key))
		map_put(&splits->rows, key,
			describer_add_split(describer, splits->function, label));
	return (uint32_t)map_get(&splits->rows, key);
}

uint32_t splits_find(struct splits *splits, const struct arguments_record *arguments,
		     struct describer *describer, const struct effects *effects,
		     const region_list *regions)
{
	const struct value *value = splits->value;
	char text[ARGUMENT_TEXT_SIZE + 3];

	if (value->source == VALUE_ARGUMENT)
		snprintf(text, sizeof(text), "%" PRId64,
			 value_narrow(value->width, arguments->values[value->argument]));
	else if (!read_string(effects, regions, value, arguments, text))
		return find_row(splits, describer, KEY_UNREADABLE, "unreadable");
	else if (strlen(text) == ARGUMENT_TEXT_SIZE - 1)
		memcpy(text + ARGUMENT_TEXT_SIZE - 1, "...", 4);

	uint64_t key = MAX(text_hash(text, strlen(text), 0), FIRST_VALUE_KEY);
	size_t values = splits->rows.count - !!map_get(&splits->rows, KEY_OTHER) -
			!!map_get(&splits->rows, KEY_UNREADABLE);

	if (!map_get(&splits->rows, key) &&
	    (values >= MAX_SPLITS || describer->split_rows >= MAX_SPLIT_ROWS))
		return find_row(splits, describer, KEY_OTHER, "other");
	return find_row(splits, describer, key, text);
}
