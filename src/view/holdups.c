#include "view/holdups.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "base/clock.h"
#include "view/outline.h"

const char *stall_main_state(const struct stall *stall)
{
	if (stall->runqueue_ns > MAX(stall->cpu_ns, stall_blocked_ns(stall)))
		return "in the run queue";
	return stall->cpu_ns >= stall_blocked_ns(stall) ? "on a CPU" : "blocked";
}

static uint32_t row_of_node(const struct profile *profile, struct table *tree, uint32_t node)
{
	const struct catalog *catalog = &profile->history->catalog;
	id_list path = { 0 };
	uint32_t index = 0;

	outline_nodes(profile, node, &path);
	while (path.count) {
		node = path.items[--path.count];
		index = table_find_or_add(
			tree, node, index,
			catalog_function(catalog, catalog_node(catalog, node).function));
	}
	vec_free(&path);
	return index;
}

void stall_tree(const struct profile *profile, const struct stall_record *record,
		struct table *tree)
{
	*tree = (struct table){ 0 };
	vec_push(&tree->rows, { .kind = KIND_OTHER });
	vec_each(time, &record->times) {
		uint32_t index = row_of_node(profile, tree, time->node);
		struct row *rows = tree->rows.items;

		rows[index].self_ns += time->cpu_ns + time->wait_ns;
		rows[index].self_cpu_ns += time->cpu_ns;
		for (bool is_done = false; !is_done; index = rows[index].parent) {
			rows[index].cpu_ns += time->cpu_ns;
			rows[index].wait_ns += time->wait_ns;
			rows[index].runqueue_ns += time->runqueue_ns;
			rows[rows[index].parent].has_callees = true;
			is_done = !index;
		}
	}
	table_link(tree);
	tree->trends = memory_zeroed(tree->rows.count, sizeof(*tree->trends));
}

bool slow_call_is_stall(const struct profile *profile, const struct slow_call *call)
{
	uint64_t length = call->duration_ns + call->subtracted_ns;

	vec_each(record, &profile->holdups.stalls.longest) {
		const struct stall *stall = &record->stall;
		uint64_t end = MIN(stall->start_ns + stall->duration_ns, call->start_ns + length);

		if (saturating_sub(end, MAX(stall->start_ns, call->start_ns)) * 2 > length &&
		    catalog_thread(&profile->history->catalog, stall->thread)->tid == call->tid)
			return true;
	}
	return false;
}

struct short_text run_time_of_day(const struct run_info *run, uint64_t ns)
{
	uint64_t unix_ns = run->started_unix_ns + ns;
	time_t seconds = (time_t)(unix_ns / SECOND);
	struct short_text out;
	struct tm parts = { 0 };

	localtime_r(&seconds, &parts);
	snprintf(out.text, sizeof(out.text), "%02d:%02d:%02d.%02u", parts.tm_hour % 100,
		 parts.tm_min % 100, parts.tm_sec % 100,
		 (unsigned)(unix_ns % SECOND / (10 * MILLISECOND)));
	return out;
}

struct short_text unknown_holder_text(const struct blocker_row *row)
{
	struct short_text out = { "unknown" };

	if (row->lock)
		snprintf(out.text, sizeof(out.text), "unknown (lock 0x%" PRIx64 ")", row->lock);
	return out;
}
