#include "model/value.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <strings.h>

#define MAX_STRING_OFFSET (1 << 24)

/* Returns the end of "argN", or NULL. */
static const char *parse_argument(struct value *value, const char *text)
{
	if (strncasecmp(text, "arg", 3) != 0 || text[3] < '1' || text[3] > '6' ||
	    isdigit((unsigned char)text[4]))
		return NULL;
	value->argument = (uint32_t)(text[3] - '1');
	return text + 4;
}

static int parse_string(struct value *value, const char *text, struct error *error)
{
	const char *at = parse_argument(value, text + strlen("str("));

	value->source = VALUE_STRING;
	if (!at)
		return error_set(error, EINVAL, "'%s' needs one of arg1 to arg6 inside str()",
				 text);
	if (*at == '+') {
		char *end;
		unsigned long long offset =
			strtoull(at + 1, &end, strncasecmp(at + 1, "0x", 2) == 0 ? 16 : 10);

		if (!isdigit((unsigned char)at[1]) || offset > MAX_STRING_OFFSET)
			return error_set(error, EINVAL,
					 "'%s' needs an offset of up to %d bytes after the +", text,
					 MAX_STRING_OFFSET);
		value->offset = (uint32_t)offset;
		at = end;
	}
	if (strcmp(at, ")") != 0)
		return error_set(error, EINVAL, "'%s' should end in ), as str(arg1+16) does", text);
	return 0;
}

int value_parse(struct value *value, const char *text, struct error *error)
{
	*value = (struct value){ .source = VALUE_ONE };
	if (strcmp(text, "1") == 0)
		return 0;
	if (strncasecmp(text, "str(", 4) == 0)
		return parse_string(value, text, error);

	bool is_result = strncasecmp(text, "ret", 3) == 0;
	const char *width = is_result ? text + 3 : parse_argument(value, text);

	value->source = is_result ? VALUE_RESULT : VALUE_ARGUMENT;
	if (!width || (*width && *width != '/'))
		return error_set(error, EINVAL,
				 "'%s' is not a value; use arg1 to arg6, ret, 1 or str(argN)",
				 text);
	if (strcasecmp(width, "/i32") == 0)
		value->width = WIDTH_I32;
	else if (strcasecmp(width, "/u32") == 0)
		value->width = WIDTH_U32;
	else if (*width)
		return error_set(error, EINVAL, "'%s' is not a width; use /i32 or /u32", width);
	return 0;
}
