#include "aggregate/stalls/incidents.h"

#include <string.h>

/* A few time slices, which any busy host makes a thread wait. */
#define LEAST_STARVATION (20 * MILLISECOND)
/* A shortage that goes on is reported in pieces, or it would not be seen until it ended. */
#define LONGEST_STARVATION (5 * SECOND)
/* A thread that gets half of a CPU is slow, but not stalled. */
#define PROGRESS_WEIGHT_PERCENT 150
/* A shortage is over once the thread has made up this much of it. */
#define RECOVERY (12 * (int64_t)MILLISECOND)

void incidents_free(struct incidents *incidents)
{
	vec_each(incident, &incidents->held)
		vec_free(&incident->record.times);
	vec_free(&incidents->held);
	vec_free(&incidents->starvation.trail);
}

static void add_up(struct stall_record *record, const struct paths *paths)
{
	struct stall *stall = &record->stall;

	stall->duration_ns = stall->cpu_ns = stall->runqueue_ns = 0;
	vec_each(row, &record->times) {
		stall->duration_ns += row->cpu_ns + row->wait_ns;
		stall->cpu_ns += row->cpu_ns;
		stall->runqueue_ns += row->runqueue_ns;
	}
	stall->node = trail_find_cause(paths, &record->times);
}

static bool is_below(const struct paths *paths, uint32_t node, uint32_t top)
{
	while (node > top)
		node = paths_at(paths, node)->info.parent;
	return node == top;
}

static void drop_rows_below(struct stall_record *record, const struct paths *paths, uint32_t call)
{
	size_t kept = 0;

	vec_each(row, &record->times)
		if (!is_below(paths, row->node, call))
			record->times.items[kept++] = *row;
	record->times.count = kept;
	add_up(record, paths);
}

/* Its rows are in no order of time, so each changes by the same share. */
static void resize(struct stall_record *record, const struct paths *paths, uint64_t ns)
{
	uint64_t whole = record->stall.duration_ns;

	vec_each(row, &record->times) {
		row->cpu_ns = proportion(row->cpu_ns, ns, whole);
		row->wait_ns = proportion(row->wait_ns, ns, whole);
		row->runqueue_ns = proportion(row->runqueue_ns, ns, whole);
	}
	record->stall.is_estimated = true;
	add_up(record, paths);
}

/* Samples cannot tell a call that ended from one that a stray look found elsewhere for a moment. */
static bool goes_on_in(const struct incident *incident, const struct stall *next)
{
	const struct stall *stall = &incident->record.stall;
	uint64_t gap = next->start_ns - incident_end(incident);

	return !incident->is_starvation && !incident->is_tentative && stall->is_estimated &&
	       next->is_estimated && stall->node == next->node && gap < LONGEST_INTERRUPTION &&
	       4 * gap < stall->duration_ns + next->duration_ns;
}

/* Frees the second part. */
static void join(struct stall_record *record, struct stall_record *next, const struct paths *paths)
{
	resize(record, paths, next->stall.start_ns - record->stall.start_ns);
	vec_each(row, &record->times)
		vec_push(&next->times, *row);
	record->times.count = 0;
	trail_condense(paths, (struct stretch){ next->times.items, next->times.count, ROOT_NODE },
		       &record->times);
	vec_free(&next->times);
	add_up(record, paths);
}

void incidents_add(struct incidents *incidents, const struct paths *paths,
		   struct stall_record record, bool is_tentative)
{
	uint64_t start = record.stall.start_ns;

	incidents_end_starvation(incidents, paths);
	while (incidents->held.count && incident_end(vec_last(&incidents->held)) > start) {
		struct incident *last = vec_last(&incidents->held);
		uint64_t before = saturating_sub(start, last->record.stall.start_ns);

		if (last->is_starvation && !is_tentative)
			drop_rows_below(&last->record, paths, record.stall.node);
		resize(&last->record, paths, MIN(before, last->record.stall.duration_ns));
		if (last->record.stall.duration_ns < LEAST_STARVATION) {
			vec_free(&last->record.times);
			incidents->held.count--;
		}
	}
	add_up(&record, paths);
	if (!is_tentative && incidents->held.count &&
	    goes_on_in(vec_last(&incidents->held), &record.stall))
		join(&vec_last(&incidents->held)->record, &record, paths);
	else
		vec_push(&incidents->held, { .record = record, .is_tentative = is_tentative });
}

static void remove_incident(struct incidents *incidents, struct incident *incident)
{
	memmove(incident, incident + 1,
		(size_t)(vec_last(&incidents->held) - incident) * sizeof(*incident));
	incidents->held.count--;
}

void incidents_settle(struct incidents *incidents, bool is_stall)
{
	vec_each(incident, &incidents->held) {
		if (!incident->is_tentative)
			continue;
		incident->is_tentative = false;
		if (!is_stall) {
			vec_free(&incident->record.times);
			remove_incident(incidents, incident);
		}
		return;
	}
}

uint64_t incidents_claim_since(const struct incidents *incidents, uint64_t start, bool only_exact)
{
	uint64_t claimed = 0;

	for (size_t i = incidents->held.count; i-- > 0;) {
		const struct incident *incident = &incidents->held.items[i];
		const struct stall *stall = &incident->record.stall;

		if (incident_end(incident) <= start)
			break;
		if (!incident->is_starvation && !incident->is_tentative &&
		    !(only_exact && stall->is_estimated))
			claimed += MIN(stall->duration_ns - stall->runqueue_ns,
				       incident_end(incident) - start);
	}
	return claimed;
}

void incidents_end_starvation(struct incidents *incidents, const struct paths *paths)
{
	struct starvation *run = &incidents->starvation;
	struct stall_record record = { .stall = { .start_ns = run->start_ns,
						  .is_estimated = true } };

	if (run->best_withheld_ns >= LEAST_STARVATION) {
		trail_condense(paths,
			       (struct stretch){ run->trail.items, run->best_rows, ROOT_NODE },
			       &record.times);
		add_up(&record, paths);
		vec_push(&incidents->held, { .record = record, .is_starvation = true });
	}
	run->trail.count = run->best_rows = 0;
	run->lead_ns = run->best_lead_ns = 0;
	run->withheld_ns = run->best_withheld_ns = 0;
}

static void condense_starvation(struct starvation *run, const struct paths *paths)
{
	stall_time_list rows = { 0 };

	trail_condense(paths, (struct stretch){ run->trail.items, run->trail.count, ROOT_NODE },
		       &rows);
	vec_free(&run->trail);
	run->trail = rows;
}

void incidents_pass_time(struct incidents *incidents, const struct paths *paths, uint64_t start,
			 struct stall_time row, uint64_t stopped_ns)
{
	struct starvation *run = &incidents->starvation;
	uint64_t length = row.cpu_ns + row.wait_ns, withheld = row.runqueue_ns + stopped_ns;
	int64_t gain =
		(int64_t)withheld - (int64_t)((length - withheld) * PROGRESS_WEIGHT_PERCENT / 100);

	if (!run->lead_ns && gain <= 0)
		return;
	if (!run->lead_ns)
		run->start_ns = start;
	trail_add(&run->trail, run->best_rows, row);
	run->lead_ns += gain;
	run->withheld_ns += withheld;
	if (run->lead_ns > run->best_lead_ns) {
		if (run->trail.count > 4 * (size_t)MAX_CONDENSED_ROWS)
			condense_starvation(run, paths);
		run->best_lead_ns = run->lead_ns;
		run->best_withheld_ns = run->withheld_ns;
		run->best_rows = run->trail.count;
	}
	if (run->lead_ns <= MAX(run->best_lead_ns - RECOVERY, 0) ||
	    start + length >= run->start_ns + LONGEST_STARVATION)
		incidents_end_starvation(incidents, paths);
}

void incidents_release(struct incidents *incidents, uint32_t thread, struct stall_log *log)
{
	struct incident *first = incidents->held.items;

	first->record.stall.thread = thread;
	stall_log_add(log, first->record);
	remove_incident(incidents, first);
}
