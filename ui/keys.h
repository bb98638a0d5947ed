/* What each key does while no dialog is open. The help is made from the same table. */
#ifndef UI_KEYS_H
#define UI_KEYS_H

#include "ui/dialogs/function_picker.h"
#include "ui/views/details.h"
#include "ui/views/views.h"

/* The parts that keys act on. They must outlive the keys. */
struct key_targets {
	const struct ui_context *context;
	struct views *views;
	struct details *details;
	struct function_picker *picker;
};

struct keys;

struct keys *keys_create(struct key_targets targets);
void keys_destroy(struct keys *keys);
/* Returns the dialog that the key opened, which the caller then owns, or NULL. */
struct dialog *keys_press(struct keys *keys, uint32_t key);
/* Appends every key that is bound. */
void keys_list(id_list *list);

#endif
