#include "live/events.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

void event_destroy(struct event *event)
{
	interval_destroy(event->interval);
	vec_free(&event->calls);
	choice_list_free(&event->choices);
	free(event->text);
	free(event);
}

void events_post(struct events *events, struct event event)
{
	mailbox_post(&events->mailbox, memory_copy(&event, sizeof(event)));
}

void events_tell(struct events *events, enum event_kind kind, const char *format, ...)
{
	char text[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	if (kind == EVENT_PROGRESS && events->show_progress)
		events->show_progress(text);
	else
		events_post(events, (struct event){ .kind = kind, .text = text_clean(text) });
}
