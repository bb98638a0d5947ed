#include "model/sql.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/memory.h"

#define SPACES " \t\n\r\f\v"
#define DIGITS "0123456789"
#define MAX_TAG_LENGTH 64

static bool is_in_word(char character)
{
	return isalnum((unsigned char)character) || character == '_' || character == '$' ||
	       (unsigned char)character >= 0x80;
}

static const char *end_of_word(const char *at)
{
	while (is_in_word(*at))
		at++;
	return at;
}

/* Where the text ends, if the mark does not come. */
static const char *past(const char *at, const char *mark, size_t length)
{
	const char *found = memmem(at, strlen(at), mark, length);

	return found ? found + length : at + strlen(at);
}

/* A doubled quote stands for one. */
static const char *end_of_quoted(const char *at, bool has_escapes)
{
	char quote = *at++;

	for (; *at; at++) {
		if (at[1] && ((*at == '\\' && has_escapes) || (*at == quote && at[1] == quote)))
			at++;
		else if (*at == quote)
			return at + 1;
	}
	return at;
}

static bool starts_number(const char *at)
{
	return isdigit((unsigned char)at[*at == '.']);
}

static const char *end_of_number(const char *at)
{
	at += strspn(at, DIGITS);
	if (*at == '.')
		at += 1 + strspn(at + 1, DIGITS);
	if (tolower((unsigned char)*at) == 'e' && at[1] && strchr("+-", at[1]))
		at += 2;
	return end_of_word(at);
}

/* PostgreSQL's $tag$text$tag$. NULL for a parameter such as $1. */
static const char *end_of_dollar_quoted(const char *at)
{
	size_t length = 1;

	while (length < MAX_TAG_LENGTH && at[length] != '$' && is_in_word(at[length]))
		length++;
	if (at[length] != '$' || isdigit((unsigned char)at[1]))
		return NULL;
	return past(at + length + 1, at, length + 1);
}

/* Whether a sign after this text belongs to a number, and is no operator. */
static bool expects_operand(const char *start, const char *end)
{
	static const char *const keywords[] = { "select", "where",  "and",  "or",      "not",
						"when",	  "then",   "else", "between", "limit",
						"offset", "values", "like", "by" };

	end -= end > start && end[-1] == ' ';

	const char *word = end;

	while (word > start && is_in_word(word[-1]))
		word--;
	if (word == end)
		return end == start || !strchr(")]?\"`", end[-1]);
	for (size_t i = 0; i < ARRAY_SIZE(keywords); i++)
		if (strlen(keywords[i]) == (size_t)(end - word) &&
		    strncasecmp(word, keywords[i], (size_t)(end - word)) == 0)
			return true;
	return false;
}

/* NULL if none starts here. */
static const char *end_of_literal(const char *at, bool may_be_signed)
{
	if (starts_number(at) || (may_be_signed && *at == '-' && starts_number(at + 1)))
		return end_of_number(at + (*at == '-'));
	if (*at == '\'')
		return end_of_quoted(at, false);
	if (strchr("eEbBxXnN", *at) && at[1] == '\'')
		return end_of_quoted(at + 1, tolower((unsigned char)*at) == 'e');
	return *at == '$' ? end_of_dollar_quoted(at) : NULL;
}

static const char *end_of_gap(const char *at)
{
	for (;;) {
		at += strspn(at, SPACES);
		if (at[0] == '-' && at[1] == '-')
			at = past(at, "\n", 1);
		else if (at[0] == '/' && at[1] == '*')
			at = past(at + 2, "*/", 2);
		else
			return at;
	}
}

void sql_remove_literals(char *text)
{
	char *out = text;

	for (const char *at = end_of_gap(text), *end; *at; at = end) {
		if ((end = end_of_gap(at)) != at) {
			*out++ = ' ';
		} else if ((end = end_of_literal(at, *at == '-' && expects_operand(text, out)))) {
			*out++ = '?';
		} else {
			if (*at == '"' || *at == '`')
				end = end_of_quoted(at, false);
			else
				end = MAX(end_of_word(at), at + 1);
			memmove(out, at, (size_t)(end - at));
			out += end - at;
		}
	}
	while (out > text && (out[-1] == ' ' || out[-1] == ';'))
		out--;
	*out = '\0';
}
