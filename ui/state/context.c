#include "ui/state/context.h"

void context_show_operators(const struct ui_context *context)
{
	struct profile *profile = timeline_profile(context->timeline);
	bool shows_named = *context->scope == SCOPE_NAMED && profile_has_named(profile);

	browser_show(sheet_browser(context->operators), profile,
		     shows_named ? &profile->named : &profile->operators);
}

struct short_text context_duration(const struct ui_context *context, uint64_t ns)
{
	return units_duration_in(
		ns, (struct time_format){ context->unit, context->history->run.cpu_hz });
}

void context_ask(const struct ui_context *context, enum ui_request_kind kind, uint32_t function)
{
	/* Naming a first function must not empty a table that the user is looking at. */
	if (kind == REQUEST_TRACE && !profile_has_named(context_profile(context)))
		*context->scope = SCOPE_ALL;
	context->serve(context->server_context,
		       &(struct ui_request){ .kind = kind, .function = function });
}

void context_say(const struct ui_context *context, const char *text)
{
	status_set(context->status, STATUS_MESSAGE, text);
}

void context_say_not_kept(const struct ui_context *context, const char *problem)
{
	char *text = string_format("%s; %s.", problem, history_remedy(context->history));

	context_say(context, text);
	free(text);
}
