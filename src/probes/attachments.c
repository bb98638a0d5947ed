#include "probes/attachments.h"

#include <errno.h>

#include "base/clock.h"
#include "process/bindings.h"

/* A thread may have passed a return before that had its probe, and been preempted since. */
#define LINGERING (50 * MILLISECOND)

enum lending {
	LENDS_TO_ALL,
	LENDS_TO_NAMED,
	LENDS_TO_NONE,
};

struct attachment {
	struct order order;
	struct plan plan;
	id_list sites;	  /* the entry's, then those of plan.exits */
	id_list declined; /* the functions that it would have borrowed exits from, if they lent */
	unbound_list unbound; /* the GOT slots that the plan needs, and that had no destination */
	struct process_id bound_by; /* the process in which they were read */
	bool has_shadow_stack;	    /* some process had one when the plan was made */
	bool may_retry;		    /* the plan's refusal will pass */
	/* Since the plan was made, a function has begun or ceased to lend, or a slot was bound. */
	bool is_outdated;
	struct attachment *replaced; /* if that had exits in callers, until they retire */
};

struct attachments {
	const struct probe_target *target;
	struct probe_guard *guard;
	struct site_links *links;
	struct map by_function;
	struct map lending; /* enum lending, by function */
	uint64_t retire_at; /* 0 unless an attachment has `replaced` */
};

struct attachments *attachments_create(const struct probe_target *target, struct probe_guard *guard,
				       struct site_links *links)
{
	struct attachments *attachments = NEW(struct attachments);

	*attachments = (struct attachments){ .target = target, .guard = guard, .links = links };
	return attachments;
}

void attachments_destroy(struct attachments *attachments)
{
	attachments_detach_all(attachments);
	map_free(&attachments->lending);
	free(attachments);
}

static bool ends_in_callers(const struct attachment *attachment)
{
	return attachment->plan.flags & PLAN_ENDS_IN_CALLERS;
}

/* For the planner's questions. */
struct planning {
	const struct attachments *attachments;
	struct attachment *attachment;
};

/* As the first process that has the module has bound it. */
static struct location read_slot(void *context, struct location slot)
{
	const struct planning *planning = context;
	struct attachment *attachment = planning->attachment;

	vec_each(probed, &planning->attachments->guard->processes) {
		if (!probed_process_region(*probed, slot.module))
			continue;
		attachment->bound_by = (*probed)->id;
		return probed_process_follow_slot(*probed, slot, &attachment->unbound);
	}
	return (struct location){ 0 };
}

/* Whether a named function ends its calls at the lender's exits, or is about to. */
static bool serves_named(const struct attachments *attachments, uint32_t lender)
{
	map_each(entry, &attachments->by_function) {
		const struct attachment *attachment = entry->pointer;

		if (attachment->order.is_named && !ends_in_callers(attachment) &&
		    (id_list_has(&attachment->plan.borrowed, lender) ||
		     id_list_has(&attachment->declined, lender)))
			return true;
	}
	return false;
}

/*
 * Exits that a named function keeps probed cost no more when others use them too. The others must
 * use them, because a plan that ended at a jump which both share would cut the named calls as well.
 */
static bool lends_to(const struct attachments *attachments, uint32_t lender,
		     const struct attachment *borrower)
{
	enum lending lending = map_get(&attachments->lending, lender);

	if (lending != LENDS_TO_NAMED)
		return lending == LENDS_TO_ALL;
	return borrower->order.is_named || serves_named(attachments, lender);
}

static bool avoids(void *context, uint32_t id)
{
	const struct planning *planning = context;

	if (planning->attachment->order.only_counts)
		return true;
	if (lends_to(planning->attachments, id, planning->attachment))
		return false;
	vec_push(&planning->attachment->declined, id);
	return true;
}

static void make_plan(const struct attachments *attachments, struct attachment *attachment)
{
	const struct order *order = &attachment->order;
	const struct plan_options options = {
		.read_slot = read_slot,
		.avoids = avoids,
		.context = &(struct planning){ attachments, attachment },
		.lists_callees = order->kind == ORDER_FIND_CALLEES,
		.has_shadow_stack = probe_guard_has_shadow_stack(attachments->guard),
		.keeps_arguments = order->keeps_arguments,
		.rejects_pointers = order->rejects_pointers,
		.rejects_throwers = order->rejects_throwers,
	};
	const struct function *function;
	struct module *module =
		module_store_find_id(attachments->target->modules, order->function, &function);

	plan_free(&attachment->plan);
	attachment->declined.count = attachment->unbound.count = 0;
	attachment->has_shadow_stack = options.has_shadow_stack;
	if (function)
		plan_function(&attachment->plan, module, function, &options);
	else
		attachment->plan = (struct plan){ .refusal = "it is not a function" };
	if (function && order->prefers_callers && !order->only_counts)
		plan_exits_in_callers(&attachment->plan, function, &options);
	if (!order->only_counts || attachment->plan.refusal || attachment->plan.why_untimed ||
	    !plan_can_count(&attachment->plan, function))
		return;
	attachment->plan.why_untimed = TOO_HOT_TO_TIME;
	attachment->plan.exits.count = 0;
}

static void discard_one(struct attachments *attachments, struct attachment *attachment)
{
	for (size_t i = 0; i < attachment->sites.count; i++)
		site_links_release(attachments->links, attachment->sites.items[i],
				   i ? attachment->plan.exits.items[i - 1].exit : EXIT_NONE);
	plan_free(&attachment->plan);
	vec_free(&attachment->sites);
	vec_free(&attachment->declined);
	vec_free(&attachment->unbound);
	free(attachment);
}

static void discard(struct attachments *attachments, struct attachment *attachment)
{
	for (struct attachment *next; attachment; attachment = next) {
		next = attachment->replaced;
		discard_one(attachments, attachment);
	}
}

uint64_t attachments_retire(struct attachments *attachments)
{
	if (!attachments->retire_at || clock_now() < attachments->retire_at)
		return attachments->retire_at ? attachments->retire_at : UINT64_MAX;
	map_each(entry, &attachments->by_function) {
		struct attachment *attachment = entry->pointer;

		discard(attachments, attachment->replaced);
		attachment->replaced = NULL;
	}
	attachments->retire_at = 0;
	site_links_prune(attachments->links);
	return UINT64_MAX;
}

void attachments_detach(struct attachments *attachments, uint32_t function)
{
	discard(attachments, map_get_pointer(&attachments->by_function, function));
	map_remove(&attachments->by_function, function);
}

void attachments_detach_all(struct attachments *attachments)
{
	map_each(entry, &attachments->by_function)
		discard(attachments, entry->pointer);
	map_free(&attachments->by_function);
}

static void refuse(struct attachment *attachment, enum code_fault fault)
{
	attachment->plan.refusal = code_fault_explain(fault);
	attachment->may_retry = fault == CODE_UNLOADED;
}

/* Returns whether a fault is in a tail callee, so that a new plan can do without that. */
static bool avoid_culprit(struct attachments *attachments, const struct attachment *attachment,
			  enum code_fault fault, uint32_t culprit)
{
	if (fault == CODE_SOUND || fault == CODE_UNLOADED ||
	    culprit == attachment->plan.entry.home ||
	    map_get(&attachments->lending, culprit) == LENDS_TO_NONE)
		return false;
	map_put(&attachments->lending, culprit, LENDS_TO_NONE);
	return true;
}

static void make_checked_plan(struct attachments *attachments, struct attachment *attachment)
{
	enum code_fault fault;
	uint32_t culprit = 0;

	do {
		make_plan(attachments, attachment);
		if (attachment->plan.refusal)
			return;
		fault = probe_guard_check_code(attachments->guard, NULL, &attachment->plan,
					       &culprit);
	} while (avoid_culprit(attachments, attachment, fault, culprit));
	refuse(attachment, fault);
}

static void take_sites(struct attachments *attachments, struct attachment *attachment)
{
	struct plan *plan = &attachment->plan;

	for (size_t i = 0; !plan->refusal && i <= plan->exits.count; i++) {
		const struct planned_site *site = i ? &plan->exits.items[i - 1] : &plan->entry;
		int64_t number = site_links_take(attachments->links, site);

		if (number < 0) {
			plan->refusal = "the run has reached its limit of probed instructions";
			return;
		}
		vec_push(&attachment->sites, (uint32_t)number);
		if (!site_links_was_ever_probed(attachments->links, (uint32_t)number))
			refuse(attachment, probe_guard_check_new_site(attachments->guard, NULL,
								      site->location));
		else if (!site_links_has_link(attachments->links, (uint32_t)number))
			refuse(attachment,
			       probe_guard_check_page(attachments->guard, NULL, site->location));
	}
}

struct attachment *attachments_prepare(struct attachments *attachments, const struct order *order)
{
	struct attachment *attachment = NEW(struct attachment);

	attachment->order = *order;
	make_checked_plan(attachments, attachment);
	take_sites(attachments, attachment);
	return attachment;
}

static int place(struct attachments *attachments, struct attachment **group, size_t count)
{
	id_list numbers = { 0 };

	for (size_t i = 0; i < count; i++)
		if (!group[i]->plan.refusal)
			vec_each(number, &group[i]->sites)
				vec_push(&numbers, *number);

	int status = site_links_place(attachments->links, &numbers);

	vec_free(&numbers);
	return status;
}

/* One instruction that the kernel refuses fails a whole link, so then try each function alone. */
void attachments_place(struct attachments *attachments, struct attachment **group, size_t count)
{
	if (!place(attachments, group, count))
		return;
	for (size_t i = 0; i < count; i++) {
		int status = place(attachments, &group[i], 1);

		if (status)
			group[i]->plan.refusal = links_explain(status);
		/* Another process may come to have the module. */
		group[i]->may_retry |= status == -ESRCH;
	}
}

/* Whether the two differ only in that the new one was asked to end its calls in the callers. */
static bool only_moves_exits(const struct attachment *old, const struct attachment *attachment)
{
	return old && !old->is_outdated && !old->order.prefers_callers &&
	       old->order.is_named == attachment->order.is_named &&
	       attachment->order.prefers_callers &&
	       old->order.keeps_arguments == attachment->order.keeps_arguments &&
	       old->order.only_counts == attachment->order.only_counts;
}

/* Makes it the function's attachment, in place of `old`, which may be NULL or itself. */
static void install(struct attachments *attachments, struct attachment *attachment,
		    struct attachment *old)
{
	/* A later plan need not search for the callers in vain again. */
	attachment->order.prefers_callers = ends_in_callers(attachment);
	if (attachment == old)
		return;
	if (old && (old->replaced || (ends_in_callers(old) && !ends_in_callers(attachment)))) {
		attachment->replaced = old;
		attachments->retire_at = clock_now() + LINGERING;
	} else {
		discard(attachments, old);
	}
	map_put_pointer(&attachments->by_function, attachment->order.function, attachment);
}

struct attach_result attachments_complete(struct attachments *attachments,
					  struct attachment *attachment, const char *obstacle)
{
	struct plan *plan = &attachment->plan;
	uint32_t function = attachment->order.function, culprit;
	struct attachment *old = map_get_pointer(&attachments->by_function, function);
	bool is_move = only_moves_exits(old, attachment);

	if (obstacle) {
		plan->refusal = obstacle;
		attachment->may_retry = true;
	} else if (!plan->refusal) {
		enum code_fault fault =
			probe_guard_check_breakpoints(attachments->guard, NULL, plan, &culprit);

		refuse(attachment, fault);
		attachment->may_retry |= avoid_culprit(attachments, attachment, fault, culprit);
	}
	/* A caller that can take no probe is no reason to stop tracing the function. */
	if (plan->refusal && is_move && !obstacle && ends_in_callers(attachment)) {
		discard(attachments, attachment);
		attachment = old;
		plan = &old->plan;
	}
	attachment->may_retry |= plan->refusal && ends_in_callers(attachment);

	const struct attach_result result = { .function = function,
					      .refusal = plan->refusal,
					      .why_untimed = plan->why_untimed,
					      .may_retry = attachment->may_retry,
					      .only_moves_exits = is_move,
					      .site = plan->refusal ? 0
								    : attachment->sites.items[0],
					      .probes = (uint32_t)attachment->sites.count,
					      .depth = plan->entry_depth,
					      .flags = plan->flags,
					      .placed_at = clock_now() };

	if (plan->refusal) {
		attachments_detach(attachments, function);
		discard(attachments, attachment);
	} else {
		install(attachments, attachment, old);
	}
	return result;
}

void attachments_change_lending(struct attachments *attachments, const struct order *order)
{
	map_put(&attachments->lending, order->function,
		order->kind == ORDER_LEND    ? LENDS_TO_ALL
		: order->kind == ORDER_SPARE ? LENDS_TO_NAMED
					     : LENDS_TO_NONE);
}

static bool has_lending_changed(const struct attachments *attachments,
				const struct attachment *attachment)
{
	vec_each(id, &attachment->plan.borrowed)
		if (!lends_to(attachments, *id, attachment))
			return true;
	vec_each(id, &attachment->declined)
		if (lends_to(attachments, *id, attachment))
			return true;
	return false;
}

/* Returns whether it had any. */
static bool return_exits(struct attachments *attachments, struct attachment *attachment)
{
	struct plan *plan = &attachment->plan;
	size_t count = plan->exits.count, kept = 0;

	for (size_t i = 0; i < count; i++) {
		const struct planned_site *exit = &plan->exits.items[i];

		if (exit->home != plan->entry.home &&
		    !lends_to(attachments, exit->home, attachment)) {
			site_links_release(attachments->links, attachment->sites.items[i + 1],
					   exit->exit);
			continue;
		}
		plan->exits.items[kept++] = *exit;
		attachment->sites.items[kept] = attachment->sites.items[i + 1];
	}
	plan->exits.count = kept;
	attachment->sites.count = kept + 1;
	return kept < count;
}

void attachments_return_exits(struct attachments *attachments, attach_result_list *results)
{
	map_each(entry, &attachments->by_function) {
		struct attachment *attachment = entry->pointer;

		attachment->is_outdated |= has_lending_changed(attachments, attachment);
		/* Those in callers are hit only about as often as the function is, so they wait. */
		if (attachment->is_outdated && !ends_in_callers(attachment) &&
		    return_exits(attachments, attachment))
			vec_push(results,
				 { .function = attachment->order.function, .lacks_exits = true });
	}
}

struct attachment *attachments_replan_next(struct attachments *attachments)
{
	map_each(entry, &attachments->by_function) {
		const struct attachment *attachment = entry->pointer;

		if (attachment->is_outdated)
			return attachments_prepare(attachments, &attachment->order);
	}
	return NULL;
}

id_list attachments_find_callees(struct attachments *attachments, uint32_t function)
{
	struct attachment *attachment = NEW(struct attachment);

	attachment->order = (struct order){ .kind = ORDER_FIND_CALLEES, .function = function };
	make_plan(attachments, attachment);

	id_list callees = attachment->plan.callees;

	attachment->plan.callees = (id_list){ 0 };
	discard(attachments, attachment);
	return callees;
}

bool attachments_have(const struct attachments *attachments, uint32_t function)
{
	return map_get_pointer(&attachments->by_function, function);
}

void attachments_list(const struct attachments *attachments, id_list *functions)
{
	map_each(entry, &attachments->by_function)
		vec_push(functions, (uint32_t)entry->key);
}

static enum code_fault find_fault(struct probe_guard *guard, const struct plan *plan,
				  struct recheck recheck, uint32_t *culprit)
{
	enum code_fault fault = CODE_SOUND;

	if (recheck.checks & CHECK_CODE)
		fault = probe_guard_check_code(guard, recheck.only, plan, culprit);
	for (size_t i = 0; !fault && (recheck.checks & CHECK_NEW_SITES) && i <= plan->exits.count;
	     i++) {
		const struct planned_site *site = i ? &plan->exits.items[i - 1] : &plan->entry;

		*culprit = site->home;
		fault = probe_guard_check_new_site(guard, recheck.only, site->location);
	}
	if (!fault && (recheck.checks & CHECK_BREAKPOINTS))
		fault = probe_guard_check_breakpoints(guard, recheck.only, plan, culprit);
	return fault;
}

void attachments_recheck(struct attachments *attachments, uint32_t function, struct recheck recheck,
			 attach_result_list *results)
{
	struct attachment *attachment = map_get_pointer(&attachments->by_function, function);
	uint32_t culprit = 0;

	if (!attachment)
		return;

	const struct probed_process *binder =
		probe_guard_find(attachments->guard, attachment->bound_by);

	attachment->is_outdated |= has_lending_changed(attachments, attachment);
	if (attachment->unbound.count)
		attachment->is_outdated |=
			binder ? bindings_have_changed(&binder->process, &attachment->unbound)
			       : attachments->guard->processes.count > 0;

	enum code_fault fault =
		find_fault(attachments->guard, &attachment->plan, recheck, &culprit);

	if (recheck.only && recheck.only->has_shadow_stack && !attachment->has_shadow_stack)
		vec_push(results, { .function = function,
				    .refusal = "a process with a shadow stack needs other probes",
				    .may_retry = true });
	/* An unloading is dealt with when the new mappings arrive. */
	else if (fault == CODE_SOUND || fault == CODE_UNLOADED)
		return;
	else
		vec_push(results, { .function = function,
				    .refusal = code_fault_explain(fault),
				    .may_retry = culprit != attachment->plan.entry.home });
	attachments_detach(attachments, function);
}
