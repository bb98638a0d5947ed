/* What views and dialogs are given to work with. Its fields never change. */
#ifndef UI_STATE_CONTEXT_H
#define UI_STATE_CONTEXT_H

#include "ui/state/requests.h"
#include "ui/state/status.h"
#include "ui/state/timeline.h"
#include "ui/widgets/sheet.h"

/* Which table the sheet of operators has. */
enum operator_scope {
	SCOPE_NAMED, /* or all, if none is named */
	SCOPE_ALL,
};

struct ui_context {
	const struct history *history;
	struct timeline *timeline;
	struct status *status;
	/* The profile's two tables. Views that use the same one share its cursor. */
	struct sheet *tree;
	struct sheet *operators;
	enum operator_scope *scope;
	enum time_unit unit;
	bool is_replay;
	ui_server *serve;
	void *server_context;
};

static inline const struct profile *context_profile(const struct ui_context *context)
{
	return timeline_profile(context->timeline);
}

/* Gives the sheet of operators its table from the current profile. */
void context_show_operators(const struct ui_context *context);
/* In the unit that the user chose. */
struct short_text context_duration(const struct ui_context *context, uint64_t ns);
void context_ask(const struct ui_context *context, enum ui_request_kind kind, uint32_t function);
/* Shows a message until the next key. */
void context_say(const struct ui_context *context, const char *text);
/* Says that an interval is not kept, and how it could be. */
void context_say_not_kept(const struct ui_context *context, const char *problem);

#endif
