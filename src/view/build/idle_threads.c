#include "view/build/idle_threads.h"

struct thread_use {
	uint64_t cpu_ns;
	uint64_t wall_ns;
	uint64_t held_up_ns; /* waiting for a lock, a disk or a CPU */
	bool has_named_calls;
	bool is_in_tally;
};

static bool has_named_calls(const struct catalog *catalog, const struct tally *tally,
			    const struct tally_entry *entry)
{
	return entry->calls && entry->calls->counts.calls &&
	       catalog_tracing(catalog, catalog_node(catalog, entry->node).function,
			       tally->start_ns, tally->start_ns + tally->length_ns)
		       .named;
}

/* Idle is relative to the busiest thread, so that a quiet server's main thread still shows. */
static bool is_idle(const struct thread_info *thread, const struct thread_use *use,
		    uint64_t busiest_ns)
{
	bool holds_suspended_calls = !thread->tid && !thread_is_shared(thread->number);

	return use->wall_ns && !holds_suspended_calls && !use->has_named_calls &&
	       use->cpu_ns * 20 < busiest_ns && (use->cpu_ns + use->held_up_ns) * 50 < use->wall_ns;
}

struct map idle_threads_judge(const struct catalog *catalog, const struct tally *tally)
{
	const struct thread_info *threads = catalog->threads.items;
	struct thread_use *uses = memory_zeroed(catalog->threads.count, sizeof(*uses));
	struct map held_up_nodes = { 0 }, verdicts = { 0 };
	uint64_t busiest_ns = 0;

	vec_each(row, &tally->blockers.rows)
		map_put(&held_up_nodes, row->waiter, 1);
	vec_each(entry, &tally->entries) {
		struct thread_use *use = &uses[catalog_thread(catalog, entry->thread) - threads];

		use->is_in_tally = true;
		use->cpu_ns += entry->cpu_ns;
		use->wall_ns += entry->cpu_ns + entry->wait_ns;
		use->held_up_ns +=
			map_get(&held_up_nodes, entry->node) ? entry->wait_ns : entry->runqueue_ns;
		use->has_named_calls =
			use->has_named_calls || has_named_calls(catalog, tally, entry);
		busiest_ns = MAX(busiest_ns, use->cpu_ns);
	}
	for (size_t i = 0; i < catalog->threads.count; i++)
		if (uses[i].is_in_tally)
			map_put(&verdicts, threads[i].number,
				is_idle(&threads[i], &uses[i], busiest_ns) ? THREAD_IS_IDLE
									   : THREAD_IS_BUSY);
	map_free(&held_up_nodes);
	free(uses);
	return verdicts;
}
