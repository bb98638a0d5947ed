/* What the engine's threads tell the main thread. */
#ifndef LIVE_EVENTS_H
#define LIVE_EVENTS_H

#include "base/mailbox.h"
#include "model/choice.h"
#include "model/interval.h"

enum event_kind {
	EVENT_INTERVAL,
	EVENT_END, /* after the last interval */
	EVENT_WARNING,
	EVENT_PROGRESS, /* replaces the last such text; "" clears it */
	EVENT_CHOICES,
};

/* It owns what it points to. */
struct event {
	enum event_kind kind;
	struct interval *interval;
	finished_list calls;
	char *text;
	choice_list choices;
	bool targets_have_gone; /* that is why the run has ended */
};

void event_destroy(struct event *event);

struct events {
	struct mailbox mailbox; /* of struct event */
	/* If set, progress goes here at once, for when the main thread is busy with the setup. */
	void (*show_progress)(const char *text);
};

/* Both are for any thread. The text is made safe. */
void events_post(struct events *events, struct event event);
void events_tell(struct events *events, enum event_kind kind, const char *format, ...)
	PRINTF_LIKE(3, 4);

#endif
