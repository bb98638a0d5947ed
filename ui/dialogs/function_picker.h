/* The menu in which the user picks a function to trace, by typing a part of its name. */
#ifndef UI_DIALOGS_FUNCTION_PICKER_H
#define UI_DIALOGS_FUNCTION_PICKER_H

#include "ui/dialogs/dialog.h"
#include "ui/state/context.h"

struct function_picker;

struct function_picker *function_picker_create(const struct ui_context *context);
void function_picker_destroy(struct function_picker *picker);

/* Asks for the choices too. Those given last serve until the answer comes. */
struct dialog *function_picker_open(struct function_picker *picker);
/* Takes the list's contents. */
void function_picker_give_choices(struct function_picker *picker, choice_list *choices);

/* Call with each new profile. Once the picked function has a row, the tree's cursor goes there. */
void function_picker_go_to_pick(struct function_picker *picker);
/* The user has moved on, so the cursor should stay where it is. */
void function_picker_forget_pick(struct function_picker *picker);

#endif
