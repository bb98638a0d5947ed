/*
 * A live run: the target, the kernel side, and the threads between them and the history.
 *
 *   capture   reads the ring, aggregates, and runs the governor        pipeline.h
 *   attacher  plans probe sites, and opens and closes links            attacher.h
 *   scout     follows the mappings, loads symbols, matches patterns    scout.h
 *   lookup    downloads, source lines and other slow answers           lookup.h
 *   keeper    holds the history for the screen, if there is one        keeper.h
 *
 * They talk only by posting jobs to each other, and news to the main thread. So parking never
 * waits for symbols, capture never waits for the terminal, and a key never waits for either.
 */
#ifndef APP_SESSION_H
#define APP_SESSION_H

#include "app/options.h"
#include "app/sites.h"
#include "base/worker.h"
#include "kernel/calibrate.h"
#include "process/launch.h"
#include "process/space.h"
#include "ui/requests.h"

enum news_kind {
	NEWS_INTERVAL,
	NEWS_END, /* after the last interval */
	NEWS_WARNING,
	NEWS_PROGRESS, /* replaces the last such text; "" clears it */
	NEWS_SOURCE_LINE,
	NEWS_CHOICES,
};

/* It owns what it points to. */
struct news {
	enum news_kind kind;
	struct interval *interval;
	finished_list calls;
	char *text;
	uint32_t function;
	choice_list choices;
};

void news_destroy(struct news *news);

struct session {
	const struct options *options;
	bool on_screen;
	struct process process;
	struct launch launch;
	struct kernel kernel;
	struct space *space;
	struct site_table sites;
	struct link_closer closer;
	struct calibration calibration;
	struct mailbox news;
	struct pipeline *pipeline;
	struct attacher *attacher;
	struct scout *scout;
	struct lookup *lookup;
	struct rlimit file_limit; /* as it was at first */
	const char *program_name;
	uint64_t started_unix_ns;
	size_t first_traced; /* how many functions were traced at the start */
	bool keeps_calls;    /* each interval comes with its finished calls */
	/* If set, intervals and their end go here, to be posted from there. */
	void (*relay)(void *context, struct news news);
	void *relay_context;
};

/* An empty session, which session_open() starts from. */
void session_init(struct session *session, const struct options *options, bool on_screen);
/* Nothing touches the target until every check has passed. Call session_close() either way. */
int session_open(struct session *session, const struct options *options, bool on_screen,
		 struct error *error);
/*
 * Places the named functions' probes, and starts the clock. A launched command is still held,
 * until launch_release(), and the threads wait for session_run().
 */
int session_start(struct session *session, struct error *error);
void session_run(struct session *session);
/* Asks for the last interval. NEWS_END follows it. */
void session_finish(struct session *session);
/* Stops the threads and removes every probe. It may be called more than once. */
void session_detach(struct session *session);
void session_close(struct session *session);

/* While proftop is stopped nothing can be parked, so the probes come off for that time. */
void session_suspend(struct session *session);
void session_resume(struct session *session);

/* The caller owns the strings. */
struct run_info session_describe(const struct session *session);
void session_serve(struct session *session, const struct ui_request *request);

/* For any thread. The text is made safe. */
void session_tell(struct session *session, enum news_kind kind, const char *format, ...)
	PRINTF_LIKE(3, 4);
void session_post(struct session *session, struct news news);

#endif
