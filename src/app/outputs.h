/* All that a live run feeds besides the screen: its reports, its recording and its server. */
#ifndef APP_OUTPUTS_H
#define APP_OUTPUTS_H

#include "app/options.h"
#include "live/events.h"
#include "report/destination.h"
#include "serve/server.h"
#include "store/recording.h"

/* All zeroes has none. */
struct outputs {
	struct events *events;
	VEC(struct destination *) reports;
	struct recording *recording;
	struct server *server;
	struct address address; /* the server's */
	VEC(struct sink *) sinks;
};

/*
 * Checks that each can be written, and changes no file yet. Warnings go to the events. It may fork,
 * so call it before the kernel is opened or any thread starts.
 */
int outputs_open(struct outputs *outputs, const struct options *options, struct events *events,
		 struct error *error);
int outputs_start(struct outputs *outputs, const struct run_info *run,
		  const struct report_options *report, struct error *error);
/* A session_relay. It gives each sink a copy of the interval, and posts the event. */
void outputs_relay(void *context, struct event event);
/* Whether going on would feed nothing: the run is only for a reader, and that has left. */
bool outputs_have_stopped(const struct outputs *outputs);
/* Completes them all. False if any is not whole, of which there has been a warning. */
bool outputs_commit(struct outputs *outputs, struct history *history);
void outputs_close(struct outputs *outputs);

#endif
