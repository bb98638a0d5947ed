/* A line of text that the user types. */
#ifndef UI_WIDGETS_TEXT_FIELD_H
#define UI_WIDGETS_TEXT_FIELD_H

#include "ui/terminal/canvas.h"

/* All zeroes is empty. */
struct text_field {
	char text[512];
};

/* Returns whether the key is one that edits. */
bool text_field_edit(struct text_field *field, uint32_t key);
/* As "Label: text", with a cursor. */
void text_field_draw(const struct text_field *field, struct pen *pen, const char *label);

#endif
