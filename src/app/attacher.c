#include "app/attacher.h"

#include "app/pipeline.h"
#include "app/site_links.h"
#include "base/clock.h"

/* A link of its own lets a function be parked alone. Past this many at once, they share. */
#define MAX_LINKS_PER_BATCH 128
#define SWEEP_DELAY (10 * MILLISECOND) /* for the fork to finish */
#define SWEEP_PERIOD (100 * MILLISECOND)
#define PATROL_PERIOD (100 * MILLISECOND)
#define PATROL_LENGTH (100 * MICROSECOND) /* it goes on next time from where it stopped */

struct attachment {
	struct order order;
	struct plan plan;
	id_list sites;	/* the entry's, then those of plan.exits */
	bool may_retry; /* the plan's refusal will pass */
};

typedef VEC(struct attachment *) attachment_list;

struct attacher {
	struct worker worker;
	struct session *session;
	struct site_links links;
	struct map attachments; /* by function */
	struct map avoided;	/* functions whose exits cannot be borrowed */
	struct probe_guard guard;
	struct debugger debugger;
	id_list unpatrolled; /* the functions that this round of checks has yet to reach */
	uint64_t patrol_at;
	bool has_shadow_stack;
	uint64_t sweep_at; /* 0 if none is due */
	uint64_t next_sweep_allowed;
	bool forked_again; /* while a sweep was due, and perhaps too late for it */
};

static struct location read_slot(void *context, struct location slot)
{
	const struct attacher *attacher = context;
	uint64_t address = 0;

	vec_each(region, &attacher->guard.code.regions) {
		if (region->module == slot.module) {
			process_read(&attacher->session->process, slot.address + region->bias,
				     &address, sizeof(address));
			break;
		}
	}

	const struct region *to = regions_find(&attacher->guard.code.regions, address);

	return to ? (struct location){ to->module, address - to->bias } : (struct location){ 0 };
}

static bool avoids(void *context, uint32_t id)
{
	return map_get(&((const struct attacher *)context)->avoided, id);
}

static void make_plan(struct attacher *attacher, const struct order *order, struct plan *plan)
{
	const struct plan_options options = { .read_slot = read_slot,
					      .avoids = avoids,
					      .context = attacher,
					      .has_shadow_stack = attacher->has_shadow_stack,
					      .keeps_arguments = order->keeps_arguments };
	const struct function *function;
	struct module *module = space_find_id(attacher->session->space, order->function, &function);

	if (function)
		plan_function(plan, module, function, &options);
	else
		*plan = (struct plan){ .refusal = "it is not a function" };
}

static void release_sites(struct attacher *attacher, struct attachment *attachment)
{
	for (size_t i = 0; i < attachment->sites.count; i++)
		site_links_release(&attacher->links, attachment->sites.items[i],
				   i ? attachment->plan.exits.items[i - 1].exit : EXIT_NONE);
	attachment->sites.count = 0;
}

static void discard(struct attacher *attacher, struct attachment *attachment)
{
	if (!attachment)
		return;
	release_sites(attacher, attachment);
	plan_free(&attachment->plan);
	vec_free(&attachment->sites);
	free(attachment);
}

static void detach(struct attacher *attacher, uint32_t function)
{
	discard(attacher, map_get_pointer(&attacher->attachments, function));
	map_remove(&attacher->attachments, function);
}

static void refuse(struct attachment *attachment, enum code_fault fault)
{
	attachment->plan.refusal = code_fault_explain(fault);
	attachment->may_retry = fault == CODE_UNLOADED;
}

/* Returns whether a fault is in a tail callee, so that a new plan can do without that. */
static bool avoid_culprit(struct attacher *attacher, const struct attachment *attachment,
			  enum code_fault fault, uint32_t culprit)
{
	if (fault == CODE_SOUND || fault == CODE_UNLOADED ||
	    culprit == attachment->plan.entry.home || avoids(attacher, culprit))
		return false;
	map_put(&attacher->avoided, culprit, 1);
	return true;
}

static void make_checked_plan(struct attacher *attacher, struct attachment *attachment)
{
	enum code_fault fault;
	uint32_t culprit = 0;

	do {
		plan_free(&attachment->plan);
		make_plan(attacher, &attachment->order, &attachment->plan);
		if (attachment->plan.refusal)
			return;
		fault = probe_guard_check_code(&attacher->guard, &attachment->plan, &culprit);
	} while (avoid_culprit(attacher, attachment, fault, culprit));
	refuse(attachment, fault);
}

static void take_sites(struct attacher *attacher, struct attachment *attachment)
{
	struct plan *plan = &attachment->plan;

	for (size_t i = 0; !plan->refusal && i <= plan->exits.count; i++) {
		int64_t number = site_links_take(&attacher->links,
						 i ? &plan->exits.items[i - 1] : &plan->entry);

		if (number < 0) {
			plan->refusal = "the run has reached its limit of probed instructions";
			return;
		}
		vec_push(&attachment->sites, (uint32_t)number);

		const struct site *site = &attacher->session->sites.items[number];

		if (!site->generation)
			refuse(attachment,
			       probe_guard_check_new_site(&attacher->guard, site->location));
	}
}

static struct attachment *prepare(struct attacher *attacher, const struct order *order)
{
	struct attachment *attachment = NEW(struct attachment);

	attachment->order = *order;
	make_checked_plan(attacher, attachment);
	take_sites(attacher, attachment);
	vec_free(&attachment->plan.callees);
	return attachment;
}

static int place(struct attacher *attacher, struct attachment **group, size_t count)
{
	id_list numbers = { 0 };

	for (size_t i = 0; i < count; i++)
		if (!group[i]->plan.refusal)
			vec_each(number, &group[i]->sites)
				vec_push(&numbers, *number);

	int status = site_links_place(&attacher->links, &numbers);

	vec_free(&numbers);
	return status;
}

/* One instruction that the kernel refuses fails a whole link, so then try each function alone. */
static void place_group(struct attacher *attacher, struct attachment **group, size_t count)
{
	if (!place(attacher, group, count))
		return;
	for (size_t i = 0; i < count; i++) {
		int status = place(attacher, &group[i], 1);

		if (status)
			group[i]->plan.refusal = links_explain(status);
	}
}

static void detach_all(struct attacher *attacher)
{
	map_each(entry, &attacher->attachments)
		discard(attacher, entry->pointer);
	map_free(&attacher->attachments);
}

/* The probes come off here and now, because a debugger can set a breakpoint in milliseconds. */
static void look_for_debugger(struct attacher *attacher)
{
	struct debugger found = debugger_find(&attacher->session->process);

	if (found.pid == attacher->debugger.pid)
		return;
	attacher->debugger = found;
	pipeline_post_debugger(attacher->session->pipeline, &found);
	detach_all(attacher);
	site_links_prune(&attacher->links);
}

static void check_arrival(struct attacher *attacher, struct attachment *attachment)
{
	uint32_t culprit;

	if (attacher->debugger.pid) {
		attachment->plan.refusal = DEBUGGER_IS_ATTACHED;
		attachment->may_retry = true;
	} else if (!attachment->plan.refusal) {
		enum code_fault fault = probe_guard_check_breakpoints(&attacher->guard,
								      &attachment->plan, &culprit);

		refuse(attachment, fault);
		attachment->may_retry |= avoid_culprit(attacher, attachment, fault, culprit);
	}
}

static void complete(struct attacher *attacher, attachment_list *batch)
{
	size_t group = batch->count / MAX_LINKS_PER_BATCH + 1;
	outcome_list outcomes = { 0 };

	if (!attacher->session->kernel.has_multi_links)
		group = 1;
	else if (attacher->session->options->budget <= 0)
		group = MAX(group, 256);
	for (size_t at = 0; at < batch->count && !attacher->worker.stopping; at += group) {
		look_for_debugger(attacher);
		if (attacher->debugger.pid)
			break;
		place_group(attacher, batch->items + at, MIN(group, batch->count - at));
	}
	live_code_forget(&attacher->guard.code);
	vec_each(entry, batch) {
		struct attachment *attachment = *entry;
		const struct plan *plan = &attachment->plan;

		check_arrival(attacher, attachment);
		vec_push(&outcomes, { .function = attachment->order.function,
				      .refusal = plan->refusal,
				      .may_retry = attachment->may_retry,
				      .site = plan->refusal ? 0 : attachment->sites.items[0],
				      .probes = (uint32_t)attachment->sites.count,
				      .depth = plan->entry_depth,
				      .flags = plan->flags });
		detach(attacher, attachment->order.function);
		if (plan->refusal)
			discard(attacher, attachment);
		else
			map_put_pointer(&attacher->attachments, attachment->order.function,
					attachment);
	}
	if (outcomes.count)
		pipeline_post_outcomes(attacher->session->pipeline, &outcomes);
	vec_free(&outcomes);
	batch->count = 0;
}

static void replan_borrowers(struct attacher *attacher, attachment_list *batch)
{
	map_each(entry, &attacher->attachments) {
		const struct attachment *attachment = entry->pointer;
		bool affected = false;

		vec_each(id, &attachment->plan.borrowed)
			affected |= avoids(attacher, *id);
		if (affected)
			vec_push(batch, prepare(attacher, &attachment->order));
	}
}

static void find_callees(struct attacher *attacher, const struct order *order)
{
	struct plan plan;

	make_plan(attacher, order, &plan);
	pipeline_post_callees(attacher->session->pipeline, &plan.callees);
	plan_free(&plan);
}

/* Removals come first, because the target is paying for those. */
static void on_orders(void *owner, const void *items, size_t count)
{
	struct attacher *attacher = owner;
	const struct order *orders = items, *end = orders + count;
	attachment_list batch = { 0 };
	bool any_parked = false;

	live_code_forget(&attacher->guard.code);
	for (const struct order *order = orders; order < end; order++) {
		if (order->kind == ORDER_PARK)
			map_put(&attacher->avoided, order->function, 1);
		if (order->kind == ORDER_PARK || order->kind == ORDER_DETACH)
			detach(attacher, order->function);
		any_parked |= order->kind == ORDER_PARK;
	}
	if (any_parked) {
		replan_borrowers(attacher, &batch);
		complete(attacher, &batch);
	}
	site_links_prune(&attacher->links);
	for (const struct order *order = orders; order < end && !attacher->worker.stopping;
	     order++) {
		if (order->kind == ORDER_ATTACH)
			vec_push(&batch, prepare(attacher, order));
		else if (order->kind == ORDER_FIND_CALLEES)
			find_callees(attacher, order);
	}
	complete(attacher, &batch);
	site_links_prune(&attacher->links);
	vec_free(&batch);
}

static void on_regions(void *owner, const void *items, size_t count)
{
	struct attacher *attacher = owner;

	probe_guard_set_regions(&attacher->guard,
				&(region_list){ .items = (struct region *)items, .count = count });
	attacher->has_shadow_stack = process_has_shadow_stack(&attacher->session->process);
}

static void on_fork(void *owner, const void *items, size_t count)
{
	struct attacher *attacher = owner;

	(void)items;
	(void)count;
	/* A perf event's breakpoint clears itself from a child at its first hit. */
	if (attacher->session->kernel.has_multi_links && !attacher->sweep_at)
		attacher->sweep_at = MAX(clock_now() + SWEEP_DELAY, attacher->next_sweep_allowed);
	else
		attacher->forked_again = attacher->sweep_at;
}

static void on_barrier(void *owner, const void *items, size_t count)
{
	const struct attacher *attacher = owner;

	(void)count;
	link_closer_wait(&attacher->session->closer);
	sem_post(*(sem_t *const *)items);
}

/* Takes a function's probes off if its code has changed under them, or they have gone. */
static void recheck(struct attacher *attacher, uint32_t function, outcome_list *outcomes)
{
	const struct attachment *attachment = map_get_pointer(&attacher->attachments, function);
	uint32_t culprit = 0;

	if (!attachment)
		return;

	enum code_fault fault =
		probe_guard_check_code(&attacher->guard, &attachment->plan, &culprit);

	if (fault == CODE_SOUND)
		fault = probe_guard_check_breakpoints(&attacher->guard, &attachment->plan,
						      &culprit);
	/* The capture thread hears of an unloading from the scout. */
	if (fault == CODE_SOUND || fault == CODE_UNLOADED)
		return;
	vec_push(outcomes, { .function = function,
			     .refusal = code_fault_explain(fault),
			     .may_retry = culprit != attachment->plan.entry.home });
	detach(attacher, function);
}

/* Rechecks some of the traced functions, or all of them. */
static void patrol(struct attacher *attacher, bool is_whole)
{
	uint64_t until = is_whole ? UINT64_MAX : clock_now() + PATROL_LENGTH;
	id_list *waiting = &attacher->unpatrolled;
	outcome_list outcomes = { 0 };

	if (is_whole || !waiting->count) {
		waiting->count = 0;
		map_each(entry, &attacher->attachments)
			vec_push(waiting, (uint32_t)entry->key);
	}
	live_code_forget(&attacher->guard.code);
	while (waiting->count) {
		recheck(attacher, waiting->items[--waiting->count], &outcomes);
		if (clock_now() >= until)
			break;
	}
	if (outcomes.count) {
		site_links_prune(&attacher->links);
		pipeline_post_outcomes(attacher->session->pipeline, &outcomes);
	}
	vec_free(&outcomes);
}

/* Returns how long it is until the next sweep is due. */
static uint64_t sweep_if_due(struct attacher *attacher)
{
	uint64_t start = clock_now();

	if (!attacher->sweep_at)
		return HOUR;
	if (start < attacher->sweep_at)
		return attacher->sweep_at - start;
	site_links_sweep_children(&attacher->links);

	/* A sweep takes the target's memory lock for each probe, so keep sweeps to a sliver of the
	 * time. */
	attacher->next_sweep_allowed = start + MAX(SWEEP_PERIOD, (clock_now() - start) * 50);
	attacher->sweep_at = attacher->forked_again ? attacher->next_sweep_allowed : 0;
	attacher->forked_again = false;
	return SWEEP_PERIOD;
}

static uint64_t routine(void *owner)
{
	struct attacher *attacher = owner;
	unsigned events = probe_guard_take_events(&attacher->guard);
	bool is_due = clock_now() >= attacher->patrol_at;

	if (is_due || (events & GUARD_DEBUGGER_LIKELY)) {
		look_for_debugger(attacher);
		/* Looking can open the very files that are watched. */
		events |= probe_guard_take_events(&attacher->guard);
	}
	if (is_due || (events & GUARD_FILE_WRITTEN)) {
		patrol(attacher, events & GUARD_FILE_WRITTEN);
		attacher->patrol_at = clock_now() + PATROL_PERIOD;
	}

	uint64_t sleep = sweep_if_due(attacher);

	return MIN(sleep, saturating_sub(attacher->patrol_at, clock_now()));
}

struct attacher *attacher_create(struct session *session)
{
	struct attacher *attacher = NEW(struct attacher);

	attacher->session = attacher->links.session = session;
	attacher->links.guard = &attacher->guard;
	probe_guard_open(&attacher->guard, &session->process);
	worker_init(&attacher->worker, attacher, routine);
	attacher->worker.wake_fd = attacher->guard.event_fd;
	return attacher;
}

void attacher_close_links(struct attacher *attacher)
{
	detach_all(attacher);
	site_links_free(&attacher->links);
}

void attacher_destroy(struct attacher *attacher)
{
	map_free(&attacher->avoided);
	vec_free(&attacher->unpatrolled);
	probe_guard_close(&attacher->guard);
	worker_destroy(&attacher->worker);
	free(attacher);
}

struct worker *attacher_worker(struct attacher *attacher)
{
	return &attacher->worker;
}

void attacher_post_orders(struct attacher *attacher, const order_list *orders)
{
	worker_post_list(&attacher->worker, on_orders, orders);
}

void attacher_post_regions(struct attacher *attacher, const region_list *regions)
{
	worker_post_list(&attacher->worker, on_regions, regions);
}

void attacher_post_fork(struct attacher *attacher)
{
	worker_post(&attacher->worker, on_fork, NULL, 0, 0);
}

static void on_close(void *owner, const void *items, size_t count)
{
	(void)items;
	(void)count;
	attacher_close_links(owner);
}

void attacher_post_close(struct attacher *attacher)
{
	worker_post(&attacher->worker, on_close, NULL, 0, 0);
}

void attacher_post_barrier(struct attacher *attacher, sem_t *done)
{
	worker_post_one(&attacher->worker, on_barrier, &done);
}
