#include "base/system/console.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"

void console_say(const char *format, ...)
{
	char text[2048];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);

	char *clean = text_clean(text);

	fprintf(stderr, "proftop: %s\n", clean);
	free(clean);
}

void console_progress(const char *text)
{
	if (!isatty(STDERR_FILENO)) {
		if (*text)
			console_say("%s", text);
		return;
	}

	char *clean = text_clean(text);

	fprintf(stderr, "\r\033[K%s%s", *clean ? "proftop: " : "", clean);
	free(clean);
}
