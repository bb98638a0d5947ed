#define NCURSES_WIDECHAR 1

#include "ui/terminal/terminal.h"

#include <curses.h>
#include <errno.h>
#include <langinfo.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <term.h>
#include <termios.h>
#include <unistd.h>

#define ESCAPE_DELAY_MS 25

struct terminal {
	SCREEN *screen;
	bool is_utf8;
	attr_t attributes[STYLES];
	short pairs[STYLES];
};

static const int fatal_signals[] = { SIGSEGV, SIGBUS,  SIGABRT, SIGFPE,	 SIGILL, SIGQUIT,
				     SIGTRAP, SIGUSR1, SIGUSR2, SIGALRM, SIGSYS, SIGXCPU };

/* A signal handler has no other way to these. They are set before it is installed. */
static struct termios saved_modes;
static char restore_sequence[256];

static void on_fatal_signal(int number)
{
	ssize_t written = write(STDOUT_FILENO, restore_sequence, strlen(restore_sequence));

	(void)written;
	tcsetattr(STDOUT_FILENO, TCSANOW, &saved_modes);
	raise(number);
}

static const char *capability(const char *name)
{
	const char *value = tigetstr(name);

	return value && (intptr_t)value != -1 ? value : "";
}

static void catch_fatal_signals(bool catches)
{
	const struct sigaction action = { .sa_handler = catches ? on_fatal_signal : SIG_DFL,
					  .sa_flags = SA_RESETHAND };

	for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++)
		sigaction(fatal_signals[i], &action, NULL);
}

int terminal_check(struct error *error)
{
	const char *name = getenv("TERM");
	int found;

	if (setupterm(NULL, STDOUT_FILENO, &found) != OK)
		return error_set(error, ENOTTY,
				 "unknown terminal '%s'; set TERM=xterm, or use -b for a report",
				 name ? name : "");

	bool can_move = *capability("cup");

	del_curterm(cur_term);
	if (!can_move)
		return error_set(error, ENOTTY,
				 "terminal '%s' cannot show a screen; use -b for a report", name);
	return 0;
}

/* The background is left alone, and the colours are those that read on both light and dark. */
static void choose_styles(struct terminal *terminal)
{
	static const struct {
		attr_t mono;
		attr_t coloured;
		short foreground;
		short background;
		short finer_background; /* on a terminal with 256 colours; 0 if it is the same */
	} looks[STYLES] = {
		[PLAIN] = { A_NORMAL, A_NORMAL, -1, -1, 0 },
		[FAINT] = { A_DIM, A_DIM, -1, -1, 0 },
		[STRONG] = { A_BOLD, A_BOLD, -1, -1, 0 },
		[ACCENT] = { A_NORMAL, A_NORMAL, COLOR_GREEN, -1, 0 },
		[WARNING] = { A_BOLD, A_NORMAL, COLOR_RED, -1, 0 },
		[HEADING] = { A_UNDERLINE, A_NORMAL, COLOR_BLACK, COLOR_GREEN, 0 },
		[SORTED_HEADING] = { A_UNDERLINE | A_BOLD, A_NORMAL, COLOR_BLACK, COLOR_CYAN, 0 },
		[SELECTED] = { A_REVERSE, A_NORMAL, COLOR_BLACK, COLOR_CYAN, 0 },
		[BOX_ON_CPU] = { A_UNDERLINE, A_NORMAL, COLOR_BLACK, COLOR_YELLOW, 214 },
		[BOX_ON_CPU + 1] = { A_UNDERLINE, A_NORMAL, COLOR_BLACK, COLOR_YELLOW, 209 },
		[BOX_WAITING] = { A_UNDERLINE | A_DIM, A_NORMAL, COLOR_BLACK, COLOR_CYAN, 110 },
		[BOX_WAITING + 1] = { A_UNDERLINE | A_DIM, A_NORMAL, COLOR_BLACK, COLOR_CYAN, 153 },
		[BOX_MATCHING] = { A_UNDERLINE | A_BOLD, A_NORMAL, COLOR_BLACK, COLOR_GREEN, 120 },
		[BOX_SELECTED] = { A_REVERSE, A_BOLD, COLOR_WHITE, COLOR_MAGENTA, 90 },
		[SERIES] = { A_NORMAL, A_NORMAL, COLOR_GREEN, -1, 0 },
		[SERIES + 1] = { A_NORMAL, A_NORMAL, COLOR_MAGENTA, -1, 0 },
		[SERIES + 2] = { A_NORMAL, A_NORMAL, COLOR_CYAN, -1, 0 },
		[SERIES + 3] = { A_NORMAL, A_NORMAL, COLOR_RED, -1, 0 },
		[SERIES + 4] = { A_NORMAL, A_NORMAL, -1, -1, 0 },
	};
	const char *no_colour = getenv("NO_COLOR");
	bool colours = !(no_colour && *no_colour) && has_colors() && start_color() == OK &&
		       use_default_colors() == OK;

	for (int i = 0; i < STYLES; i++) {
		terminal->attributes[i] = colours ? looks[i].coloured : looks[i].mono;
		if (colours && (looks[i].foreground >= 0 || looks[i].background >= 0)) {
			terminal->pairs[i] = (short)i;
			init_pair((short)i, looks[i].foreground,
				  COLORS >= 256 && looks[i].finer_background
					  ? looks[i].finer_background
					  : looks[i].background);
		}
	}
}

struct terminal *terminal_open(void)
{
	struct terminal *terminal = NEW(struct terminal);

	tcgetattr(STDOUT_FILENO, &saved_modes);
	terminal->screen = newterm(NULL, stdout, stdin);
	if (!terminal->screen)
		memory_exhausted();
	terminal->is_utf8 = strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
	snprintf(restore_sequence, sizeof(restore_sequence), "%s%s%s%s%s",
		 *capability("kmous") ? "\033[?1006;1000l" : "", capability("sgr0"),
		 capability("cnorm"), capability("rmkx"), capability("rmcup"));
	catch_fatal_signals(true);
	/* The main loop handles Ctrl-Z, because the probes must come off first. */
	signal(SIGTSTP, SIG_DFL);
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, TRUE);
	nodelay(stdscr, TRUE);
	typeahead(-1);
	set_escdelay(ESCAPE_DELAY_MS);
	mousemask(BUTTON1_PRESSED | BUTTON4_PRESSED | BUTTON5_PRESSED, NULL);
	mouseinterval(0);
	choose_styles(terminal);
	return terminal;
}

void terminal_close(struct terminal *terminal)
{
	endwin();
	catch_fatal_signals(false);
	delscreen(terminal->screen);
	free(terminal);
}

void terminal_suspend(struct terminal *terminal)
{
	(void)terminal;
	endwin();
}

void terminal_resize(struct terminal *terminal)
{
	struct winsize size;

	(void)terminal;
	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
		resize_term(size.ws_row, size.ws_col);
	clearok(curscr, TRUE);
}

void terminal_fit(const struct terminal *terminal, struct canvas *canvas)
{
	canvas->is_utf8 = terminal->is_utf8;
	canvas_resize(canvas, COLS, LINES);
}

void terminal_show(struct terminal *terminal, const struct canvas *canvas)
{
	const struct glyph_cell *cell = canvas->cells;

	erase();
	for (int y = 0; y < canvas->height; y++) {
		for (int x = 0; x < canvas->width; x++, cell++) {
			const wchar_t text[] = { (wchar_t)cell->character, 0 };
			cchar_t shown;

			if (cell->character &&
			    setcchar(&shown, text, terminal->attributes[cell->style],
				     terminal->pairs[cell->style], NULL) == OK)
				mvadd_wch(y, x, &shown);
		}
	}
	refresh();
}

static struct input read_mouse(void)
{
	MEVENT event;

	if (getmouse(&event) != OK)
		return (struct input){ 0 };
	if (event.bstate & (BUTTON4_PRESSED | BUTTON5_PRESSED))
		return (struct input){ .key = event.bstate & BUTTON4_PRESSED ? INPUT_WHEEL_UP
									     : INPUT_WHEEL_DOWN };
	return (struct input){ event.bstate & BUTTON1_PRESSED ? INPUT_CLICK : 0, event.x, event.y };
}

bool terminal_read(struct terminal *terminal, struct input *input)
{
	static const struct {
		wint_t code;
		uint32_t key;
	} keys[] = {
		{ KEY_UP, INPUT_UP },
		{ KEY_DOWN, INPUT_DOWN },
		{ KEY_LEFT, INPUT_LEFT },
		{ KEY_RIGHT, INPUT_RIGHT },
		{ KEY_PPAGE, INPUT_PAGE_UP },
		{ KEY_NPAGE, INPUT_PAGE_DOWN },
		{ KEY_HOME, INPUT_HOME },
		{ KEY_END, INPUT_END },
		{ KEY_ENTER, INPUT_ENTER },
		{ KEY_BTAB, INPUT_BACK_TAB },
		{ KEY_BACKSPACE, INPUT_BACKSPACE },
		{ KEY_F(1), INPUT_F1 },
		{ KEY_F(10), INPUT_F10 },
	};
	wint_t code;
	int kind = get_wch(&code);

	*input = (struct input){ 0 };
	if (kind == OK && code == INPUT_CONTROL('L'))
		terminal_resize(terminal);
	else if (kind == OK)
		input->key = code == 0x7f || code == '\b' ? INPUT_BACKSPACE : code;
	else if (kind == KEY_CODE_YES && code == KEY_MOUSE)
		*input = read_mouse();
	for (size_t i = 0; kind == KEY_CODE_YES && i < ARRAY_SIZE(keys); i++)
		if (keys[i].code == code)
			input->key = keys[i].key;
	return kind != ERR;
}
