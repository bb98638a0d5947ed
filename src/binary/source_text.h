/* The text of a line of source, for the screen. */
#ifndef BINARY_SOURCE_TEXT_H
#define BINARY_SOURCE_TEXT_H

#include <stdint.h>
#include <sys/types.h>

/*
 * Safe text without its indentation, which the caller frees; "" if it is not there. The file is
 * looked for in the root of `pid`, unless that is 0, and then in ours.
 */
char *source_text_read(pid_t pid, const char *path, uint32_t line);

#endif
