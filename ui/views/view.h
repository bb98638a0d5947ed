/*
 * A view fills the middle of the screen, under a tab of its own. To add one, define a view_type
 * in a new file, and list it in views.c.
 */
#ifndef UI_VIEWS_VIEW_H
#define UI_VIEWS_VIEW_H

#include "ui/state/context.h"

/* Where a key in a view leads. */
enum view_jump {
	STAY_IN_VIEW,
	JUMP_TO_TREE,
	JUMP_TO_CALLERS
};

/* What was selected in the view that the user has come from. */
struct view_arrival {
	const struct function_record *function; /* or NULL */
	bool was_chosen;			/* the user had moved a sheet's cursor to it */
};

/* `state` is the view's own: `state_size` bytes that start as zeroes. */
struct view_type {
	const char *title;
	const char *short_title; /* for a narrow screen; may be NULL */
	const char *hints;	 /* "key Label" pairs, two spaces apart */
	size_t state_size;
	bool draws_sheet;	   /* so the details pane and an export's order follow its sheet */
	bool draws_no_lines;	   /* it draws that sheet's rows in a form of its own */
	bool keeps_selection_here; /* the next view is not told of it */

	void (*init)(void *state, const struct ui_context *context);
	void (*draw)(void *state, struct canvas *canvas, struct area area);
	enum view_jump (*move)(void *state, enum motion motion, long by);
	/* `row` counts from the top of the area. */
	void (*click)(void *state, struct area area, int x, int row);

	/* The rest may be NULL. */

	/* Frees what the state points to. */
	void (*release)(void *state);
	void (*enter)(void *state, struct view_arrival arrival);
	/* For Esc: closes what the view has opened. False if there is nothing. */
	bool (*back)(void *state);
	/* The sheet that its cursor is in, which search, filter and the menus then work on. */
	struct sheet *(*sheet)(void *state);
	/* For a view without a sheet: the function at its cursor, or NULL. */
	const struct function_record *(*selected)(void *state);

	/* For a view that needs more than the profile. Only the current view is asked. */
	bool (*lacks_figures)(const void *state);
	void (*add_to_order)(const void *state, struct figures_order *order);
	/* Swaps its part of the figures for its old one. Every view is given them. */
	void (*give_figures)(void *state, struct figures *figures);
};

#endif
