/* The screens of a made-up inference engine, on a canvas with no terminal. */
#ifndef UNIT_SCENE_H
#define UNIT_SCENE_H

#include "support.h"

#include "ui/ui.h"

struct scene {
	struct stage stage;
	struct actor worker;
	struct ui *ui;
	struct canvas canvas;
	VEC(struct ui_request) requests;
	id_list on_screen; /* the functions of REQUEST_ON_SCREEN, which is not among those */
	char *text;
	bool is_slow; /* the test fills the orders itself */
};

/* For a test that adds its own intervals to the stage's history. */
void scene_open_empty(struct scene *scene, int width, int height);
/* With 14 seconds played, and drawn. */
void scene_open(struct scene *scene, int width, int height);
void scene_close(struct scene *scene);
/* An interval of ten requests, each of which reads for this long. */
void scene_play_second(struct scene *scene, uint64_t read_ms);
void scene_fill(struct scene *scene, const struct figures_order *order);
/* Into `text`. */
void scene_draw(struct scene *scene);
/* Draws after each key. */
void scene_press(struct scene *scene, const char *keys);
void scene_press_key(struct scene *scene, uint32_t key);

/* The caller frees it. */
char *text_of_canvas(const struct canvas *canvas);
/* With tests/screens/WIDTHxHEIGHT/NAME.txt. If UPDATE_SCREENS is set, it writes that first. */
void compare_with_saved(const struct canvas *canvas, const char *name);

#endif
