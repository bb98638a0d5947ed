#include "model/stall_log.h"

static void drop_excess(struct stall_log *log)
{
	size_t counts[2] = { 0 }, kept = 0;

	vec_each(record, &log->longest) {
		if (counts[stall_is_in_runqueue(&record->stall)]++ < MAX_STALLS_OF_A_KIND)
			log->longest.items[kept++] = *record;
		else
			vec_free(&record->times);
	}
	log->longest.count = kept;
}

void stall_log_add(struct stall_log *log, struct stall_record record)
{
	size_t at = log->longest.count;

	vec_push(&log->longest, record);
	for (; at && log->longest.items[at - 1].stall.duration_ns < record.stall.duration_ns; at--)
		log->longest.items[at] = log->longest.items[at - 1];
	log->longest.items[at] = record;
	log->count++;
	drop_excess(log);
}

void stall_log_add_interval(struct stall_log *log, const struct interval *interval)
{
	if (!interval->stalls.count)
		return;

	stall_time_list *times = memory_zeroed(interval->stalls.count, sizeof(*times));

	vec_each(row, &interval->stall_times)
		vec_push(&times[row->place], *row);
	for (size_t i = 0; i < interval->stalls.count; i++)
		stall_log_add(log, (struct stall_record){ interval->stalls.items[i], times[i] });
	free(times);
}

struct stall_log stall_log_copy(const struct stall_log *log)
{
	struct stall_log copy = { .count = log->count };

	vec_each(record, &log->longest) {
		vec_push(&copy.longest, { .stall = record->stall });
		vec_assign(&vec_last(&copy.longest)->times, record->times.items,
			   record->times.count);
	}
	return copy;
}

void stall_log_free(struct stall_log *log)
{
	vec_each(record, &log->longest)
		vec_free(&record->times);
	vec_free(&log->longest);
	log->count = 0;
}
