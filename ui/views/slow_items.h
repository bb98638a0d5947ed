/* The lines of the Slow calls view: stalls, waits for locks and traced calls, under headings. */
#ifndef UI_VIEWS_SLOW_ITEMS_H
#define UI_VIEWS_SLOW_ITEMS_H

#include "ui/state/context.h"

enum slow_kind {
	SLOW_STALL,
	SLOW_LOCK_WAIT,
	SLOW_CALL,
};

/* It points into the profile. */
struct slow_item {
	enum slow_kind kind;
	bool is_heading;
	uint64_t key; /* finds it again in a new profile */
	uint32_t node;
	union {
		const struct stall_record *stall;
		const struct blocker_row *wait;
		const struct slow_call *call;
	};
};

typedef VEC(struct slow_item) slow_item_list;

/* The caller frees the list. A heading is always followed by an item. */
slow_item_list slow_items_of(const struct profile *profile);

void slow_items_draw_summary(const struct ui_context *context, struct pen pen);
void slow_item_draw(const struct ui_context *context, struct pen pen, const struct slow_item *item);
void slow_item_draw_details(const struct ui_context *context, struct canvas *canvas,
			    struct area area, const struct slow_item *item);
/* When and where it was, and how long. The caller frees it. */
char *stall_describe(const struct ui_context *context, const struct stall *stall);

#endif
