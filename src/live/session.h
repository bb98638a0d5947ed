/*
 * A live run: the targets, the kernel side, and the threads between them and the main thread.
 *
 *   capture    reads the ring, aggregates, and runs the governor        capture.h
 *   attacher   plans probe sites, and opens and closes links            probes/attacher.h
 *   discovery  follows the mappings, loads symbols, matches patterns    discovery.h
 *   lookup     downloads, advice on names, other slow answers           lookup.h
 *
 * Each owns its state, and knows of the others only through the jobs that the session lets it
 * post. So parking never waits for symbols, and capture never waits for the terminal.
 *
 * These functions are for the main thread, in the order in which they come here.
 */
#ifndef LIVE_SESSION_H
#define LIVE_SESSION_H

#include <stdio.h>

#include "analysis/inputs.h"
#include "live/events.h"
#include "live/settings.h"
#include "process/launch.h"

struct session;

/* `events` must outlive it. */
struct session *session_create(const struct engine_settings *settings, struct events *events);
/* Finds the processes or the cgroup that the settings name, and does nothing to them. */
int session_find(struct session *session, struct error *error);
/* Loads the BPF programs, which shows whether anything can be traced here. */
int session_open_kernel(struct session *session, struct error *error);
/* In place of session_find(), and after opening the kernel. The caller calls launch_finish(). */
int session_launch(struct session *session, struct launch *launch,
		   const struct launch_options *options, struct error *error);
/* In place of a run: prints the functions that the selection matches. */
int session_list(struct session *session, FILE *out, struct error *error);

/* What is known of a run at its start. The strings last as long as the session. */
struct session_facts {
	pid_t pid; /* these three are the first process's; 0 and the cgroup's name if there is none
		    */
	char command[PROCESS_NAME_SIZE];
	const char *program;
	uint64_t started_unix_ns;
	uint64_t cpu_hz;     /* nominal */
	bool lacks_runqueue; /* the kernel does not count time in the run queue */
	size_t traced_functions;
	id_list pids; /* of all the processes; the caller frees it */
};

/*
 * Places the named functions' probes, and starts the clock and the threads that keep the budget.
 * A launched command is still held.
 */
int session_start(struct session *session, struct session_facts *facts, struct error *error);

/* Takes the intervals and their end, on the capture thread. It is to post them to the events. */
typedef void session_relay(void *context, struct event event);

/* Starts the other threads, and lets the intervals through, from the first on. */
void session_run(struct session *session, session_relay *relay, void *context);
/* For any thread, until the session is destroyed. */
const struct module_store *session_modules(const struct session *session);
void session_serve(struct session *session, struct request request);
/* While proftop is stopped nothing can be parked, so the probes come off for that time. */
void session_suspend(struct session *session);
void session_resume(struct session *session);
/* Asks for the last interval. EVENT_END follows it. */
void session_finish(struct session *session);
/* Stops the threads and removes every probe. Only lookups are served after that. */
void session_detach(struct session *session);
void session_destroy(struct session *session);

#endif
