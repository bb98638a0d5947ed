#include "probes/keeper_process.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/system/detach.h"
#include "probes/covers.h"

#define SETTLING_GAP (2 * MILLISECOND)
#define REVIEW_GAP (50 * MILLISECOND)

/* The first cover that no further review will close by itself. NULL if there is none. */
static const struct cover *settle(struct keeper *keeper)
{
	const struct timespec gap = clock_timespec(SETTLING_GAP);

	for (;; nanosleep(&gap, NULL)) {
		bool is_settled = true;

		keeper_review(keeper, (struct probe_test){ 0 });
		vec_each(cover, &keeper->covers)
			is_settled &= (*cover)->state == COVER_TRACED ||
				      (*cover)->state == COVER_SHARED ||
				      (*cover)->state == COVER_PATCHED;
		if (is_settled)
			break;
	}
	return keeper->covers.count ? keeper->covers.items[0] : NULL;
}

void keeper_let_go(struct keeper *keeper)
{
	if (!keeper || keeper->idle_program < 0)
		return;
	keeper->lingering_ns = 0;
	settle(keeper);
}

static pid_t start_process(struct keeper *keeper)
{
	descriptor_list kept = { 0 };

	vec_push(&kept, keeper->idle_program);
	vec_each(process, &keeper->processes)
		vec_push(&kept, (*process)->process.pidfd);
	vec_each(cover, &keeper->covers) {
		vec_push(&kept, (*cover)->file_fd);
		vec_each(fd, &(*cover)->registrations)
			vec_push(&kept, *fd);
	}

	link_closer_wait(keeper->closer);

	pid_t pid = detach("proftop-keeper", &kept);
	const struct timespec gap = clock_timespec(REVIEW_GAP);

	vec_free(&kept);
	if (pid != 0)
		return pid;
	while (settle(keeper))
		nanosleep(&gap, NULL);
	link_closer_wait(keeper->closer);
	_exit(EXIT_SUCCESS);
}

/* The caller frees it. */
static char *describe_danger(const struct cover *cover)
{
	pid_t pid = cover->copies.items[0].owner->process.pid;

	vec_each(copy, &cover->copies) {
		const struct debugger *tracer = &copy->owner->debugger;

		if (cover->state == COVER_TRACED && tracer->pid)
			return string_format(
				"%s (%d) may have saved a probe's breakpoint in process %d",
				tracer->name, tracer->pid, copy->owner->process.pid);
	}
	return cover->state == COVER_PATCHED
		       ? string_format("process %d patches code that had a probe", pid)
		       : string_format("process %d still has a breakpoint where a probe was", pid);
}

static char *explain(const struct cover *cover, pid_t keeper_pid)
{
	char *danger = describe_danger(cover);
	char *text = keeper_pid < 0
			     ? string_format("%s, and could die of SIGTRAP; no process could be "
					     "started to prevent that",
					     danger)
			     : string_format("%s, so proftop-keeper (%d) stays to keep that "
					     "harmless, and ends by itself",
					     danger, keeper_pid);

	free(danger);
	return text;
}

char *keeper_finish(struct keeper *keeper)
{
	if (!keeper)
		return NULL;
	keeper->lingering_ns = 0;

	const struct cover *held = settle(keeper);
	char *notice = held ? explain(held, start_process(keeper)) : NULL;

	keeper_destroy(keeper);
	return notice;
}
