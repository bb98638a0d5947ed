/* Joins the user interface to the terminal, and serves the requests that need only the history. */
#ifndef APP_SCREEN_H
#define APP_SCREEN_H

#include "app/output.h"
#include "report/report.h"
#include "ui/ui.h"

struct screen;

int screen_check_terminal(struct error *error);
/* Other requests go to `serve`. */
struct screen *screen_open(struct history *history, const struct report_options *options,
			   bool is_replay, ui_server *serve, void *context);
/* Gives the terminal back. NULL is fine. */
void screen_close(struct screen *screen);

struct ui *screen_ui(struct screen *screen);
void screen_draw(struct screen *screen);
/* A terminal that has hung up counts as a request to quit. */
void screen_read_keys(struct screen *screen, bool hung_up);
void screen_resize(struct screen *screen);
/* Gives the terminal back until the next screen_resize(). */
void screen_suspend(struct screen *screen);

#endif
