#include "view/build/owners.h"

#include <string.h>

#include "base/text.h"
#include "view/compare/baseline.h"

#define PROGRAM_NUMBERS (1U << 30)

/* A program is numbered by its name, so that it has the same rows in every window. */
static struct owner owner_of_program(const struct profile *profile, const char *name)
{
	uint32_t tree = FIRST_OWN_TREE + text_hash(name, strlen(name), 0) % PROGRAM_NUMBERS;

	for (;; tree++) {
		const struct row *top = table_find(&profile->tree, map_pair(tree, ROOT_NODE));

		if (!top)
			top = table_find(&profile->tree, map_pair(tree | IDLE_PART, ROOT_NODE));
		if (!top || strcmp(top->label, name) == 0)
			return (struct owner){ .tree = tree, .kind = KIND_PROGRAM, .name = name };
	}
}

static struct owner owner_of_process(const struct profile *profile, uint32_t number)
{
	struct process_info process = history_process(profile->history, number);

	if (profile->grouping == BY_PROGRAM)
		return owner_of_program(profile, process.program);
	return (struct owner){
		FIRST_OWN_TREE + number, KIND_PROCESS, process.command, process.pid, 0, false
	};
}

struct owner owner_of_thread(const struct profile *profile, uint32_t thread)
{
	if (profile->grouping == ALL_MERGED)
		return (struct owner){ .tree = MERGED_TREE };

	const struct thread_info *info = catalog_thread(&profile->history->catalog, thread);

	if (profile->grouping != BY_THREAD)
		return owner_of_process(profile, process_of_thread(info));
	return (struct owner){ FIRST_OWN_TREE + info->number,
			       KIND_THREAD,
			       *info->name ? info->name : "thread",
			       history_process(profile->history, process_of_thread(info)).pid,
			       info->tid,
			       false };
}

struct owner owner_of_earlier_row(const struct profile *profile, const struct row *row)
{
	const struct baseline *baseline = profile->history->baseline;
	const struct row *top =
		table_find(&profile->baseline->tree, map_pair(row->key >> 32, ROOT_NODE));

	if (profile->grouping == BY_PROGRAM)
		return owner_of_program(profile, top->label);
	if (profile->grouping == BY_PROCESS)
		return owner_of_process(profile,
					(uint32_t)map_get(&baseline->processes, row_owner(row)));
	return owner_of_thread(profile, (uint32_t)map_get(&baseline->threads, row_owner(row)));
}
