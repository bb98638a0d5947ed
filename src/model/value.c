#include "model/value.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <strings.h>

#define MAX_STRING_OFFSET (1 << 24)

struct parser {
	const char *text; /* all of it, for messages */
	const char *at;
	struct error *error;
};

static bool skip(struct parser *parser, const char *word)
{
	parser->at += strspn(parser->at, " ");
	if (strncasecmp(parser->at, word, strlen(word)) != 0)
		return false;
	parser->at += strlen(word);
	return true;
}

static bool take_argument(struct parser *parser, struct term *term)
{
	if (!skip(parser, "arg") || parser->at[0] < '1' || parser->at[0] > '0' + ARGUMENT_COUNT ||
	    isdigit((unsigned char)parser->at[1]))
		return false;
	term->argument = (uint32_t)(*parser->at++ - '1');
	return true;
}

/* False if there is none, or if it is larger than `most`. */
static bool take_number(struct parser *parser, uint64_t most, uint64_t *number)
{
	char *end;

	parser->at += strspn(parser->at, " ");
	if (!isdigit((unsigned char)*parser->at))
		return false;
	*number = strtoull(parser->at, &end, strncasecmp(parser->at, "0x", 2) == 0 ? 16 : 10);
	parser->at = end;
	return *number <= most;
}

/* What follows "str(" or "sql(": argN, argN+OFFSET, *argN or *(argN+OFFSET). */
static int parse_string(struct parser *parser, struct term *term)
{
	uint64_t offset = 0;

	term->is_indirect = skip(parser, "*");

	bool is_bracketed = term->is_indirect && skip(parser, "(");

	if (!take_argument(parser, term))
		return error_set(parser->error, EINVAL,
				 "'%s' needs one of arg1 to arg6 inside %s()", parser->text,
				 term->source == TERM_SQL ? "sql" : "str");
	if (is_bracketed == term->is_indirect && skip(parser, "+") &&
	    !take_number(parser, MAX_STRING_OFFSET, &offset))
		return error_set(parser->error, EINVAL,
				 "'%s' needs an offset of up to %d bytes after the +", parser->text,
				 MAX_STRING_OFFSET);
	term->offset = (uint32_t)offset;
	if ((is_bracketed && !skip(parser, ")")) || !skip(parser, ")"))
		return error_set(parser->error, EINVAL,
				 "'%s' should end in ), as str(arg1+16) and str(*(arg1+16)) do",
				 parser->text);
	return 0;
}

static int refuse(const struct parser *parser)
{
	return error_set(
		parser->error, EINVAL,
		"'%s' is not a value; use arg1 to arg6, *argN, ret, a number, str(argN) or "
		"sql(argN), joined by * or by commas",
		parser->text);
}

static int parse_width(struct parser *parser, struct term *term)
{
	const char *start = parser->at;
	int length = (int)strcspn(start, "*, ");

	if (*start != '/')
		return 0;
	if (length == (int)strlen("/i32") && skip(parser, "/i32"))
		term->width = WIDTH_I32;
	else if (length == (int)strlen("/u32") && skip(parser, "/u32"))
		term->width = WIDTH_U32;
	else
		return error_set(parser->error, EINVAL, "'%.*s' is not a width; use /i32 or /u32",
				 length, start);
	return 0;
}

static int parse_term(struct parser *parser, struct term *term)
{
	uint64_t number;

	if (skip(parser, "str(") || skip(parser, "sql(")) {
		term->source =
			tolower((unsigned char)parser->at[-2]) == 'l' ? TERM_SQL : TERM_STRING;
		return parse_string(parser, term);
	}
	if (isdigit((unsigned char)*parser->at)) {
		if (!take_number(parser, INT64_MAX, &number))
			return refuse(parser);
		term->number = (int64_t)number;
		return 0;
	}
	term->source = skip(parser, "ret") ? TERM_RESULT : TERM_ARGUMENT;
	term->is_indirect = term->source == TERM_ARGUMENT && skip(parser, "*");
	if (term->source == TERM_ARGUMENT && !take_argument(parser, term))
		return refuse(parser);
	return parse_width(parser, term);
}

static bool is_string(const struct term *term)
{
	return term->source == TERM_STRING || term->source == TERM_SQL;
}

static int check_terms(const struct value *value, const char *text, struct error *error)
{
	for (const struct term *term = value->terms; term < value->terms + value->count; term++)
		if (is_string(term) && term != value_string(value))
			return error_set(error, EINVAL, "'%s' has two strings; keep one", text);
	if (!value->is_tuple && value_find(value, TERM_RESULT) && value_find(value, TERM_ARGUMENT))
		return error_set(error, EINVAL,
				 "'%s' multiplies ret by an argument, which is gone by then; count "
				 "them apart",
				 text);
	return 0;
}

int value_parse(struct value *value, const char *text, struct error *error)
{
	struct parser parser = { text, text, error };

	*value = (struct value){ .is_tuple = strchr(text, ',') != NULL };
	do {
		if (value->count == MAX_TERMS)
			return error_set(error, EINVAL,
					 "'%s' has more than %d terms; leave some out", text,
					 MAX_TERMS);

		int status = parse_term(&parser, &value->terms[value->count++]);

		if (status)
			return status;
	} while (skip(&parser, value->is_tuple ? "," : "*"));
	if (*parser.at == '*')
		return error_set(
			error, EINVAL,
			"'%s' has a product in a tuple; use * for a counter, and commas for "
			"a split",
			text);
	return *parser.at ? refuse(&parser) : check_terms(value, text, error);
}

bool value_equal(const struct value *a, const struct value *b)
{
	bool is_equal = a->count == b->count && a->is_tuple == b->is_tuple;

	for (uint32_t i = 0; is_equal && i < a->count; i++) {
		const struct term *first = &a->terms[i], *second = &b->terms[i];

		is_equal = first->source == second->source && first->argument == second->argument &&
			   first->offset == second->offset && first->number == second->number &&
			   first->is_indirect == second->is_indirect;
	}
	return is_equal;
}

const struct term *value_find(const struct value *value, enum term_source source)
{
	for (const struct term *term = value->terms; term < value->terms + value->count; term++)
		if (term->source == source)
			return term;
	return NULL;
}

const struct term *value_string(const struct value *value)
{
	const struct term *plain = value_find(value, TERM_STRING);

	return plain ? plain : value_find(value, TERM_SQL);
}

uint32_t value_pointees(const struct value *value)
{
	uint32_t bits = 0;

	for (const struct term *term = value->terms; term < value->terms + value->count; term++)
		if (term->source == TERM_ARGUMENT && term->is_indirect)
			bits |= 1U << term->argument;
	return bits;
}

bool term_evaluate(const struct term *term, const struct call_arguments *arguments, uint64_t result,
		   int64_t *integer)
{
	if (term->source != TERM_ARGUMENT) {
		*integer = term->source == TERM_RESULT ? value_narrow(term->width, result)
						       : term->number;
		return true;
	}
	*integer = value_narrow(term->width, term->is_indirect ? arguments->pointees[term->argument]
							       : arguments->values[term->argument]);
	return !term->is_indirect || !(arguments->unreadable & 1U << term->argument);
}

int64_t value_multiply(const struct value *value, const struct call_arguments *arguments,
		       uint64_t result)
{
	int64_t product = 1, factor;

	for (const struct term *term = value->terms; term < value->terms + value->count; term++)
		if (!term_evaluate(term, arguments, result, &factor) || factor < 0 ||
		    __builtin_mul_overflow(product, factor, &product))
			return -1;
	return product;
}
