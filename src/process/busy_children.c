#include "process/busy_children.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/system/console.h"
#include "process/census.h"

#define LEAST_CPU_NS (50 * MILLISECOND)
#define LEAST_SHARE 0.05 /* of one CPU */
#define MOST_NAMED 3

/* The live descendants, and in `*sum_ns` the CPU time of all that there have been. */
static process_choice_list list_descendants(const id_list *targets, uint64_t *sum_ns)
{
	process_choice_list census = census_take(false), descendants = { 0 };
	struct map pids = { 0 };

	*sum_ns = 0;
	vec_each(pid, targets)
		map_put(&pids, *pid, 1);
	census_add_descendants(&census, &pids);
	vec_each(pid, targets) {
		struct process_choice target = { 0 };

		map_remove(&pids, *pid);
		census_take_one((pid_t)*pid, &target);
		*sum_ns += target.children_cpu_ns;
		process_choice_free(&target);
	}
	vec_each(choice, &census) {
		if (!map_get(&pids, (uint64_t)choice->pid))
			continue;
		*sum_ns += choice->cpu_ns + choice->children_cpu_ns;
		vec_push(&descendants, *choice);
		*choice = (struct process_choice){ 0 };
	}
	process_choice_list_free(&census);
	map_free(&pids);
	return descendants;
}

void busy_children_watch(struct busy_children *children, const id_list *targets)
{
	process_choice_list descendants = list_descendants(targets, &children->first_sum_ns);

	vec_assign(&children->targets, targets->items, targets->count);
	vec_each(child, &descendants)
		map_put(&children->first_cpu_ns, (uint64_t)child->pid, child->cpu_ns);
	children->started_at = clock_now();
	process_choice_list_free(&descendants);
}

static int compare_cpu(const void *a, const void *b)
{
	return COMPARE(((const struct process_choice *)b)->cpu_ns,
		       ((const struct process_choice *)a)->cpu_ns);
}

void busy_children_check(struct busy_children *children)
{
	if (!children->targets.count)
		return;

	uint64_t sum_ns;
	process_choice_list descendants = list_descendants(&children->targets, &sum_ns);
	uint64_t used = saturating_sub(sum_ns, children->first_sum_ns);
	double share = (double)used / (double)(clock_now() - children->started_at);
	char names[MOST_NAMED * 40] = "";

	vec_each(child, &descendants)
		child->cpu_ns = saturating_sub(
			child->cpu_ns, map_get(&children->first_cpu_ns, (uint64_t)child->pid));
	vec_sort(&descendants, compare_cpu);
	for (size_t i = 0; i < MIN(descendants.count, MOST_NAMED) && descendants.items[i].cpu_ns;
	     i++)
		snprintf(names + strlen(names), sizeof(names) - strlen(names), "%s%s %d",
			 i ? ", " : ", such as ", descendants.items[i].name,
			 descendants.items[i].pid);
	if (used >= LEAST_CPU_NS && share >= LEAST_SHARE) {
		console_say("child processes%s%s used %.0f%% of a CPU and are not in the report; "
			    "add --children to profile them too",
			    names, *names ? "," : "", 100 * share);
		busy_children_free(children);
	}
	process_choice_list_free(&descendants);
}

void busy_children_free(struct busy_children *children)
{
	vec_free(&children->targets);
	map_free(&children->first_cpu_ns);
}
