#include "probes/attacher.h"

#include "base/clock.h"
#include "kernel/members.h"
#include "probes/attachments.h"
#include "probes/link_pace.h"
#include "probes/patrol.h"

/* A link of its own lets a function be parked alone. Past this many at once, they share. */
#define MAX_LINKS_PER_BATCH 128
#define SHARED_LINK_FUNCTIONS 256

struct attacher {
	struct worker worker;
	struct attacher_options options;
	struct probe_guard guard;
	struct site_links *links;
	struct attachments *attachments;
	struct debugger debugger;
	struct patrol patrol;
	uint64_t patrol_at;
	order_list postponed; /* until probes are quick to change again */
	bool has_told_of_slowness;
	bool may_need_plans; /* since functions began or ceased to lend */
};

void attacher_remove_probes(struct attacher *attacher)
{
	probe_guard_forget(&attacher->guard);
	attacher->postponed.count = 0;
	attachments_detach_all(attacher->attachments);
	site_links_prune(attacher->links);
}

/* A probe would swallow a debugger's breakpoint on its instruction, and so would a cover. */
static void look_for_debugger(struct attacher *attacher)
{
	const struct attacher_listener *listener = &attacher->options.listener;
	struct debugger found = probe_guard_find_debugger(&attacher->guard);

	if (found.pid == attacher->debugger.pid)
		return;
	attacher->debugger = found;
	listener->on_debugger(listener->context, &found);
	attacher_remove_probes(attacher);
	site_links_review_covers(attacher->links);
}

/* Frees the list, and closes the links that the changes have left unused. */
static void send_results(const struct attacher *attacher, attach_result_list *results)
{
	const struct attacher_listener *listener = &attacher->options.listener;

	if (results->count)
		listener->on_results(listener->context, results);
	vec_free(results);
	site_links_prune(attacher->links);
}

static void tell_of_bad_links(struct attacher *attacher)
{
	const struct attacher_listener *listener = &attacher->options.listener;

	vec_each(probed, &attacher->guard.processes) {
		if ((*probed)->has_bad_link && !(*probed)->is_told_bad)
			listener->on_joined(listener->context,
					    &(struct join_result){ .id = (*probed)->id });
		(*probed)->is_told_bad = (*probed)->has_bad_link;
	}
}

/* Empties the batch. */
static void attach(struct attacher *attacher, attachment_list *batch)
{
	size_t group = batch->count / MAX_LINKS_PER_BATCH + 1;
	attach_result_list results = { 0 };

	if (!attacher->options.target.kernel->has_multi_links)
		group = 1;
	else if (attacher->options.parks_nothing)
		group = MAX(group, SHARED_LINK_FUNCTIONS);
	for (size_t at = 0; at < batch->count && !attacher->worker.stopping; at += group) {
		look_for_debugger(attacher);
		if (attacher->debugger.pid)
			break;
		attachments_place(attacher->attachments, batch->items + at,
				  MIN(group, batch->count - at));
	}
	probe_guard_forget(&attacher->guard);
	vec_each(attachment, batch)
		vec_push(&results, attachments_complete(
					   attacher->attachments, *attachment,
					   attacher->debugger.pid ? DEBUGGER_IS_ATTACHED : NULL));
	send_results(attacher, &results);
	tell_of_bad_links(attacher);
	batch->count = 0;
}

static void find_callees(struct attacher *attacher, uint32_t function)
{
	const struct attacher_listener *listener = &attacher->options.listener;
	id_list callees = attachments_find_callees(attacher->attachments, function);

	listener->on_callees(listener->context, &callees);
	vec_free(&callees);
}

/* Only a function that has no probes yet, and that nobody has named, can wait for them. */
static bool must_postpone(struct attacher *attacher, const struct order *order)
{
	const struct probe_target *target = &attacher->options.target;
	const struct function *function;
	const struct module *module =
		module_store_find_id(target->modules, order->function, &function);

	return module && !order->is_named && !attacher->options.parks_nothing &&
	       !attachments_have(attacher->attachments, order->function) &&
	       !link_pace_allows(target->pace, module);
}

static void cancel_postponed(struct attacher *attacher, uint32_t function)
{
	for (size_t i = attacher->postponed.count; i-- > 0;)
		if (attacher->postponed.items[i].function == function)
			attacher->postponed.items[i] =
				attacher->postponed.items[--attacher->postponed.count];
}

/* Removals come first, because the target is paying for those. */
static void on_orders(void *owner, const void *items, size_t count)
{
	struct attacher *attacher = owner;
	const struct order *orders = items, *end = orders + count;
	attachment_list batch = { 0 };
	attach_result_list results = { 0 };

	probe_guard_forget(&attacher->guard);
	for (const struct order *order = orders; order < end; order++) {
		bool parks = order->kind == ORDER_SPARE || order->kind == ORDER_PARK ||
			     order->kind == ORDER_EXCLUDE;

		if (parks || order->kind == ORDER_DETACH)
			attachments_detach(attacher->attachments, order->function);
		if (parks || order->kind == ORDER_DETACH || order->kind == ORDER_ATTACH)
			cancel_postponed(attacher, order->function);
		if (!parks && order->kind != ORDER_LEND)
			continue;
		attachments_change_lending(attacher->attachments, order);
		attacher->may_need_plans = true;
	}
	if (attacher->may_need_plans)
		attachments_return_exits(attacher->attachments, &results);
	send_results(attacher, &results);
	for (const struct order *order = orders; order < end && !attacher->worker.stopping;
	     order++) {
		if (order->kind == ORDER_ATTACH && must_postpone(attacher, order))
			vec_push(&attacher->postponed, *order);
		else if (order->kind == ORDER_ATTACH)
			vec_push(&batch, attachments_prepare(attacher->attachments, order));
		else if (order->kind == ORDER_FIND_CALLEES)
			find_callees(attacher, order->function);
	}
	attach(attacher, &batch);
	vec_free(&batch);
}

static void retry_postponed(struct attacher *attacher)
{
	const struct attacher_listener *listener = &attacher->options.listener;
	const struct module *slowest = attacher->options.target.pace->slowest;
	order_list orders = attacher->postponed;

	if (slowest && !attacher->has_told_of_slowness && !attacher->options.parks_nothing)
		listener->on_slow_changes(listener->context, slowest);
	attacher->has_told_of_slowness = slowest;
	attacher->postponed = (order_list){ 0 };
	if (orders.count)
		on_orders(attacher, orders.items, orders.count);
	vec_free(&orders);
}

void attacher_post_orders(struct attacher *attacher, const order_list *orders)
{
	worker_post_list(&attacher->worker, on_orders, orders);
}

static void recheck_all(struct attacher *attacher, struct recheck recheck)
{
	attach_result_list results = { 0 };

	patrol_recheck_all(&attacher->patrol, recheck, &results);
	send_results(attacher, &results);
}

/* NULL if it has gone. The check comes after the opening, so its PID cannot mean another. */
static struct probed_process *add_process(struct attacher *attacher, struct process_id id)
{
	struct process process;
	struct error error;

	if (process_open(&process, (pid_t)id.pid, &error) != 0)
		return NULL;
	if (members_have(attacher->options.target.kernel, (pid_t)id.pid))
		return probe_guard_add(&attacher->guard, id, process);
	process_close(&process);
	return NULL;
}

static struct join_result join(struct attacher *attacher, const struct process_layout *layout)
{
	struct probed_process *probed = probe_guard_find(&attacher->guard, layout->id);
	const region_list regions = process_layout_regions(layout);
	unsigned first_checks = probed || layout->is_forked ? 0 : CHECK_NEW_SITES;

	if (!probed && !(probed = add_process(attacher, layout->id)))
		return (struct join_result){ .id = layout->id };
	probe_guard_set_regions(&attacher->guard, probed, &regions);

	bool has_new_code = probed->is_joining;

	if (has_new_code) {
		look_for_debugger(attacher);
		recheck_all(attacher, (struct recheck){ CHECK_CODE | first_checks, probed });
	}
	site_links_join(attacher->links, probed);

	/* Asked before anything else is done, because hits that are reported count as hits too. */
	bool missed_no_hit =
		layout->forked_at &&
		members_has_hit_no_probe(attacher->options.target.kernel, probed->process.pid) &&
		site_links_are_unchanged_since(attacher->links, layout->forked_at);

	if (has_new_code && !probed->has_bad_link)
		recheck_all(attacher, (struct recheck){ CHECK_BREAKPOINTS, probed });
	probed->is_told_bad = probed->has_bad_link;
	return (struct join_result){ layout->id, !probed->has_bad_link, missed_no_hit };
}

static void on_layout(void *owner, const void *items, size_t count)
{
	struct attacher *attacher = owner;
	const struct join_result result = join(attacher, items);

	(void)count;
	attacher->options.listener.on_joined(attacher->options.listener.context, &result);
}

void attacher_post_layout(struct attacher *attacher, const struct process_layout *layout)
{
	worker_post(&attacher->worker, on_layout, layout, 1, process_layout_size(layout->count));
}

static void on_release(void *owner, const void *items, size_t count)
{
	struct attacher *attacher = owner;
	struct probed_process *probed =
		probe_guard_find(&attacher->guard, *(const struct process_id *)items);

	(void)count;
	if (!probed)
		return;
	probe_guard_forget(&attacher->guard);
	site_links_leave(attacher->links, probed);
	probe_guard_remove(&attacher->guard, probed);
}

void attacher_post_release(struct attacher *attacher, struct process_id id)
{
	worker_post_one(&attacher->worker, on_release, &id);
}

static void on_sweep(void *owner, const void *items, size_t count)
{
	struct attacher *attacher = owner;

	(void)items;
	(void)count;
	/* A perf event's breakpoint clears itself from a child at its first hit. */
	if (attacher->options.target.kernel->has_multi_links)
		patrol_want_sweep(&attacher->patrol);
}

void attacher_post_sweep(struct attacher *attacher)
{
	worker_post(&attacher->worker, on_sweep, NULL, 0, 0);
}

static void on_detach_all(void *owner, const void *items, size_t count)
{
	(void)items;
	(void)count;
	attacher_remove_probes(owner);
}

void attacher_post_detach_all(struct attacher *attacher)
{
	worker_post(&attacher->worker, on_detach_all, NULL, 0, 0);
}

static void on_barrier(void *owner, const void *items, size_t count)
{
	struct attacher *attacher = owner;

	(void)items;
	(void)count;
	link_closer_wait(attacher->options.target.closer);
}

void attacher_post_barrier(struct attacher *attacher)
{
	worker_post(&attacher->worker, on_barrier, NULL, 0, 0);
}

/* One at a time, so that an order to park need not wait for them all. */
static void replan_one(struct attacher *attacher)
{
	attachment_list batch = { 0 };

	probe_guard_forget(&attacher->guard);
	vec_push(&batch, attachments_replan_next(attacher->attachments));
	attacher->may_need_plans = batch.items[0];
	if (attacher->may_need_plans)
		attach(attacher, &batch);
	vec_free(&batch);
}

/*
 * Looking can open the very files that are watched, which must not wake this thread again. But the
 * same events can be those of a debugger that came during the look, so they get one more.
 */
static unsigned look_and_take_events(struct attacher *attacher)
{
	look_for_debugger(attacher);

	unsigned events = probe_guard_take_events(&attacher->guard);

	if (!(events & GUARD_DEBUGGER_LIKELY))
		return events;
	look_for_debugger(attacher);
	return events | probe_guard_take_events(&attacher->guard);
}

static uint64_t routine(void *owner)
{
	struct attacher *attacher = owner;
	unsigned events = probe_guard_take_events(&attacher->guard);
	bool is_due = clock_now() >= attacher->patrol_at;

	if (is_due || (events & GUARD_DEBUGGER_LIKELY))
		events |= look_and_take_events(attacher);
	if (is_due || (events & GUARD_FILE_WRITTEN)) {
		attach_result_list results = { 0 };

		patrol_go_on(&attacher->patrol, events & GUARD_FILE_WRITTEN, &results);
		attacher->may_need_plans = true;
		send_results(attacher, &results);
		patrol_review_covers(&attacher->patrol);
		retry_postponed(attacher);
		site_links_tidy(attacher->links);
		attacher->patrol_at =
			clock_next_multiple(clock_now(), attacher->options.patrol_period_ns);
	}
	patrol_sweep_if_due(&attacher->patrol);
	if (attacher->may_need_plans) {
		replan_one(attacher);
		return 0;
	}

	uint64_t retire_at = attachments_retire(attacher->attachments);
	uint64_t next = MIN(attacher->patrol_at, retire_at);

	return saturating_sub(MIN(next, patrol_next_sweep(&attacher->patrol)), clock_now());
}

struct attacher *attacher_create(const struct attacher_options *options)
{
	struct attacher *attacher = NEW(struct attacher);
	const struct probe_target *target = &attacher->options.target;

	attacher->options = *options;
	probe_guard_open(&attacher->guard);
	attacher->links = site_links_create(target, &attacher->guard);
	attacher->attachments = attachments_create(target, &attacher->guard, attacher->links);
	attacher->patrol = (struct patrol){ .guard = &attacher->guard,
					    .links = attacher->links,
					    .attachments = attacher->attachments };
	worker_init(&attacher->worker, attacher, routine);
	attacher->worker.wake_fd = attacher->guard.event_fd;
	attacher->worker.is_urgent = true;
	return attacher;
}

void attacher_destroy(struct attacher *attacher)
{
	if (!attacher)
		return;
	attachments_destroy(attacher->attachments);
	site_links_destroy(attacher->links);
	patrol_free(&attacher->patrol);
	vec_free(&attacher->postponed);
	probe_guard_close(&attacher->guard);
	worker_destroy(&attacher->worker);
	free(attacher);
}

struct worker *attacher_worker(struct attacher *attacher)
{
	return &attacher->worker;
}
