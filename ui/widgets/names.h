/* Long names, made to fit. The caller frees every string. */
#ifndef UI_WIDGETS_NAMES_H
#define UI_WIDGETS_NAMES_H

#include "ui/terminal/canvas.h"

/*
 * Gives up what says least, until it fits: the scopes within template arguments, nested arguments,
 * the outer scopes, and then all arguments; or an import path. A split's value stays whole, so what
 * is left may still be wider than `width`.
 */
char *names_shorten(const struct canvas *canvas, const char *name, int width);

/* The names that are on the screen together. All zeroes is empty. */
struct name_set {
	VEC(struct known_name) names;
};

/* The name must outlive the set. */
void name_set_add(struct name_set *set, const struct canvas *canvas, const char *name);
void name_set_free(struct name_set *set);
/*
 * If other names of the set would read as this one does in `width` columns: the words in which it
 * differs from them, with commas between. Otherwise NULL.
 */
char *name_set_tell_apart(const struct name_set *set, const struct canvas *canvas, const char *name,
			  int width);

#endif
