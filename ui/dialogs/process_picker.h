/*
 * The screen on which the user picks what to profile: a tree of processes, the busiest first. Like
 * the rest of the interface it has no clock and no terminal, and it reads no process itself.
 */
#ifndef UI_DIALOGS_PROCESS_PICKER_H
#define UI_DIALOGS_PROCESS_PICKER_H

#include "model/choice.h"
#include "ui/terminal/canvas.h"
#include "ui/terminal/input.h"

enum picker_result {
	PICKER_STAYS,
	PICKER_HAS_CHOICE,
	PICKER_IS_CANCELLED
};

struct process_picker;

/* `follows_children` only changes its words. */
struct process_picker *process_picker_create(bool follows_children);
void process_picker_destroy(struct process_picker *picker);

/* Takes the list's contents. CPU use is the change from the list before, over the time between. */
void process_picker_give(struct process_picker *picker, process_choice_list *census,
			 uint64_t now_ns);
enum picker_result process_picker_handle(struct process_picker *picker, struct input input);
void process_picker_draw(struct process_picker *picker, struct canvas *canvas);

/* The marked processes, or else the selected one. Any of them may have exited since. */
const process_identity_list *process_picker_choice(const struct process_picker *picker);
/* Says that a chosen process has exited, and takes it out of the choice. */
void process_picker_refuse(struct process_picker *picker, struct process_identity process);

#endif
