/* Keys and clicks, apart from any terminal library. */
#ifndef UI_TERMINAL_INPUT_H
#define UI_TERMINAL_INPUT_H

#include <stdbool.h>
#include <stdint.h>

/* A key is a Unicode character or one of these. */
enum {
	INPUT_TAB = '\t',
	INPUT_ENTER = '\n',
	INPUT_ESCAPE = 0x1b,
	INPUT_UP = 0x110000,
	INPUT_DOWN,
	INPUT_LEFT,
	INPUT_RIGHT,
	INPUT_PAGE_UP,
	INPUT_PAGE_DOWN,
	INPUT_HOME,
	INPUT_END,
	INPUT_BACKSPACE,
	INPUT_BACK_TAB,
	INPUT_F1,
	INPUT_F10,
	INPUT_WHEEL_UP,
	INPUT_WHEEL_DOWN,
	INPUT_CLICK,
};

#define INPUT_CONTROL(letter) ((letter)&0x1f)

struct input {
	uint32_t key;
	int x; /* of a click */
	int y;
};

static inline bool input_is_character(uint32_t key)
{
	return key < INPUT_UP;
}

static inline bool input_is_printable(uint32_t key)
{
	return key >= ' ' && input_is_character(key);
}

/* What the keys for moving ask of a view. */
enum motion {
	MOVE_BY, /* a number of lines */
	MOVE_INTO,
	MOVE_OUT,
	MOVE_TOGGLE,
	MOVE_SORT /* by a number of columns */
};

/* More lines than any list has. */
#define ALL_THE_WAY 100000000L

#endif
