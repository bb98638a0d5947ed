#include "aggregate/state.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"

/* A running thread is sampled every few milliseconds, so it cannot have outlived a sign by much.
 */
#define RUNS_ON_AFTER_SIGN (500 * MICROSECOND)

struct thread *threads_find(struct aggregate *aggregate, uint32_t tid, uint64_t time)
{
	struct thread *thread = aggregate->last_thread;

	if (!thread || thread->tid != tid)
		thread = map_get_pointer(&aggregate->live_threads, tid);
	if (!thread) {
		thread = NEW(struct thread);
		thread->tid = tid;
		if (aggregate->thread_numbers < aggregate->options.limits.threads)
			thread->number = ++aggregate->thread_numbers;
		thread->clock = thread->interval_start = MAX(time, aggregate->interval_start);
		thread->current = &thread->base;
		thread->base.pool = pools_find(thread, ROOT_NODE);
		thread->base.pool->users++;
		map_put_pointer(&aggregate->live_threads, tid, thread);
		vec_push(&aggregate->threads, thread);
	}
	thread->last_sign = MAX(thread->last_sign, time);
	aggregate->last_thread = thread;
	return thread;
}

void threads_free(struct thread *thread)
{
	pools_free(thread);
	map_free(&thread->depths);
	free(thread);
}

/* The first sign that a wait is over. The call that waited is still the current one. */
static void note_wake(struct thread *thread, uint64_t latest, uint64_t likely)
{
	struct wait *wait = &thread->wait;

	if (!wait->pool || wait->over_by)
		return;
	wait->over_by = MAX(latest, 1);
	wait->likely_over = likely;
	if (thread->current == &thread->base)
		return;

	uint64_t length = saturating_sub(likely, MAX(wait->start, thread->current->start.time));

	thread->current->waited_ns += length;
	operators_add_callee(thread->current, (struct callee){ wait->callee, 0, length });
}

struct thread *threads_running(struct aggregate *aggregate, uint32_t tid, uint64_t time)
{
	struct thread *thread = threads_find(aggregate, tid, time);

	note_wake(thread, time, time);
	return thread;
}

static void charge(struct wait *wait, uint64_t until)
{
	if (until <= wait->charged_to)
		return;
	pools_add_wait(wait->pool, wait->node, until - wait->charged_to);
	wait->charged_to = until;
}

static void end_wait(struct wait *wait, uint64_t time)
{
	if (!wait->pool)
		return;
	charge(wait, wait->over_by ? MIN(time, wait->over_by) : time);
	wait->pool->users--;
	wait->pool = NULL;
}

void threads_charge_wait(struct thread *thread, uint64_t time)
{
	struct wait *wait = &thread->wait;

	if (wait->pool && wait->over_by)
		end_wait(wait, MIN(time, wait->likely_over));
	else if (wait->pool)
		charge(wait, time);
}

/* The thread's switch count shows whether any switch went by unseen. */
static void note_state(struct thread *thread, const struct thread_state *state,
		       uint32_t new_switches)
{
	if (!thread->has_state) {
		thread->interval_cpu_time = state->cpu_time;
	} else if ((int32_t)(state->switches - thread->switches) > (int32_t)new_switches) {
		thread->missed_switches = true;
		end_wait(&thread->wait, thread->wait.confirmed_to);
	}
	thread->has_state = true;
	thread->switches = state->switches;
	thread->cpu_time = MAX(thread->cpu_time, state->cpu_time);
}

uint32_t aggregate_running(struct aggregate *aggregate, const struct thread_state *state,
			   const struct stack *stack, uint64_t weight)
{
	struct thread *thread =
		threads_find(aggregate, state->tid, saturating_sub(state->time, weight));

	thread->last_sign = MAX(thread->last_sign, state->time);
	note_state(thread, state, 0);
	note_wake(thread, state->time, saturating_sub(state->time, weight / 2));

	uint32_t node = matching_locate(aggregate, thread, state->time, stack);

	/* The probes' cost is subtracted, so samples of it must not count either. */
	if (!stack->count || state->time < thread->in_probe_until)
		return ROOT_NODE;

	struct pool *pool = thread->current->pool;

	pools_add_sample(pool, node, weight);
	operators_add_callee(
		thread->current,
		(struct callee){ paths_callee(&aggregate->paths, pool->node, node), 0, weight });
	if (thread->current == &thread->base)
		thread->last_node = node;
	return node;
}

uint32_t aggregate_waiting(struct aggregate *aggregate, const struct thread_state *state,
			   const struct stack *stack, uint64_t cost)
{
	struct thread *thread = threads_find(aggregate, state->tid, state->time);
	struct wait *wait = &thread->wait;
	uint64_t woke =
		saturating_sub(state->time, saturating_sub(state->cpu_time, wait->cpu_time));

	/* A stack that a scan found comes with no new switch: that wait began unseen. */
	thread->seen_switches += state->switches != thread->switches;
	note_state(thread, state, 1);
	note_wake(thread, woke, woke);
	end_wait(wait, woke);

	uint32_t node = matching_locate(aggregate, thread, state->time, stack);

	if (node == ROOT_NODE)
		node = thread->last_node;
	*wait = (struct wait){ .pool = thread->current->pool,
			       .node = node,
			       .callee = paths_callee(&aggregate->paths,
						      thread->current->pool->node, node),
			       .start = state->time,
			       .charged_to = MAX(state->time, aggregate->interval_start),
			       .cpu_time = state->cpu_time };
	wait->pool->users++;
	map_add(&wait->pool->sampling_costs, node, cost);
	if (wait->pool == thread->base.pool)
		thread->last_node = node;
	return node;
}

void aggregate_sampling_pauses(struct aggregate *aggregate, uint64_t time)
{
	map_each(entry, &aggregate->live_threads) {
		struct wait *wait = &((struct thread *)entry->pointer)->wait;

		wait->confirmed_to = wait->over_by ? wait->likely_over : time;
	}
}

bool aggregate_thread_seen(struct aggregate *aggregate, const struct thread_state *state,
			   const char *name)
{
	struct thread *thread = threads_find(aggregate, state->tid, state->time);

	if (strncmp(thread->name, name, THREAD_NAME_SIZE - 1) != 0) {
		snprintf(thread->name, THREAD_NAME_SIZE, "%.*s", THREAD_NAME_SIZE - 1, name);
		thread->name_is_reported = false;
	}
	/* Records that are newer than the scan have been read already. */
	if (thread->has_state && (int32_t)(state->switches - thread->switches) < 0)
		return false;

	bool moved = !thread->has_state || state->switches != thread->switches;

	note_state(thread, state, 0);
	if (thread->wait.pool && !thread->wait.over_by && state->cpu_time == thread->wait.cpu_time)
		thread->wait.confirmed_to = state->time;
	return moved || (!thread->wait.pool && thread->clock < aggregate->last_scan);
}

void aggregate_end_unseen_threads(struct aggregate *aggregate, uint64_t scan_time)
{
	vec_each(entry, &aggregate->threads) {
		struct thread *thread = *entry;

		if (thread->has_exited || thread->last_sign >= scan_time)
			continue;

		/* One that was waiting left no record of waking up to exit. */
		bool waiting = thread->wait.pool && !thread->wait.over_by;
		uint64_t unseen = scan_time - thread->last_sign;
		uint64_t time = thread->last_sign +
				(waiting ? unseen / 2 : MIN(unseen, RUNS_ON_AFTER_SIGN));

		threads_charge_wait(thread, time);
		end_wait(&thread->wait, time);
		calls_thread_exits(aggregate, thread, time);
		thread->has_exited = true;
		map_remove(&aggregate->live_threads, thread->tid);
	}
	aggregate->last_thread = NULL;
	aggregate->last_scan = scan_time;
}
