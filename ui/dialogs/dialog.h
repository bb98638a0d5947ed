/* Something that is drawn over the view and takes the keys until it closes. */
#ifndef UI_DIALOGS_DIALOG_H
#define UI_DIALOGS_DIALOG_H

#include "ui/terminal/canvas.h"
#include "ui/terminal/input.h"

enum dialog_result {
	DIALOG_STAYS,
	DIALOG_CLOSES,
	DIALOG_CLOSES_AND_PASSES_KEY, /* on to the view */
};

/* The first member of a dialog's own struct, which is freed with free() when it closes. */
struct dialog {
	void (*draw)(struct dialog *dialog, struct canvas *canvas);
	enum dialog_result (*handle)(struct dialog *dialog, struct input input);
	/* The figures that a key asked for have come. May be NULL. */
	void (*figures_came)(struct dialog *dialog);
};

#endif
