/* The dialogs that are one line of typing, at the bottom: search, filter and export. */
#ifndef UI_DIALOGS_PROMPTS_H
#define UI_DIALOGS_PROMPTS_H

#include "ui/dialogs/dialog.h"
#include "ui/state/context.h"
#include "ui/widgets/text_field.h"

/* Searches as the user types. If the user accepts the text, it is copied to `accepted`. */
struct dialog *prompt_for_search(const struct ui_context *context, struct browser *browser,
				 struct text_field *accepted);
struct dialog *prompt_for_filter(struct browser *browser);
struct dialog *prompt_for_export(const struct ui_context *context);

#endif
