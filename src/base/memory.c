#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void memory_exhausted(void)
{
	fputs("proftop: out of memory; trace fewer functions, or lower --history\n", stderr);
	abort();
}

static void *checked(void *memory)
{
	if (!memory)
		memory_exhausted();
	return memory;
}

void *memory_zeroed(size_t count, size_t size)
{
	return checked(calloc(count ? count : 1, size ? size : 1));
}

void *memory_resize(void *old, size_t count, size_t size)
{
	return checked(reallocarray(old, count ? count : 1, size ? size : 1));
}

void *memory_copy(const void *source, size_t size)
{
	void *copy = memory_resize(NULL, size, 1);

	return size ? memcpy(copy, source, size) : copy;
}

char *string_copy(const char *source)
{
	return checked(strdup(source));
}

char *string_copy_if_any(const char *source)
{
	return source ? string_copy(source) : NULL;
}

char *string_format(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	va_end(arguments);
	return checked(text);
}

void *vec_grow(void *items, size_t *capacity, size_t needed, size_t size)
{
	*capacity = MAX(needed, *capacity + *capacity / 2 + 4);
	return memory_resize(items, *capacity, size);
}

string_list string_list_copy(const string_list *list)
{
	string_list copy = { 0 };

	vec_each(string, list)
		vec_push(&copy, string_copy(*string));
	return copy;
}

void string_list_free(string_list *list)
{
	vec_each(string, list)
		free(*string);
	vec_free(list);
}
