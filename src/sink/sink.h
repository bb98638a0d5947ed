/*
 * A sink is a thread that takes a copy of every interval, to record, stream or serve it. Its queue
 * is bounded and offering never waits, so a slow sink delays neither capture nor the screen. One
 * that falls too far behind, or fails, gets no more intervals, and the user is warned.
 */
#ifndef SINK_SINK_H
#define SINK_SINK_H

#include "base/error.h"
#include "base/worker.h"
#include "model/interval.h"

#define SINK_QUEUE_BYTES (256 << 20)

/* Where a line for the user goes, from any thread. */
struct warner {
	void (*warn)(void *context, const char *text);
	void *context;
};

struct sink_options {
	const char *thread_name;
	/* `subject` and `remedy` are for the warning that it has fallen behind. */
	const char *subject;
	const char *remedy;
	void *owner;
	/* Takes the interval. A failure ends the sink. */
	int (*take)(void *owner, struct interval *interval, const finished_list *calls,
		    struct error *error);
	bool wants_calls;
	/* If set, it runs on the sink's thread whenever `wake_fd` is readable. False ends that. */
	bool (*attend)(void *owner, bool has_failed);
	int wake_fd;
	struct warner warner;
};

struct sink;

struct sink *sink_start(const struct sink_options *options);
/* For one thread only. */
void sink_offer(struct sink *sink, const struct interval *interval, const finished_list *calls);
bool sink_has_failed(const struct sink *sink);
/* Waits for the queue to be emptied, and frees the sink. False if it has failed; NULL has not. */
bool sink_finish(struct sink *sink);

#endif
