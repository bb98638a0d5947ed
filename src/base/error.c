#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

void error_format(struct error *error, const char *format, ...)
{
	int saved = errno;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(error->message, sizeof(error->message), format, arguments);
	va_end(arguments);
	errno = saved;
}
