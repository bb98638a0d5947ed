/* The processes whose mappings and titles discovery reads from /proc. For one thread. */
#ifndef LIVE_WATCH_LIST_H
#define LIVE_WATCH_LIST_H

#include "analysis/inputs.h"

struct watched {
	struct process_id id;
	struct process process;
	struct space *space;
	char *title; /* NULL until it has been read */
	uint64_t visits;
	uint64_t rested_at; /* until then its mappings are read only if they seem to have changed */
};

/* All zeroes but for the first three is empty. What it points to must outlive it. */
struct watch_list {
	const struct kernel *kernel;
	const string_list *debug_dirs;
	struct module_store *modules;
	VEC(struct watched *) all;
	size_t next_turn;
};

void watch_list_free(struct watch_list *list);

/* Adds it if need be. NULL if it has gone. */
struct watched *watch_list_get(struct watch_list *list, struct process_id id);
void watch_list_remove(struct watch_list *list, struct process_id id);
/* Each in turn. The list must not be empty. */
struct watched *watch_list_next(struct watch_list *list);
/* One that has the module, or NULL. */
const struct watched *watch_list_find_user(const struct watch_list *list,
					   const struct module *module);

/* Reads the file that a sample's mapping names, although its process may have gone. */
struct found_file watch_list_find_file(struct watch_list *list,
				       const struct mapping_record *mapping, string_list *warnings);

#endif
