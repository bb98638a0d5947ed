#include "aggregate/blockers.h"

#include "base/clock.h"

/*
 * Between two holders a lock has none, and its waiters sleep on because of the last one. So a
 * sample without a holder counts for next to nothing, unless no sample has one.
 */
#define WEIGHT_WITHOUT_HOLDER 1
#define LEAST_WAIT (10 * MICROSECOND)

void blockers_free(struct blockers *blockers)
{
	map_free(&blockers->waiters);
	blocker_sums_free(&blockers->weights);
}

static bool is_held_up(const struct thread *thread)
{
	return thread && (thread->wait.cause.kind == WAIT_FOR_LOCK ||
			  thread->wait.cause.kind == WAIT_FOR_DISK);
}

void blockers_note_wait(struct blockers *blockers, const struct thread *thread)
{
	if (is_held_up(thread))
		map_put(&blockers->waiters, thread->ledger.state.tid, 1);
}

void blockers_find_holders(const struct blockers *blockers, struct threads *threads,
			   holder_finder *find, void *context)
{
	map_each(entry, &blockers->waiters) {
		struct thread *thread = threads_find(threads, (uint32_t)entry->key);

		if (thread && thread->wait.cause.is_mutex)
			thread->wait.cause.holder =
				find(context, thread->process->pid, thread->wait.cause.lock);
	}
}

static struct blocker_row sample(struct threads *threads, const struct thread *waiter, uint64_t gap)
{
	const struct wait_cause *cause = &waiter->wait.cause;
	const struct thread *holder = cause->holder ? threads_find(threads, cause->holder) : NULL;
	struct blocker_row row = { .waiter = waiter->wait.node };

	if (holder && holder->last_node != ROOT_NODE) {
		row.holder = holder->last_node;
		row.wait_ns = MAX(gap, WEIGHT_WITHOUT_HOLDER);
	} else {
		row.lock = cause->lock;
		row.is_disk = cause->kind == WAIT_FOR_DISK;
		row.wait_ns = WEIGHT_WITHOUT_HOLDER;
	}
	return row;
}

void blockers_sample(struct blockers *blockers, struct threads *threads, uint64_t time)
{
	uint64_t gap = saturating_sub(time, blockers->last_sample);
	id_list woken = { 0 };

	map_each(entry, &blockers->waiters) {
		const struct thread *thread = threads_find(threads, (uint32_t)entry->key);

		if (is_held_up(thread))
			blocker_sums_add(&blockers->weights, sample(threads, thread, gap));
		else
			vec_push(&woken, (uint32_t)entry->key);
	}
	vec_each(tid, &woken)
		map_remove(&blockers->waiters, *tid);
	vec_free(&woken);
	blockers->last_sample += gap;
}

void blockers_report(struct blockers *blockers, struct interval *interval)
{
	struct map weights = { 0 }, blocked = { 0 }; /* both by the waiter's node */

	if (!blockers->weights.rows.count)
		return;
	vec_each(row, &blockers->weights.rows)
		map_add(&weights, row->waiter, row->wait_ns);
	vec_each(row, &interval->times)
		if (map_get(&weights, row->node))
			map_add(&blocked, row->node, row->wait_ns - row->runqueue_ns);
	vec_each(row, &blockers->weights.rows) {
		row->wait_ns = proportion(map_get(&blocked, row->waiter), row->wait_ns,
					  map_get(&weights, row->waiter));
		if (row->wait_ns >= LEAST_WAIT)
			vec_push(&interval->blockers, *row);
	}
	map_free(&weights);
	map_free(&blocked);
	blocker_sums_free(&blockers->weights);
}
