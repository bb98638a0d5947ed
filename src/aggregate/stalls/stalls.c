#include "aggregate/stalls/stalls.h"

#include "base/clock.h"

/* Scans copy only some of many threads' stacks. In a longer wait, a thread may be anywhere. */
#define LONGEST_UNPLACED_WAIT (25 * MILLISECOND)
/* More than this are short ones, which often end while a scan is copying their stack. */
#define FEW_WAITS 4
/* By then, a stay that contains a stall and goes on with it has become unusual itself. */
#define HOLDING_TIME SECOND
#define TIME_PER_STRAY_WAIT (20 * MILLISECOND)
/* What a change of probes usually causes between two records. */
#define LONGEST_LOCK_WAIT (500 * MICROSECOND)
#define MOST_LOCK_WAITS 12
#define MAX_HELD 64
#define MAX_IGNORED_SAMPLES 3

void stalls_free(struct stalls *stalls)
{
	stall_rules_free(&stalls->rules);
	stall_log_free(&stalls->found);
	vec_free(&stalls->scratch);
}

static const struct path *path_of(const struct stalls *stalls, uint32_t node)
{
	return paths_at(stalls->rules.paths, node);
}

/* The time up to which the thread's has been taken in. */
static uint64_t clock_of(const struct thread *thread)
{
	return thread->ledger.state.time -
	       (split_total(&thread->ledger.total) - split_total(&thread->stays.taken));
}

static void begin_stay(struct stalls *stalls, struct thread *thread, struct stay *stay)
{
	struct stays *stays = &thread->stays;

	stay->is_watched = stall_rules_can_judge(&stalls->rules, stays, stay);
	stay->start = clock_of(thread);
	stay->before = stays->spent;
	stay->mark = (uint32_t)stays->trail.count;
	if (stay->is_watched)
		stays->sealed = stays->trail.count;
}

static void push_stay(struct stalls *stalls, struct thread *thread, stay_list *list, uint32_t node)
{
	vec_push(list, { .node = node,
			 .is_timed = list == &thread->stays.timed,
			 .first_total = spent_total(&thread->stays.spent),
			 .last_stray_wait = spent_total(&thread->stays.spent) });
	begin_stay(stalls, thread, vec_last(list));
}

static void add_stall(struct stalls *stalls, struct stays *stays, const struct stay *stay)
{
	struct stall_record record = { .stall = { .node = stay->node,
						  .start_ns = stay->start,
						  .is_estimated = !stay->is_timed } };

	trail_condense(stalls->rules.paths,
		       (struct stretch){ stays->trail.items + stay->mark,
					 stays->trail.count - stay->mark, stay->node },
		       &record.times);
	incidents_add(&stays->incidents, stalls->rules.paths, record, stay->node == ROOT_NODE);
}

/* Returns whether the stay, up to now, was a stall. */
static bool examine(struct stalls *stalls, struct thread *thread, struct stay *stay)
{
	struct stays *stays = &thread->stays;
	struct usual *exceeded = stall_rules_judge(&stalls->rules, stays, stay);

	if (!exceeded)
		return false;
	usual_add_stall(exceeded, spent_total(&stays->spent) - spent_total(&stay->before));
	/* That its callers waited, in it, says nothing of what they do next. */
	vec_each(caller, &stays->sampled)
		caller->has_waited = false;
	add_stall(stalls, stays, stay);
	return true;
}

static void end_stay(struct stalls *stalls, struct thread *thread, stay_list *list)
{
	if (!examine(stalls, thread, vec_last(list)))
		stall_rules_learn(&stalls->rules, &thread->stays, vec_last(list));
	list->count--;
}

/* The samples go on in these nodes, but the calls that they were in have ended. */
static void restart_stays(struct stalls *stalls, struct thread *thread, size_t first)
{
	struct stays *stays = &thread->stays;

	for (size_t i = stays->sampled.count; i-- > first;) {
		struct stay *stay = &stays->sampled.items[i];

		examine(stalls, thread, stay);
		stay->is_spoiled |=
			incidents_claim_since(&stays->incidents, stay->start, false) > 0;
		begin_stay(stalls, thread, stay);
	}
	stays->unbroken = stays->sampled.count;
}

static void spend(struct stalls *stalls, struct thread *thread, struct time_split split)
{
	static const enum spending spendings[] = { [WAIT_FOR_EVENT] = SPENT_ON_EVENT,
						   [WAIT_FOR_PEER] = SPENT_ON_PEER,
						   [WAIT_FOR_TIME] = SPENT_BUSY,
						   [WAIT_FOR_LOCK] = SPENT_BUSY,
						   [WAIT_FOR_DISK] = SPENT_BUSY };
	struct stays *stays = &thread->stays;
	uint64_t queued = split.ns[TIME_PREEMPTED] + split.ns[TIME_WAKING];
	const struct stall_time row = { .node = thread->last_node,
					.cpu_ns = split.ns[TIME_CPU],
					.wait_ns = queued + split.ns[TIME_BLOCKED],
					.runqueue_ns = queued };
	bool is_stopped = stays->sight == SIGHT_IN_WAIT && stays->wait_kind == WAIT_STOPPED;

	if (!row.cpu_ns && !row.wait_ns)
		return;
	incidents_pass_time(&stays->incidents, stalls->rules.paths, clock_of(thread), row,
			    is_stopped ? split.ns[TIME_BLOCKED] : 0);
	split_add(&stays->taken, &split);
	stays->spent.ns[SPENT_BUSY] += row.cpu_ns;
	stays->spent.cpu_ns += row.cpu_ns;
	if (stays->sight == SIGHT_IN_WAIT && !is_stopped)
		stays->spent.ns[spendings[stays->wait_kind]] += split.ns[TIME_BLOCKED];
	stays_extend_trail(stays, stalls->rules.paths, row);
}

/* The thread has read or written, at some time after it had been busy for `busy_ns` in all. */
static void judge_silence(struct stalls *stalls, struct stays *stays, uint64_t busy_ns)
{
	struct pulse *pulse = &stays->pulse;
	struct stay *silence = pulse->silence.items;
	uint64_t ns = busy_ns - silence->before.ns[SPENT_BUSY];

	silence->is_spoiled = incidents_claim_since(&stays->incidents, silence->start, false) > 0;
	if (silence->is_spoiled || !silence->is_watched ||
	    !stall_rules_is_long_silence(&stalls->rules, stays, ns))
		return;
	incidents_settle(&stays->incidents, false);
	/* A job that is silent for most of its time is no loop with stalls. */
	if (usual_outweighs_stalls(&pulse->silences, ns))
		add_stall(stalls, stays, silence);
	usual_add_stall(&pulse->silences, ns);
	silence->is_spoiled = true;
	pulse->loop_nodes = pulse->known_nodes;
	pulse->turns_needed = WELL_KNOWN;
}

/* `before` is what the thread had spent at its previous record. */
static void take_pulse(struct stalls *stalls, struct thread *thread, const struct spent *before)
{
	struct stays *stays = &thread->stays;
	struct pulse *pulse = &stays->pulse;
	uint32_t io_calls = thread->ledger.state.io_calls;
	bool was_silent = before->cpu_ns - pulse->cpu_at_io >= LEAST_SAMPLED_STALL;

	if (io_calls == pulse->io_calls)
		return;
	if (pulse->silence.count && !pulse->has_io)
		judge_silence(stalls, stays, before->ns[SPENT_BUSY]);
	stays->spent.pulsing_ns +=
		stays->spent.cpu_ns - (was_silent ? before->cpu_ns : pulse->cpu_at_io);
	pulse->cpu_at_io = stays->spent.cpu_ns;
	pulse->io_calls = io_calls;
	pulse->has_io = true;
}

void stalls_pass_time(struct stalls *stalls, struct thread *thread)
{
	struct stays *stays = &thread->stays;
	const struct thread_state *state = &thread->ledger.state;
	struct time_split split = thread->ledger.total;
	uint64_t *blocked = &split.ns[TIME_BLOCKED];
	const struct spent before = stays->spent;
	uint32_t new_waits = state->sleeps - stays->sleeps;
	bool is_unplaced =
		state->activity == ACTIVITY_BLOCKED && (new_waits || stays->sight != SIGHT_IN_WAIT);

	for (int kind = 0; kind < TIME_KINDS; kind++)
		split.ns[kind] -= stays->taken.ns[kind];

	bool is_disturbed = clock_of(thread) < stalls->disturbed_until &&
			    new_waits <= MOST_LOCK_WAITS &&
			    *blocked < new_waits * LONGEST_LOCK_WAIT;

	/* This much belongs to a place that the wait's stack has yet to show. */
	if (is_unplaced)
		*blocked = saturating_sub(*blocked, state->blocked_for);

	bool is_lost = stays->sight == SIGHT_WITHOUT_STACK &&
		       *blocked > LONGEST_UNPLACED_WAIT * (new_waits > FEW_WAITS ? FEW_WAITS : 1);

	if (is_lost)
		restart_stays(stalls, thread, 0);
	/* One wait ended before the rest began, so it does not offset the time in the run queue. */
	if (*blocked && new_waits <= 1U + is_unplaced) {
		spend(stalls, thread, (struct time_split){ .ns[TIME_BLOCKED] = *blocked });
		*blocked = 0;
	}
	spend(stalls, thread, split);
	if (is_lost) {
		restart_stays(stalls, thread, 0);
		stays->pulse.silence.count = 0;
	}
	if (is_unplaced)
		stays->sight = SIGHT_WITHOUT_STACK;
	stays->sleeps = state->sleeps;
	stays->unseen_waits += is_disturbed ? 0 : new_waits;
	take_pulse(stalls, thread, &before);
	if (stays->incidents.held.count > MAX_HELD)
		stalls_release(stalls, thread);
}

/* How many of the sampled stays are on the path to a node. The rest of that path is in `missing`.
 */
static size_t count_shared(const struct stalls *stalls, const struct stays *stays, uint32_t node,
			   id_list *missing)
{
	missing->count = 0;
	for (size_t depth = path_of(stalls, node)->depth; depth; depth--) {
		if (depth <= stays->sampled.count && stays->sampled.items[depth - 1].node == node)
			return depth;
		vec_push(missing, node);
		node = path_of(stalls, node)->info.parent;
	}
	return 0;
}

static bool is_on_sampled_path(const struct stalls *stalls, const struct stays *stays,
			       uint32_t node)
{
	size_t depth = path_of(stalls, node)->depth;

	return depth && depth <= stays->sampled.count &&
	       stays->sampled.items[depth - 1].node == node;
}

/*
 * Scans miss most short waits, which would join the calls of many turns of a loop into one stay.
 * Such waits were probably the loop's own, unless they are rare or the stay is known to wait.
 */
static bool is_broken_by_waits(const struct stays *stays, struct stay *stay)
{
	uint64_t now = spent_total(&stays->spent), last = stay->last_stray_wait;

	if (!stays->unseen_waits)
		return false;
	stay->last_stray_wait = now;
	return !stay->has_waited && now < last + TIME_PER_STRAY_WAIT;
}

static size_t count_unbroken_by_waits(struct stays *stays)
{
	vec_each(stay, &stays->sampled)
		if (stays_have_home(stays) && is_broken_by_waits(stays, stay))
			return (size_t)(stay - stays->sampled.items);
	return stays->sampled.count;
}

/*
 * At a sample in this node. A long silence may have been a batch job's next step. It was a stall
 * only if the loop then goes on as before: reading or writing often, in paths that it had been in.
 */
static void follow_pulse(struct stalls *stalls, struct thread *thread, uint32_t node)
{
	struct stays *stays = &thread->stays;
	struct pulse *pulse = &stays->pulse;
	struct stay *silence = pulse->silence.count ? pulse->silence.items : NULL;

	if (silence && !pulse->has_io && !is_broken_by_waits(stays, silence))
		return;
	if (silence && pulse->has_io && !silence->is_spoiled)
		usual_add_stay(&pulse->silences,
			       stays->spent.ns[SPENT_BUSY] - silence->before.ns[SPENT_BUSY], 0);
	if (pulse->has_io && pulse->turns_needed && node < pulse->loop_nodes &&
	    !--pulse->turns_needed)
		incidents_settle(&stays->incidents, true);
	pulse->silence.count = 0;
	push_stay(stalls, thread, &pulse->silence, ROOT_NODE);
	pulse->known_nodes = stalls->rules.paths->next_number;
	pulse->has_io = false;
}

static void find_in(struct thread *thread, uint32_t node)
{
	thread->stays.sight = SIGHT_RUNNING;
	thread->last_node = node;
	thread->last_node_at = thread->ledger.state.time;
}

static void note_sample(struct stalls *stalls, struct thread *thread, uint32_t node)
{
	struct stays *stays = &thread->stays;
	id_list *missing = &stalls->scratch;

	for (size_t kept = count_unbroken_by_waits(stays); stays->sampled.count > kept;)
		end_stay(stalls, thread, &stays->sampled);
	for (size_t kept = count_shared(stalls, stays, node, missing); stays->sampled.count > kept;)
		end_stay(stalls, thread, &stays->sampled);
	restart_stays(stalls, thread, stays->unbroken);
	follow_pulse(stalls, thread, node);
	while (missing->count)
		push_stay(stalls, thread, &stays->sampled, missing->items[--missing->count]);
	stays->unbroken = stays->sampled.count;
	/* These were unwound, or lost their probes, or are on a fiber that the thread has left. */
	while (stays->timed.count &&
	       !is_on_sampled_path(stalls, stays, vec_last(&stays->timed)->node))
		stays->timed.count--;
	stays->unseen_waits = 0;
	find_in(thread, node);
}

void stalls_note_running(struct stalls *stalls, struct thread *thread, uint32_t node,
			 enum stack_end end)
{
	struct stays *stays = &thread->stays;

	/* An odd stack that cannot be unwound must not cut a stall in two. */
	if (end != STACK_TRUNCATED && end != STACK_BROKEN) {
		stays->broken_samples = 0;
	} else if (stays->broken_samples < MAX_IGNORED_SAMPLES && stays->sampled.count) {
		stays->broken_samples++;
		return;
	}
	note_sample(stalls, thread, node);
	stays->spent.samples++;
}

void stalls_note_wait(struct stalls *stalls, struct thread *thread)
{
	struct stays *stays = &thread->stays;

	stays->unseen_waits = (uint32_t)saturating_sub(stays->unseen_waits, 1);
	note_sample(stalls, thread, thread->wait.node);
	/* A stop comes from outside, and says nothing of what these calls do. */
	vec_each(stay, &stays->sampled)
		stay->has_waited |= thread->wait.cause.kind != WAIT_STOPPED;
	if (thread->ledger.state.activity == ACTIVITY_BLOCKED)
		stays->sight = SIGHT_IN_WAIT;
	stays->wait_kind = thread->wait.cause.kind;
	if (stays->wait_kind != WAIT_FOR_LOCK && stays->wait_kind != WAIT_FOR_DISK &&
	    stays->wait_kind != WAIT_STOPPED)
		stall_rules_note_wait(&stalls->rules, stays, thread->last_node);
	if (stall_rules_is_idling(&stalls->rules, stays, thread->last_node))
		stays->pulse.silence.count = 0;
}

void stalls_note_io(struct thread *thread)
{
	vec_each(stay, &thread->stays.sampled)
		stay->has_io = true;
}

void stalls_note_poll(struct stalls *stalls, struct thread *thread)
{
	stall_rules_note_wait(&stalls->rules, &thread->stays, thread->last_node);
	thread->stays.pulse.silence.count = 0;
}

/* A probe has shown the thread in this node, and in no call below it. */
static void note_probe(struct stalls *stalls, struct thread *thread, uint32_t node)
{
	struct stays *stays = &thread->stays;
	size_t shared = count_shared(stalls, stays, node, &stalls->scratch);

	stays->unbroken = MIN(stays->unbroken, shared);
	find_in(thread, node);
}

void stalls_note_entry(struct stalls *stalls, struct thread *thread)
{
	stay_list *timed = &thread->stays.timed;
	const struct call *call = thread->current;

	if (call->split && call->parent)
		call = call->parent;
	/* An entry that is only counted opens no call, and direct recursion stays in one node. */
	if (call == &thread->base || call->start_time != thread->ledger.state.time ||
	    (call->parent && call->parent->pool->node == call->pool->node))
		return;

	const struct path *path = path_of(stalls, call->pool->node);

	note_probe(stalls, thread, path->info.parent);
	while (timed->count && path_of(stalls, vec_last(timed)->node)->depth >= path->depth)
		timed->count--;
	push_stay(stalls, thread, timed, call->pool->node);
	thread->last_node = thread->current->pool->node;
}

void stalls_note_exit(struct stalls *stalls, struct thread *thread, uint32_t function)
{
	stay_list *timed = &thread->stays.timed;
	size_t count = function == NO_FUNCTION ? 0 : timed->count;

	while (count && path_of(stalls, timed->items[count - 1].node)->info.function != function)
		count--;
	if (!count || timed->items[count - 1].node <= thread->current->pool->node)
		return;

	uint32_t caller = path_of(stalls, timed->items[count - 1].node)->info.parent;

	timed->count = count;
	end_stay(stalls, thread, timed);
	note_probe(stalls, thread, caller);
}

/* Whether a stay that is still going on may yet turn out to be a stall that goes past this end. */
static bool may_take_over(struct stalls *stalls, struct thread *thread, const stay_list *list,
			  uint64_t end)
{
	vec_each(stay, list)
		if (stay->is_watched && stay->start < end + LONGEST_INTERRUPTION &&
		    (clock_of(thread) < end + HOLDING_TIME ||
		     stall_rules_judge(&stalls->rules, &thread->stays, stay)))
			return true;
	return false;
}

static void release_first(struct stalls *stalls, struct thread *thread)
{
	struct stays *stays = &thread->stays;
	stay_list *lists[] = { &stays->sampled, &stays->timed, &stays->pulse.silence };
	uint64_t end = incident_end(stays->incidents.held.items);

	if (stays->incidents.held.items->is_tentative) {
		incidents_settle(&stays->incidents, false);
		return;
	}
	incidents_release(&stays->incidents, thread->number, &stalls->found);
	/* The time that has been reported must not be again. */
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		vec_each(stay, lists[i]) {
			if (stay->start >= end)
				continue;
			stay->is_timed = false;
			stay->is_spoiled = true;
			begin_stay(stalls, thread, stay);
		}
	}
}

void stalls_release(struct stalls *stalls, struct thread *thread)
{
	struct stays *stays = &thread->stays;

	while (stays->incidents.held.count) {
		uint64_t end = incident_end(stays->incidents.held.items);
		bool is_open = (stays->incidents.held.items->is_tentative &&
				clock_of(thread) < end + HOLDING_TIME) ||
			       may_take_over(stalls, thread, &stays->sampled, end) ||
			       may_take_over(stalls, thread, &stays->timed, end);

		if (is_open && stays->incidents.held.count <= MAX_HELD)
			return;
		release_first(stalls, thread);
	}
}

void stalls_finish(struct stalls *stalls, struct thread *thread)
{
	struct stays *stays = &thread->stays;

	for (size_t i = stays->sampled.count; i-- > 0;)
		examine(stalls, thread, &stays->sampled.items[i]);
	stays->sampled.count = stays->timed.count = stays->unbroken = 0;
	/* No loop can go on now. A batch job's last step is in paths of its own. */
	vec_each(incident, &stays->incidents.held)
		if (stall_rules_is_in_the_loop(&stalls->rules, stays, incident->record.stall.node))
			incident->is_tentative = false;
	incidents_end_starvation(&stays->incidents, stalls->rules.paths);
	while (stays->incidents.held.count)
		release_first(stalls, thread);
}

void stalls_report(struct stalls *stalls, struct paths *paths, struct interval *interval)
{
	vec_each(record, &stalls->found.longest) {
		vec_each(row, &record->times) {
			row->place = (uint32_t)interval->stalls.count;
			if (row->node == ROOT_NODE)
				row->node = paths_child(paths, ROOT_NODE, NOT_OBSERVED);
			vec_push(&interval->stall_times, *row);
		}
		if (record->stall.node == ROOT_NODE)
			record->stall.node = paths_child(paths, ROOT_NODE, NOT_OBSERVED);
		vec_push(&interval->stalls, record->stall);
	}
	stall_log_free(&stalls->found);
}
