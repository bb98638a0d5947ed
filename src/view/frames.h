/*
 * The kinds of frame that a tree has only on request. Paths hold neither the kernel's functions nor
 * inlined ones: the places of samples divide a row's own time among those. An interpreter's own
 * functions are in the paths, and are folded away.
 */
#ifndef VIEW_FRAMES_H
#define VIEW_FRAMES_H

#include "view/profile.h"

/* For --frames: by the number of each bit of enum extra_frames. */
extern const char *const frame_kind_names[FRAME_KINDS];

/* Goes outwards through the native frames of one sample. */
struct frame_cursor {
	const struct catalog *catalog;
	uint32_t location; /* 0 once it has been passed */
	uint32_t callers;
};

struct frame_cursor frame_cursor_at(const struct catalog *catalog, struct code_place place);
/* For each row of the sample's path, innermost first: where in its function it was, or NULL. */
const struct code_location *frame_cursor_take(struct frame_cursor *cursor, const struct row *row);
/* The location in the function that was not inlined: the call of those that were, or this one. */
const struct code_location *frames_outermost(const struct catalog *catalog,
					     const struct code_location *location);

/* Whether it is an inlined function or the kernel's, and so in no path. */
static inline bool frames_are_added(const struct function_record *function)
{
	return function_is_in(&function->info, INLINE_LANGUAGE) ||
	       function_is_in(&function->info, KERNEL_LANGUAGE);
}

/* The word that goes after such a function's name, or NULL. */
static inline const char *frames_remark(const struct row *row)
{
	if (row->kind != KIND_FUNCTION || !row->function || !frames_are_added(row->function))
		return NULL;
	return function_is_in(&row->function->info, INLINE_LANGUAGE) ? "inlined" : "kernel";
}

/* Whether the profile folds away a function, wherever it runs another language. */
bool frames_hide(const struct profile *profile, const struct function_record *function);
/* Whether it is a split value whose time stays with its function. */
bool frames_fold_split(const struct profile *profile, const struct function_record *function);
/* Fills in the profile's `shown_nodes`, if it has any frames or values to fold away. */
void frames_fold(struct profile *profile);

/* The node whose row has a node's time. */
static inline uint32_t frames_shown_node(const struct profile *profile, uint32_t node)
{
	size_t at = vec_index_of(&profile->places.shown_nodes, node);

	return at ? profile->places.shown_nodes.items[at].shown : node;
}

/*
 * Rebuilds a tree whose rows have only their own time, with the kernel's and the inlined functions
 * that the profile wants. Returns the new index for each old one, which the caller frees.
 */
uint32_t *frames_expand(struct profile *profile);

/* Takes the calls from the rows that share them. Call once the operators have had them. */
void frames_drop_shared_calls(struct profile *profile);

/* The time of one line of source. The file is the catalog's. */
struct hot_line {
	const char *file;
	uint32_t line;
	uint64_t self_ns;
	uint64_t self_cpu_ns;
};

typedef VEC(struct hot_line) hot_line_list;

/* Lets frames_hot_lines() find each function's parts. Call once the tree is final. */
void frames_index_parts(struct profile *profile);
/*
 * Those of a function or an operator, largest first by the profile's kind of time. Returns all the
 * time of that kind that samples placed in it, with a line or without.
 */
uint64_t frames_hot_lines(const struct profile *profile, uint32_t id, hot_line_list *lines);
void frames_free(struct profile *profile);

#endif
