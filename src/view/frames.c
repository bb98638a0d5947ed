/* Following a sample's frames, and folding an interpreter's away. */
#include "view/frames.h"

#include "runtimes/runtime.h"

const char *const frame_kind_names[FRAME_KINDS] = { "kernel", "inline", "interpreter" };

struct frame_cursor frame_cursor_at(const struct catalog *catalog, struct code_place place)
{
	return (struct frame_cursor){ catalog, place.location, place.callers };
}

const struct code_location *frames_outermost(const struct catalog *catalog,
					     const struct code_location *location)
{
	for (int depth = 0; location->inlined_at && depth < MAX_INLINE_DEPTH; depth++)
		location = catalog_location(catalog, location->inlined_at);
	return location;
}

/*
 * A path can have rows with no frame on the stack: a script's functions, or one that has made a
 * tail call. The frames that a path lacks are an interpreter's.
 */
const struct code_location *frame_cursor_take(struct frame_cursor *cursor, const struct row *row)
{
	if (row->kind != KIND_FUNCTION || row->function->info.language)
		return NULL;
	while (cursor->location || cursor->callers) {
		if (!cursor->location) {
			const struct call_chain chain =
				catalog_chain(cursor->catalog, cursor->callers);

			cursor->location = chain.location;
			cursor->callers = chain.parent;
		}

		const struct code_location *location =
			catalog_location(cursor->catalog, cursor->location);
		uint32_t function = frames_outermost(cursor->catalog, location)->function;

		if (function != row->function->info.id &&
		    !catalog_function(cursor->catalog, function)->info.is_interpreter)
			break;
		cursor->location = 0;
		if (function == row->function->info.id)
			return location;
	}
	return NULL;
}

bool frames_hide(const struct profile *profile, const struct function_record *function)
{
	return function->info.is_interpreter && !(profile->frames & FRAMES_INTERPRETER) &&
	       !profile_tracing(profile, function->info.id).was_named;
}

bool frames_fold_split(const struct profile *profile, const struct function_record *function)
{
	return function->info.kind == KIND_SPLIT &&
	       map_get(&profile->places.untimed_splits, function->info.source);
}

enum node_mark {
	SCRIPT_ABOVE = 1 << 0, /* SCRIPT_ABOVE and SCRIPT_BELOW count the node itself */
	SCRIPT_BELOW = 1 << 1,
};

/* By the nodes' places in the catalog. */
static uint8_t *mark_scripts(const struct catalog *catalog)
{
	const struct numbered_node *nodes = catalog->nodes.items;
	uint8_t *marks = memory_zeroed(catalog->nodes.count, sizeof(*marks));

	for (size_t i = 1; i < catalog->nodes.count; i++)
		marks[i] =
			runtime_of_script(&catalog_function(catalog, nodes[i].info.function)->info)
				? SCRIPT_ABOVE | SCRIPT_BELOW
				: marks[catalog_node_index(catalog, nodes[i].info.parent)] &
					  SCRIPT_ABOVE;
	for (size_t i = catalog->nodes.count; i-- > 1;)
		marks[catalog_node_index(catalog, nodes[i].info.parent)] |= marks[i] & SCRIPT_BELOW;
	return marks;
}

/*
 * Paths that look alike once folded share the first one's row. An interpreter whose scripts could
 * not be read stays as it is, since nothing would be left of it.
 */
void frames_fold(struct profile *profile)
{
	const struct catalog *catalog = &profile->history->catalog;
	struct map first_nodes = { 0 }; /* by shown parent and function */

	if ((!catalog->has_interpreter || (profile->frames & FRAMES_INTERPRETER)) &&
	    !profile->places.untimed_splits.count)
		return;

	uint8_t *marks = mark_scripts(catalog);

	vec_push(&profile->places.shown_nodes, { ROOT_NODE, ROOT_NODE });
	for (size_t i = 1; i < catalog->nodes.count; i++) {
		const struct node_info *info = &catalog->nodes.items[i].info;
		uint32_t node = catalog->nodes.items[i].number;
		uint32_t parent = frames_shown_node(profile, info->parent);
		uint64_t key = map_pair(parent, info->function);
		const struct function_record *function = catalog_function(catalog, info->function);
		bool is_hidden =
			parent != ROOT_NODE && ((marks[i] && frames_hide(profile, function)) ||
						frames_fold_split(profile, function));

		/* A script's recursion goes through the interpreter, and is direct once folded. */
		if (is_hidden || catalog_node(catalog, parent).function == info->function) {
			vec_push(&profile->places.shown_nodes, { node, parent });
			continue;
		}
		if (!map_get(&first_nodes, key))
			map_put(&first_nodes, key, node);
		vec_push(&profile->places.shown_nodes,
			 { node, (uint32_t)map_get(&first_nodes, key) });
	}
	map_free(&first_nodes);
	free(marks);
}

void frames_free(struct profile *profile)
{
	map_each(entry, &profile->places.parts_by_operator)
		vec_free((id_list *)entry->pointer);
	map_free_values(&profile->places.parts_by_operator);
	vec_free(&profile->places.parts);
	vec_free(&profile->places.shown_nodes);
	map_free(&profile->places.untimed_splits);
}
