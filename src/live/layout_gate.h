/*
 * Stands between the ring and the analysis, and turns the mappings that come with samples into
 * layouts. A file that is new takes a while to read, so its process's records wait here until it
 * has names. Other processes' go straight on. For one thread.
 */
#ifndef LIVE_LAYOUT_GATE_H
#define LIVE_LAYOUT_GATE_H

#include "analysis/inputs.h"

struct gate_listener {
	void *context;
	void (*on_record)(void *context, const struct record *record, size_t size);
	void (*on_layout)(void *context, const struct process_layout *layout);
	/* The answer is to be given to layout_gate_add_file(). */
	void (*on_new_file)(void *context, const struct mapping_record *mapping);
	/* One that has probes must not wait, because its records are what parks them. */
	bool (*may_wait)(void *context, uint32_t pid);
};

struct layout_gate *layout_gate_create(const struct gate_listener *listener);
void layout_gate_destroy(struct layout_gate *gate);

void layout_gate_take(struct layout_gate *gate, const struct record *record);
void layout_gate_add_file(struct layout_gate *gate, const struct found_file *found);
bool layout_gate_awaits_files(const struct layout_gate *gate);
/*
 * For when it awaits none. It adds the modules of its unfinished layouts to a set of addresses, and
 * will ask again for the file of any module that is not in the set.
 */
void layout_gate_keep_files(struct layout_gate *gate, struct map *modules);
/* When the records that wait go on regardless, by clock_now(); 0 if there are none. */
uint64_t layout_gate_deadline(const struct layout_gate *gate);
void layout_gate_check_deadline(struct layout_gate *gate);

#endif
