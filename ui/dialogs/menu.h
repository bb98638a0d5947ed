/* A dialog that is a list in a box. Its owner supplies the items. */
#ifndef UI_DIALOGS_MENU_H
#define UI_DIALOGS_MENU_H

#include "ui/dialogs/dialog.h"

struct menu_type {
	const char *title;
	size_t (*count)(void *owner);
	void (*draw_item)(void *owner, struct pen pen, size_t index);
	/* Returns whether the menu stays open. */
	bool (*choose)(void *owner, size_t index);

	/* A menu that the user narrows by typing has both of these, and a larger box. */
	void (*draw_query)(void *owner, struct pen pen);
	/* Returns whether the key is one that edits. */
	bool (*edit_query)(void *owner, uint32_t key);
};

struct dialog *menu_open(const struct menu_type *type, void *owner, size_t cursor);

#endif
