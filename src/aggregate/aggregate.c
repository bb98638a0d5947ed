#include "aggregate/aggregate.h"

#include "aggregate/blockers.h"
#include "aggregate/burst_calls.h"
#include "aggregate/loose_calls.h"
#include "aggregate/retirement.h"
#include "aggregate/stalls/stalls.h"
#include "aggregate/threads.h"
#include "aggregate/waits.h"
#include "base/clock.h"

#define PROBE_CHANGE_TIME (8 * MILLISECOND)

struct aggregate {
	uint32_t most_open_calls;
	struct paths paths;
	struct calls calls;
	struct threads threads;
	struct blockers blockers;
	struct stalls stalls;
	bool needs_room;
	bool is_ending;
	uint64_t interval_start;
	uint64_t latest;    /* the time of the latest event */
	uint64_t last_scan; /* when the last complete scan began */
	uint64_t last_full_scan;
	uint64_t cpu_ns; /* by the kernel's count, since the start */
	uint64_t reported_cpu_ns;
};

struct aggregate *aggregate_create(const struct aggregate_options *options)
{
	struct aggregate *aggregate = NEW(struct aggregate);

	aggregate->most_open_calls = options->limits.open_calls;
	aggregate->calls = (struct calls){ .slow_ns = options->slow_ns, .sink = options->sink };
	aggregate->threads.limits = options->limits;
	aggregate->stalls.rules =
		(struct stall_rules){ .paths = &aggregate->paths, .slow_ns = options->slow_ns };
	paths_init(&aggregate->paths, &options->limits);
	aggregate->paths.hidden = options->hidden;
	return aggregate;
}

void aggregate_destroy(struct aggregate *aggregate)
{
	if (!aggregate)
		return;
	calls_free(&aggregate->calls);
	threads_free(&aggregate->threads);
	blockers_free(&aggregate->blockers);
	stalls_free(&aggregate->stalls);
	paths_free(&aggregate->paths);
	free(aggregate);
}

struct node_info aggregate_node(const struct aggregate *aggregate, uint32_t node)
{
	return paths_at(&aggregate->paths, node)->info;
}

void aggregate_ask_for_room(struct aggregate *aggregate)
{
	aggregate->needs_room = true;
}

void aggregate_put_functions(const struct aggregate *aggregate, struct map *functions)
{
	vec_each(path, &aggregate->paths.nodes)
		map_put(functions, path->info.function, 1);
}

bool aggregate_is_short_of_paths(const struct aggregate *aggregate)
{
	return !admission_is_open(&aggregate->paths.admission);
}

uint64_t aggregate_cpu_time(const struct aggregate *aggregate)
{
	return aggregate->cpu_ns;
}

void aggregate_list_threads(const struct aggregate *aggregate, id_list *tids)
{
	map_each(entry, &aggregate->threads.live)
		vec_push(tids, (uint32_t)entry->key);
}

/* NULL unless it is alive. */
static struct process_account *find_process(const struct aggregate *aggregate, uint32_t pid)
{
	struct process_account *process = processes_find(&aggregate->threads.processes, pid);

	return process && !process->ended_at ? process : NULL;
}

bool aggregate_process_has_threads(const struct aggregate *aggregate, uint32_t pid)
{
	return find_process(aggregate, pid) && find_process(aggregate, pid)->live_threads;
}

uint64_t aggregate_process_cpu_time(const struct aggregate *aggregate, uint32_t pid)
{
	return find_process(aggregate, pid) ? find_process(aggregate, pid)->cpu_ns : 0;
}

bool aggregate_is_open(const struct aggregate *aggregate, uint32_t pid, const struct frame *frame)
{
	const struct process_account *process = find_process(aggregate, pid);

	return process && matching_is_open(process, frame);
}

bool aggregate_find_call(const struct aggregate *aggregate, uint32_t pid, struct frame *frame,
			 bool *is_thrown_at)
{
	const struct process_account *process = find_process(aggregate, pid);
	const struct call *call = process ? matching_find_call(process, frame) : NULL;

	if (!call)
		return false;
	frame->return_address = call->frame.return_address;
	*is_thrown_at = call->thrown_at;
	return true;
}

bool aggregate_is_full(const struct aggregate *aggregate)
{
	return aggregate->calls.open.count >= aggregate->most_open_calls;
}

static struct thread *add_thread(struct aggregate *aggregate, const struct thread_state *state,
				 bool is_new)
{
	struct process_account *process = find_process(aggregate, state->pid);
	struct thread_state first = *state;

	if (!process)
		process = processes_add(&aggregate->threads.processes, state->pid);
	first.time =
		MAX(saturating_sub(state->time, state->blocked_for), aggregate->interval_start);
	return threads_add(&aggregate->threads, process, &first, is_new);
}

/* Every event starts here, so that the thread's ledger is up to date. */
static struct moment observe(struct aggregate *aggregate, const struct thread_state *state)
{
	struct thread *thread = threads_find(&aggregate->threads, state->tid);

	if (!thread)
		thread = add_thread(aggregate, state, false);
	/* A scan that says nothing of a blocked thread has found it in the same wait. */
	if (thread->ledger.state.activity == ACTIVITY_BLOCKED)
		waits_extend(thread, &aggregate->paths, MIN(aggregate->last_scan, state->time));
	if (thread->stays.sight == SIGHT_IN_WAIT)
		stalls_pass_time(&aggregate->stalls, thread);
	waits_advance(thread, &aggregate->paths, state);
	stalls_pass_time(&aggregate->stalls, thread);

	uint64_t cpu_ns = saturating_sub(state->cpu_time, thread->kernel_cpu_time);

	aggregate->cpu_ns += cpu_ns;
	thread->process->cpu_ns += cpu_ns;
	thread->kernel_cpu_time += cpu_ns;
	thread->last_sign = MAX(thread->last_sign, state->time);
	aggregate->latest = MAX(aggregate->latest, state->time);
	return (struct moment){ &aggregate->calls, &aggregate->paths, thread, state->time };
}

uint32_t aggregate_enter(struct aggregate *aggregate, const struct probe_hit *hit,
			 const struct call_entry *entry)
{
	const struct moment at = observe(aggregate, &hit->at);
	uint32_t node = matching_enter(&at, hit, entry);

	if (!entry->is_loose)
		stalls_note_entry(&aggregate->stalls, at.thread);
	return node;
}

void aggregate_note_tail_calls(struct aggregate *aggregate, uint32_t node, uint32_t callee)
{
	struct paths *paths = &aggregate->paths;

	paths_child(paths, paths_child(paths, node, TAIL_CALLS), callee);
}

uint32_t aggregate_locate(struct aggregate *aggregate, const struct probe_hit *hit,
			  const struct stack *stack)
{
	const struct moment at = observe(aggregate, &hit->at);
	uint32_t node = matching_locate(&at, stack);

	matching_stray_hit(at.thread, hit);
	return node;
}

void aggregate_add_burst_call(struct aggregate *aggregate, uint32_t tid,
			      const struct burst_call *call)
{
	struct thread *thread = threads_find(&aggregate->threads, tid);

	if (thread)
		burst_calls_add(&(struct moment){ &aggregate->calls, &aggregate->paths, thread,
						  call->end_ns },
				call);
}

void aggregate_add_evidence(struct aggregate *aggregate, uint32_t tid, const evidence_list *rows)
{
	struct thread *thread = threads_find(&aggregate->threads, tid);

	if (thread)
		vec_each(row, rows)
			vec_push(&thread->pools.burst_evidence, *row);
}

uint32_t aggregate_exit(struct aggregate *aggregate, const struct probe_hit *hit,
			const struct frame *frame, const uint64_t *result)
{
	const struct moment at = observe(aggregate, &hit->at);
	uint32_t function = matching_exit(&at, hit, frame, result ? END_RETURNED : END_CUT, result);

	stalls_note_exit(&aggregate->stalls, at.thread, function);
	return function;
}

uint32_t aggregate_exit_script(struct aggregate *aggregate, const struct probe_hit *hit,
			       uint64_t frame, bool has_raised)
{
	const struct moment at = observe(aggregate, &hit->at);
	struct call *loose = loose_calls_find(at.thread->process, frame);
	enum ending ending = has_raised ? END_UNWOUND : END_RETURNED;
	uint32_t function = loose ? loose->frame.function : NO_FUNCTION;

	if (loose) {
		loose_calls_end(&at, loose, hit, ending);
		matching_stray_hit(at.thread, hit);
		return function;
	}
	function = matching_exit(&at, hit, &(struct frame){ .address = frame }, ending, NULL);
	stalls_note_exit(&aggregate->stalls, at.thread, function);
	return function;
}

void aggregate_drop_call(struct aggregate *aggregate, uint32_t pid, uint64_t frame, uint64_t time)
{
	const struct process_account *process = find_process(aggregate, pid);

	if (loose_calls_find(process, frame))
		calls_end(&aggregate->calls, loose_calls_find(process, frame), END_UNWOUND, time);
	else if (process)
		calls_unwind(&aggregate->calls, map_get_pointer(&process->calls_by_frame, frame),
			     time);
}

void aggregate_sample_loose(struct aggregate *aggregate, uint32_t pid, uint64_t frame,
			    struct callee callee, bool is_wait)
{
	struct call *call = loose_calls_find(find_process(aggregate, pid), frame);

	if (!call)
		return;
	operators_add_callee(call, callee);
	call->waited_ns += is_wait ? callee.total_ns : 0;
}

void aggregate_suspend_loose(struct aggregate *aggregate, uint32_t pid, uint64_t frame,
			     const struct stack *inside, uint64_t ns)
{
	struct call *call = loose_calls_find(find_process(aggregate, pid), frame);

	if (call)
		loose_calls_suspend(call, &aggregate->paths, inside, ns);
}

uint64_t aggregate_last_latency(const struct aggregate *aggregate)
{
	return aggregate->calls.last_latency_ns;
}

uint64_t aggregate_last_length(const struct aggregate *aggregate)
{
	return aggregate->calls.last_length_ns;
}

void aggregate_throw(struct aggregate *aggregate, const struct thread_state *state,
		     const struct stack *stack)
{
	const struct moment at = observe(aggregate, state);

	matching_throw(&at, stack);
}

void aggregate_stray_hit(struct aggregate *aggregate, const struct probe_hit *hit)
{
	matching_stray_hit(observe(aggregate, &hit->at).thread, hit);
}

void aggregate_abandon(struct aggregate *aggregate, const id_list *functions, uint64_t time,
		       id_list *abandoned)
{
	aggregate->latest = MAX(aggregate->latest, time);
	calls_give_up(&aggregate->calls, functions, END_ABANDONED, time, abandoned);
}

void aggregate_cut(struct aggregate *aggregate, const id_list *functions, uint64_t time)
{
	aggregate->latest = MAX(aggregate->latest, time);
	calls_give_up(&aggregate->calls, functions, END_CUT, time, NULL);
}

void aggregate_exits_changed(struct aggregate *aggregate, const id_list *functions)
{
	calls_exits_changed(&aggregate->calls, functions);
}

uint32_t aggregate_running(struct aggregate *aggregate, const struct thread_state *state,
			   const struct stack *stack, uint64_t weight)
{
	const struct moment at = observe(aggregate, state);
	uint32_t node = matching_locate(&at, stack);
	struct call *call = at.thread->current;

	/* The probes' cost is subtracted, so samples of it must not count either. */
	if (!stack->count || state->time < at.thread->in_probe_until)
		return ROOT_NODE;
	stalls_note_running(&aggregate->stalls, at.thread, node, stack->end);
	pool_evidence(call->pool, node)->cpu_weight += weight;
	at.thread->pools.sample_ns = weight;
	places_find(&at.thread->places, node, stack->place)->cpu += weight;
	operators_add_callee(
		call, (struct callee){ paths_callee(at.paths, call->pool->node, node), 0, weight });
	return node;
}

uint32_t aggregate_blocked(struct aggregate *aggregate, const struct thread_state *state,
			   const struct stack *stack, uint64_t weight)
{
	const struct moment at = observe(aggregate, state);
	uint32_t node = matching_locate(&at, stack);

	/* It woke before its stack was copied. The brief waits that were seen stand for it. */
	if (!stack->count && state->blocked_for < BRIEF_WAIT)
		weight = 0;
	waits_place(at.thread, at.paths, node, stack->place, weight);
	return node;
}

void aggregate_explain_wait(struct aggregate *aggregate, uint32_t tid, struct wait_cause cause)
{
	struct thread *thread = threads_find(&aggregate->threads, tid);

	thread->wait.cause = cause;
	blockers_note_wait(&aggregate->blockers, thread);
	stalls_note_wait(&aggregate->stalls, thread);
}

void aggregate_note_slowing(struct aggregate *aggregate, uint32_t tid, uint64_t ns)
{
	threads_find(&aggregate->threads, tid)->current->pool->slowed_ns += ns;
}

void aggregate_note_poll(struct aggregate *aggregate, uint32_t tid)
{
	stalls_note_poll(&aggregate->stalls, threads_find(&aggregate->threads, tid));
}

void aggregate_note_io(struct aggregate *aggregate, uint32_t tid)
{
	stalls_note_io(threads_find(&aggregate->threads, tid));
}

void aggregate_expect_probe_change(struct aggregate *aggregate, uint64_t time)
{
	aggregate->stalls.disturbed_until =
		MAX(aggregate->stalls.disturbed_until, time + PROBE_CHANGE_TIME);
}

void aggregate_find_holders(struct aggregate *aggregate, holder_finder *find, void *context)
{
	blockers_find_holders(&aggregate->blockers, &aggregate->threads, find, context);
}

void aggregate_thread_seen(struct aggregate *aggregate, const struct thread_state *state,
			   const char *name)
{
	struct thread *thread = observe(aggregate, state).thread;

	threads_rename(thread, name);
	if (!thread->process->program)
		processes_rename(thread->process, thread->name, thread->name);
}

static void end_thread(struct aggregate *aggregate, struct thread *thread, uint64_t time)
{
	waits_extend(thread, &aggregate->paths, time);
	stalls_pass_time(&aggregate->stalls, thread);
	stalls_finish(&aggregate->stalls, thread);
	calls_thread_exits(&aggregate->calls, thread, thread->ledger.state.time);
	threads_end(&aggregate->threads, thread);
}

void aggregate_thread_starts(struct aggregate *aggregate, const struct thread_state *state,
			     const char *name)
{
	struct thread *known = threads_find(&aggregate->threads, state->tid);

	/* A scan can find a thread just before its start is announced. */
	if (known && !known->kernel_cpu_time)
		return;
	if (known)
		end_thread(aggregate, known, known->last_sign);
	add_thread(aggregate, state, true);
	aggregate_thread_seen(aggregate, state, name);
}

void aggregate_thread_exits(struct aggregate *aggregate, const struct thread_state *state,
			    const char *name)
{
	struct thread *thread = threads_find(&aggregate->threads, state->tid);

	if (!thread)
		return;
	aggregate_thread_seen(aggregate, state, name);
	thread->process->last_exit = state->time;
	end_thread(aggregate, thread, state->time);
}

void aggregate_thread_freed(struct aggregate *aggregate, const struct thread_state *state)
{
	aggregate->latest = MAX(aggregate->latest, state->time);
	aggregate->cpu_ns += threads_add_ending(&aggregate->threads, state,
						paths_child(&aggregate->paths, ROOT_NODE, EXITING));
}

/*
 * Ends the threads that have given no sign since a time, of one process or, for NULL, of all.
 * Their exits must have gone unseen.
 */
static void end_silent_threads(struct aggregate *aggregate, const struct process_account *process,
			       uint64_t since)
{
	for (size_t i = aggregate->threads.all.count; i-- > 0;) {
		struct thread *thread = aggregate->threads.all.items[i];

		if (!thread->has_exited && thread->last_sign < since &&
		    (!process || thread->process == process))
			end_thread(aggregate, thread,
				   thread->ledger.state.activity == ACTIVITY_BLOCKED
					   ? aggregate->last_scan
					   : thread->last_sign);
	}
}

void aggregate_scan_ends(struct aggregate *aggregate, uint64_t began, bool is_full)
{
	/* One scan can miss a thread: as it exits, or if the one before it in the list just has. */
	if (is_full) {
		end_silent_threads(aggregate, NULL, aggregate->last_full_scan);
		aggregate->last_full_scan = began;
	}
	blockers_sample(&aggregate->blockers, &aggregate->threads, began);
	aggregate->last_scan = began;
	aggregate->latest = MAX(aggregate->latest, began);
}

void aggregate_exec(struct aggregate *aggregate, const struct thread_state *state, const char *name)
{
	aggregate_thread_seen(aggregate, state, name);

	struct thread *thread = threads_find(&aggregate->threads, state->tid);

	processes_rename(thread->process, thread->name, thread->name);
	calls_end_all(&aggregate->calls, thread->process, END_UNWOUND, state->time);
	/* A thread that is not the main one takes that one's ID, and its own ends with no exit. */
	if (thread->process->live_threads > 1)
		end_silent_threads(aggregate, thread->process, state->time);
}

void aggregate_process_starts(struct aggregate *aggregate, uint32_t pid, uint32_t parent,
			      const char *name)
{
	const struct process_account *forker = find_process(aggregate, parent);
	struct process_account *process = find_process(aggregate, pid);

	if (!process)
		process = processes_add(&aggregate->threads.processes, pid);
	process->parent = parent;
	if (name)
		processes_rename(process, name, name);
	else if (forker)
		processes_rename(process, forker->command, forker->program);
}

void aggregate_set_title(struct aggregate *aggregate, uint32_t pid, const char *title)
{
	if (find_process(aggregate, pid))
		processes_rename(find_process(aggregate, pid), title, NULL);
}

/* Brings a thread up to a time by which there is no more news of it. */
static void extend_unseen(struct aggregate *aggregate, struct thread *thread, uint64_t time)
{
	ledger_check_silence(&thread->ledger, time, thread->pools.sample_ns);
	waits_extend(thread, &aggregate->paths, time);
}

/*
 * The kernel counts a thread out of its process before the exit hook runs. Of threads that exit
 * together, the first to get there can dismiss the process, and the others' exits go unseen.
 */
static void extend_to_last_exit(struct aggregate *aggregate, const struct process_account *process)
{
	vec_each(thread, &aggregate->threads.all)
		if (!(*thread)->has_exited && (*thread)->process == process)
			extend_unseen(aggregate, *thread, process->last_exit);
}

void aggregate_process_ends(struct aggregate *aggregate, uint32_t pid, uint64_t time)
{
	struct process_account *process = find_process(aggregate, pid);

	if (!process)
		return;
	if (process->live_threads) {
		extend_to_last_exit(aggregate, process);
		calls_end_all(&aggregate->calls, process, END_ABANDONED, time);
		end_silent_threads(aggregate, process, UINT64_MAX);
	}
	process->ended_at = MAX(time, 1);
}

void aggregate_expect_end(struct aggregate *aggregate)
{
	aggregate->is_ending = true;
}

void aggregate_close(struct aggregate *aggregate, uint64_t time, struct interval *interval)
{
	time = MAX(time, MAX(aggregate->interval_start, aggregate->latest));
	map_each(entry, &aggregate->threads.live) {
		extend_unseen(aggregate, entry->pointer, time);
		calls_advance(entry->pointer, time);
		stalls_pass_time(&aggregate->stalls, entry->pointer);
		if (aggregate->is_ending)
			stalls_finish(&aggregate->stalls, entry->pointer);
		else
			stalls_release(&aggregate->stalls, entry->pointer);
	}
	calls_flush(&aggregate->calls, time);
	threads_report(&aggregate->threads, time, aggregate->is_ending, interval);
	vec_each(row, &interval->times) {
		if (row->node == ROOT_NODE)
			row->node = paths_child(&aggregate->paths, ROOT_NODE, NOT_OBSERVED);
		else if (aggregate_node(aggregate, row->node).function == EXITING)
			row->kernel_ns = row->cpu_ns;
	}
	blockers_sample(&aggregate->blockers, &aggregate->threads, time);
	blockers_report(&aggregate->blockers, interval);
	stalls_report(&aggregate->stalls, &aggregate->paths, interval);
	operators_report(&aggregate->calls.operators, interval);
	interval->vitals.cpu_ns = aggregate->cpu_ns - aggregate->reported_cpu_ns;
	aggregate->reported_cpu_ns = aggregate->cpu_ns;
	interval->start_ns = aggregate->interval_start;
	interval->length_ns = time - aggregate->interval_start;
	aggregate->interval_start = time;
	retirement_close_interval(&aggregate->paths, interval, aggregate->needs_room);
	aggregate->needs_room = false;
	vec_each(row, &interval->retired)
		stall_rules_forget(&aggregate->stalls.rules, row->node);
	paths_report(&aggregate->paths, interval);
}
