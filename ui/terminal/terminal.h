/* The real terminal. The only user of ncurses. */
#ifndef UI_TERMINAL_TERMINAL_H
#define UI_TERMINAL_TERMINAL_H

#include "base/error.h"
#include "ui/terminal/canvas.h"
#include "ui/terminal/input.h"

struct terminal;

/* Whether TERM names a terminal that can show a screen. It changes nothing. */
int terminal_check(struct error *error);
/* Until terminal_close(), a fatal signal restores the terminal too. */
struct terminal *terminal_open(void);
void terminal_close(struct terminal *terminal);

/* Gives the terminal back for a while. terminal_resize() takes it again. */
void terminal_suspend(struct terminal *terminal);
void terminal_resize(struct terminal *terminal);

/* Makes the canvas blank and of the terminal's size. */
void terminal_fit(const struct terminal *terminal, struct canvas *canvas);
void terminal_show(struct terminal *terminal, const struct canvas *canvas);
/* False if nothing is waiting. */
bool terminal_read(struct terminal *terminal, struct input *input);

#endif
