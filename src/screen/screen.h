/* Joins the user interface to the terminal, and serves the requests that need only the history. */
#ifndef SCREEN_SCREEN_H
#define SCREEN_SCREEN_H

#include <poll.h>

#include "screen/history_thread.h"
#include "ui/ui.h"

#define SCREEN_MAX_OTHERS 2

struct screen;

int screen_check_terminal(struct error *error);
/* Other requests go to `serve`. Until it closes, change the history only through the screen. */
struct screen *screen_open(struct history *history, const struct report_options *options,
			   bool is_replay, ui_server *serve, void *context);
/* Gives the terminal back. NULL is fine. */
void screen_close(struct screen *screen);

/* For telling it something. It will be drawn again. */
struct ui *screen_ui(struct screen *screen);
/* The change is made on another thread, and is done by the time that the screen has closed. */
void screen_change_history(struct screen *screen, history_change *change, void *context,
			   void *item);
/*
 * Draws, then polls the keys beside the other descriptors, and acts on any keys. A terminal that
 * has hung up counts as a request to quit.
 */
void screen_wait(struct screen *screen, struct pollfd *others, size_t count);
void screen_resize(struct screen *screen);
/* Gives the terminal back until the next screen_resize(). */
void screen_suspend(struct screen *screen);

#endif
