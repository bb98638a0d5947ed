/*
 * The thread that keeps the history while the screen is up. It adds the intervals, works out the
 * figures and writes the exports, so that no key waits for any of those. Other threads may read
 * the history's run, and its catalog and columns while they hold its lock.
 */
#ifndef APP_KEEPER_H
#define APP_KEEPER_H

#include "report/report.h"
#include "ui/figures.h"

enum answer_kind {
	ANSWER_CHANGED, /* the history has */
	ANSWER_FIGURES,
	ANSWER_EXPORTED,
	ANSWER_FAILED, /* an export has */
};

/* It owns what it points to. */
struct answer {
	enum answer_kind kind;
	struct figures figures;
	char *text;
};

typedef void history_change(void *context, void *item);

struct keeper;

struct keeper *keeper_start(struct history *history);
/* Finishes all that was posted, apart from orders. The answers can still be taken. */
void keeper_stop(struct keeper *keeper);
/* Every answer must have been taken. */
void keeper_destroy(struct keeper *keeper);

void keeper_post_change(struct keeper *keeper, history_change *change, void *context, void *item);
void keeper_post_reset(struct keeper *keeper);
void keeper_post_order(struct keeper *keeper, const struct figures_order *order);
void keeper_post_export(struct keeper *keeper, const char *path,
			const struct report_options *options);
/* Takes the figures. Even freeing them takes too long for a key. */
void keeper_post_discard(struct keeper *keeper, const struct figures *figures);

/* Of struct answer, each of which the taker frees. */
struct mailbox *keeper_answers(struct keeper *keeper);

#endif
