#include "app/pipeline_state.h"

#include <inttypes.h>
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
static bool read_string(const struct pipeline *pipeline, const struct value *value,
			const struct arguments_record *arguments, char text[ARGUMENT_TEXT_SIZE])
{
	if (arguments->text_size > 0) {
		memcpy(text, arguments->text,
		       MIN((size_t)arguments->text_size, ARGUMENT_TEXT_SIZE));
		text[ARGUMENT_TEXT_SIZE - 1] = '\0';
		return true;
	}

	/* BPF cannot wait for a page to be read in, as a literal that was never used needs. */
	size_t size = process_read(&pipeline->session->process,
				   arguments->values[value->argument] + value->offset, text,
				   ARGUMENT_TEXT_SIZE - 1);

	text[size] = '\0';
	return size == ARGUMENT_TEXT_SIZE - 1 || strlen(text) < size;
}

static uint32_t find_row(struct pipeline *pipeline, struct traced *traced, uint64_t key,
			 const char *label)
{
	uint32_t id = (uint32_t)map_get(&traced->splits, key);

	if (id)
		return id;

	struct function_info info = describe_plainly(pipeline, traced->function);
	char *function = info.name, *clean = text_clean(label);

	info.id = FIRST_SPLIT_ID + pipeline->split_rows++;
	info.kind = KIND_SPLIT;
	info.source = traced->function;
	info.name = string_format("%s[%s]", function, clean);
	free(function);
	free(clean);
	vec_push(&pipeline->interval->functions, info);
	map_put(&traced->splits, key, info.id);
	return info.id;
}

uint32_t splits_find(struct pipeline *pipeline, struct traced *traced,
		     const struct arguments_record *arguments)
{
	const struct value *value = &traced->split->value;
	char text[ARGUMENT_TEXT_SIZE + 3];

	if (value->source == VALUE_ARGUMENT)
		snprintf(text, sizeof(text), "%" PRId64,
			 value_narrow(value->width, arguments->values[value->argument]));
	else if (!read_string(pipeline, value, arguments, text))
		return find_row(pipeline, traced, KEY_UNREADABLE, "unreadable");
	else if (strlen(text) == ARGUMENT_TEXT_SIZE - 1)
		memcpy(text + ARGUMENT_TEXT_SIZE - 1, "...", 4);

	uint64_t key = MAX(text_hash(text, strlen(text), 0), FIRST_VALUE_KEY);
	size_t values = traced->splits.count - !!map_get(&traced->splits, KEY_OTHER) -
			!!map_get(&traced->splits, KEY_UNREADABLE);

	if (!map_get(&traced->splits, key) &&
	    (values >= MAX_SPLITS || pipeline->split_rows >= MAX_SPLIT_ROWS))
		return find_row(pipeline, traced, KEY_OTHER, "other");
	return find_row(pipeline, traced, key, text);
}
