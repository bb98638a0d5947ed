/*
 * Cuts a run into pieces that each read as a run of their own. An interval introduces a function,
 * a path or a thread only once, so this remembers them, and introduces again those that a piece
 * mentions. A piece's times count from its own start. Private to src/store.
 */
#ifndef STORE_CUTTER_H
#define STORE_CUTTER_H

#include "model/interval.h"

struct cutter;

struct cutter *cutter_create(void);
void cutter_destroy(struct cutter *cutter);
/* The next interval is the first of a piece. */
void cutter_cut(struct cutter *cutter);
/* Changes the run's next interval into the piece's next. It must be given every interval. */
void cutter_rewrite(struct cutter *cutter, struct interval *interval);
/* The same for functions and locations that are defined, or defined again, between intervals. */
void cutter_rewrite_definitions(struct cutter *cutter, struct interval *definitions);

#endif
