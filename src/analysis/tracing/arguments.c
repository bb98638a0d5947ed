#include "analysis/tracing/arguments.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "model/sql.h"

/* BPF cannot wait for a page to be read in, as a constant that was never used needs. */
static size_t read_late(const struct argument_source *source, uint64_t address, void *to,
			size_t size)
{
	const struct effects *effects = source->effects;
	size_t got = regions_read_constant(source->regions, address, to, size);

	return got ? got
		   : effects->read_memory(effects->context, source->record->head.pid, address, to,
					  size);
}

struct call_arguments arguments_read(const struct argument_source *source)
{
	const struct arguments_record *record = source->record;
	struct call_arguments arguments = { 0 };

	for (uint32_t i = 0; i < ARGUMENT_COUNT; i++) {
		arguments.values[i] = record->values[i];
		arguments.pointees[i] = record->pointees[i];
		/* An int can be the last thing in its mapping. */
		if ((record->unread_pointees & 1U << i) &&
		    read_late(source, record->values[i], &arguments.pointees[i], sizeof(uint64_t)) <
			    sizeof(uint32_t))
			arguments.unreadable |= 1U << i;
	}
	return arguments;
}

/* Returns false if there is no string to be had. */
static bool read_string(const struct argument_source *source, const struct term *term, char *text,
			size_t room)
{
	const struct arguments_record *record = source->record;
	uint64_t address = record->values[term->argument] + term->offset;
	size_t sent = sizeof(record->head) + record->head.stack_size - sizeof(*record);

	if (record->text_size > 0) {
		snprintf(text, room, "%.*s", (int)MIN((size_t)record->text_size, sent),
			 record->text);
		return true;
	}
	if (term->is_indirect &&
	    read_late(source, address, &address, sizeof(address)) != sizeof(address))
		return false;

	size_t size = read_late(source, address, text, room - 1);

	text[size] = '\0';
	return size == room - 1 || strlen(text) < size;
}

static bool print_term(const struct argument_source *source, const struct call_arguments *arguments,
		       const struct term *term, char text[SQL_TEXT_SIZE + 3])
{
	size_t room = term->source == TERM_SQL ? SQL_TEXT_SIZE : ARGUMENT_TEXT_SIZE;
	int64_t integer;

	if (term->source != TERM_STRING && term->source != TERM_SQL) {
		bool is_read = term_evaluate(term, arguments, 0, &integer);

		snprintf(text, room, "%" PRId64, integer);
		return is_read;
	}
	if (!read_string(source, term, text, room))
		return false;

	bool is_cut_off = strlen(text) == room - 1;

	if (term->source == TERM_SQL)
		sql_remove_literals(text);
	if (is_cut_off)
		memcpy(text + strlen(text), "...", sizeof("..."));
	return true;
}

bool arguments_label(const struct argument_source *source, const struct call_arguments *arguments,
		     const struct value *value, char label[SPLIT_LABEL_SIZE])
{
	char text[SQL_TEXT_SIZE + 3];
	size_t length = 0;

	for (uint32_t i = 0; i < value->count && length < ARGUMENT_TEXT_SIZE; i++) {
		if (!print_term(source, arguments, &value->terms[i], text))
			return false;
		length += (size_t)snprintf(label + length, ARGUMENT_TEXT_SIZE - length, "%s%s",
					   i ? "," : "", text);
	}
	if (length >= ARGUMENT_TEXT_SIZE)
		memcpy(label + ARGUMENT_TEXT_SIZE - 1, "...", sizeof("..."));
	return true;
}
