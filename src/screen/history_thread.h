/*
 * The thread that keeps the history while the screen is up. It adds the intervals, works out the
 * figures and writes the exports, so that no key waits for any of those. Other threads may read
 * the history's run, and its catalog and columns while they hold its lock.
 */
#ifndef SCREEN_HISTORY_THREAD_H
#define SCREEN_HISTORY_THREAD_H

#include "report/report.h"
#include "ui/state/figures.h"

enum answer_kind {
	ANSWER_CHANGED, /* the history has */
	ANSWER_FIGURES,
	ANSWER_SOURCES,
	ANSWER_SOURCE_TEXT,
	ANSWER_EXPORTED,
	ANSWER_FAILED, /* an export has */
};

/* It owns what it points to. */
struct answer {
	enum answer_kind kind;
	struct figures figures;
	char *text;
	char *path; /* `path` and `line` are of a source text */
	uint32_t line;
};

typedef void history_change(void *context, void *item);

struct history_thread;

struct history_thread *history_thread_start(struct history *history);
/* Finishes all that was posted, apart from orders. The answers can still be taken. */
void history_thread_stop(struct history_thread *thread);
/* Every answer must have been taken. */
void history_thread_destroy(struct history_thread *thread);

void history_thread_post_change(struct history_thread *thread, history_change *change,
				void *context, void *item);
void history_thread_post_reset(struct history_thread *thread);
void history_thread_post_order(struct history_thread *thread, const struct figures_order *order);
void history_thread_post_export(struct history_thread *thread, const char *path,
				const struct report_options *options);
/* Finds lines and inlined functions for a moment, so that other jobs get their turn. */
void history_thread_post_sources(struct history_thread *thread, struct source_finder finder);
/* `pid` is of the process in whose root the file is looked for first, or 0. */
void history_thread_post_source_text(struct history_thread *thread, pid_t pid, const char *path,
				     uint32_t line);
/* Takes the figures. Even freeing them takes too long for a key. */
void history_thread_post_discard(struct history_thread *thread, const struct figures *figures);

/* Of struct answer, each of which the taker frees. */
struct mailbox *history_thread_answers(struct history_thread *thread);

#endif
