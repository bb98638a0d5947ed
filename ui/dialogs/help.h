/* The dialog that lists the keys. */
#ifndef UI_DIALOGS_HELP_H
#define UI_DIALOGS_HELP_H

#include "ui/dialogs/dialog.h"

struct help_line {
	const char *keys;
	const char *meaning;
};

/* Copies the array, but not its strings. */
struct dialog *help_open(const struct help_line *lines, size_t count);

#endif
