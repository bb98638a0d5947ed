#include "live/unused_files.h"

#include "base/clock.h"

/* A program that is run again and again has to be opened once more after each look. */
#define LOOK_GAP (50 * MILLISECOND)

void unused_files_look(struct unused_files *files, const struct process_set *processes)
{
	struct map used = { 0 };
	module_list unused = { 0 };

	if (!files->may_have_any || layout_gate_awaits_files(files->gate) ||
	    clock_now() < files->next_look)
		return;
	files->next_look = clock_now() + LOOK_GAP;
	process_set_put_modules(processes, &used);
	/* Discovery takes its jobs in order, so the gate's next question opens the file again. */
	layout_gate_keep_files(files->gate, &used);
	module_store_list_unused(files->modules, &used, &unused);
	if (unused.count)
		discovery_post_unused(files->discovery, &unused);
	files->may_have_any = unused.count;
	map_free(&used);
	vec_free(&unused);
}
