/* The one place that writes to standard error. Text is made safe on the way. */
#ifndef BASE_SYSTEM_CONSOLE_H
#define BASE_SYSTEM_CONSOLE_H

#include "base/memory.h"

/* One line that starts "proftop: ". */
void console_say(const char *format, ...) PRINTF_LIKE(1, 2);
/* A line that the next one replaces, on a terminal. "" clears it. */
void console_progress(const char *text);

#endif
