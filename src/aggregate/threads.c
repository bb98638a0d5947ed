#include "aggregate/threads.h"

#include <stdio.h>
#include <string.h>

#include "aggregate/calls.h"
#include "base/clock.h"
#include "base/text.h"

/* A thread that has lived this long gets a number even when the short-lived have used theirs up. */
#define LONG_LIFE (2 * SECOND)
/* Less than this is not worth a row of [other threads] in a program that has few. */
#define LEAST_LATE_ENDING (2 * MILLISECOND)

static void free_thread(struct thread *thread)
{
	pools_free(&thread->pools);
	places_free(&thread->places);
	vec_free(&thread->base.callees);
	stays_free(&thread->stays);
	free(thread);
}

void threads_free(struct threads *threads)
{
	vec_each(thread, &threads->all)
		free_thread(*thread);
	vec_free(&threads->all);
	map_free(&threads->live);
	map_free(&threads->ended);
	processes_free(&threads->processes);
	time_sheet_free(&threads->scratch);
}

struct thread *threads_find(struct threads *threads, uint32_t tid)
{
	if (!threads->last_found || threads->last_found->ledger.state.tid != tid)
		threads->last_found = map_get_pointer(&threads->live, tid);
	return threads->last_found;
}

static void give_number(struct threads *threads, struct thread *thread)
{
	if (threads->live_numbers == threads->limits.threads)
		return;
	thread->number = ++threads->numbers;
	thread->numbered_at = thread->reported_to;
	thread->is_reported = false;
	threads->live_numbers++;
	processes_give_number(&threads->processes, thread->process);
}

struct thread *threads_add(struct threads *threads, struct process_account *process,
			   const struct thread_state *state, bool is_new)
{
	struct thread *thread = NEW(struct thread);

	thread->process = process;
	process->threads++;
	process->live_threads++;
	thread->ledger.state = *state;
	thread->clock = thread->numbered_at = thread->reported_to = state->time;
	thread->kernel_cpu_time = state->cpu_time;
	thread->current = &thread->base;
	thread->base.pool = pools_find(&thread->pools, ROOT_NODE);
	thread->base.pool->users++;
	thread->index = (uint32_t)threads->all.count;
	if (!is_new || threads->brief_numbers < threads->limits.brief_threads) {
		give_number(threads, thread);
		threads->brief_numbers += is_new;
	}
	map_put_pointer(&threads->live, state->tid, thread);
	vec_push(&threads->all, thread);
	return thread;
}

void threads_rename(struct thread *thread, const char *name)
{
	if (strncmp(thread->name, name, THREAD_NAME_SIZE - 1) == 0)
		return;
	snprintf(thread->name, THREAD_NAME_SIZE, "%.*s", THREAD_NAME_SIZE - 1, name);
	thread->is_reported = false;
}

static struct process_account *holder_of(struct threads *threads, const struct thread *thread)
{
	return processes_holder(&threads->processes, thread->process);
}

static void share_time(struct threads *threads, struct thread *thread, struct time_sheet *sheet)
{
	/* An estimate of the probes' cost that is too high must not eat into later time. */
	thread->base.debt_ns = 0;
	thread->wait.unplaced_ns = 0;
	pools_share_time(&thread->pools, sheet, &holder_of(threads, thread)->suspended_times);
	places_move(&thread->places, &sheet->places);
	threads->life_ns += thread->clock - thread->reported_to;
	thread->reported_to = thread->clock;
}

static void merge_with_others(struct threads *threads, struct thread *thread)
{
	calls_settle(&thread->base);
	pools_merge_untraced_cpu(&thread->pools, &holder_of(threads, thread)->other_calls);
	share_time(threads, thread, &holder_of(threads, thread)->other_times);
	pools_merge_calls(&thread->pools, &holder_of(threads, thread)->other_calls);
}

/* A goroutine's call keeps the pool of the thread that it began on. */
static void free_if_done(struct threads *threads, struct thread *thread)
{
	if (!thread->has_exited || pools_have_open_calls(&thread->pools))
		return;

	struct thread *moved = threads->all.items[--threads->all.count];

	threads->all.items[thread->index] = moved;
	moved->index = thread->index;
	thread->process->threads--;
	free_thread(thread);
}

void threads_end(struct threads *threads, struct thread *thread)
{
	thread->has_exited = true;
	thread->process->live_threads--;
	threads->last_found = NULL;
	map_remove(&threads->live, thread->ledger.state.tid);
	if (thread->number != OTHER_THREADS) {
		threads->live_numbers--;
		map_put_pointer(&threads->ended, thread->ledger.state.tid, thread);
		return;
	}
	/* Not left to the interval's end, by when there could be a million of them. */
	merge_with_others(threads, thread);
	free_if_done(threads, thread);
}

uint64_t threads_add_ending(struct threads *threads, const struct thread_state *state,
			    uint32_t node)
{
	struct thread *thread = map_get_pointer(&threads->ended, state->tid);
	struct process_account *process = processes_find(&threads->processes, state->pid);
	uint64_t ns = state->cpu_time;

	if (thread) {
		ns = MIN(ns, saturating_sub(state->time, thread->clock));
		pools_find(&thread->pools, node)->time.ns[TIME_CPU] += ns;
		thread->clock += ns;
		thread->process->cpu_ns += ns;
		return ns;
	}
	if (!process)
		return 0;
	process = processes_holder(&threads->processes, process);
	process->late_ending_ns += ns;
	if (process->late_ending_ns < LEAST_LATE_ENDING)
		return 0;
	ns = process->late_ending_ns;
	process->late_ending_ns = 0;
	process->cpu_ns += ns;
	threads->life_ns += ns;
	time_sheet_add(&process->other_times, node, TIME_CPU, ns);
	return ns;
}

/* A call that it left open may yet count as unwound, and that belongs in the thread's own rows. */
static bool is_finished(const struct thread *thread, uint64_t time, bool is_last_report)
{
	return thread->has_exited && (is_last_report || !pools_have_open_calls(&thread->pools) ||
				      time > thread->ledger.state.time + STRANDED_GRACE);
}

static void report_thread(struct threads *threads, struct thread *thread, bool ends,
			  struct interval *interval)
{
	if (!thread->is_reported || ends)
		vec_push(&interval->threads, { .number = thread->number,
					       .tid = (int32_t)thread->ledger.state.tid,
					       .name = text_clean(thread->name),
					       .process = thread->process->number,
					       .started_ns = thread->numbered_at,
					       .ended_ns = ends ? MAX(thread->clock, 1) : 0 });
	thread->is_reported = true;
	calls_settle(&thread->base);
	share_time(threads, thread, &threads->scratch);
	time_sheet_report(&threads->scratch, thread->number, interval);
	pools_report_calls(&thread->pools, thread->number, interval);
	/* Calls that it began can go on elsewhere, but its number is finished with. */
	if (ends)
		thread->number = OTHER_THREADS;
}

void threads_report(struct threads *threads, uint64_t time, bool is_last, struct interval *interval)
{
	/* Freeing a thread moves the last one into its place, so go from the last. */
	for (size_t i = threads->all.count; i-- > 0;) {
		struct thread *thread = threads->all.items[i];

		if (thread->number == OTHER_THREADS && !thread->has_exited &&
		    thread->clock >= thread->numbered_at + LONG_LIFE)
			give_number(threads, thread);
		if (thread->number == OTHER_THREADS)
			merge_with_others(threads, thread);
		else
			report_thread(threads, thread, is_finished(thread, time, is_last),
				      interval);
		free_if_done(threads, thread);
	}
	map_clear(&threads->ended);
	processes_report(&threads->processes, &threads->numbers, time, interval);
	interval->live_threads = (uint32_t)threads->live.count;
	interval->vitals.life_ns = threads->life_ns;
	threads->life_ns = 0;
}
