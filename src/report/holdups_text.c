/* The text report's lists of stalls and of waits for locks. */
#include "report/report.h"

#include <inttypes.h>

#include "view/holdups.h"
#include "view/outline.h"

#define TOP_STALLS 20
#define TOP_LOCK_WAITS 5

static struct short_text duration(const struct report *report, uint64_t ns)
{
	return units_duration_in(ns, (struct time_format){ report->options->unit,
							   report->profile->history->run.cpu_hz });
}

static void print_path(const struct report *report, uint32_t node)
{
	char *path = outline_path(report->profile, node, " > ");

	fprintf(report->out, "%s\n", path);
	free(path);
}

static void print_stall(const struct report *report, const struct stall *stall)
{
	const struct history *history = report->profile->history;
	char *length = string_format("%s%s", stall->is_estimated ? "~" : "",
				     duration(report, stall->duration_ns).text);

	fprintf(report->out, "%9s %9s %9s %9s  %s %8d  ", length,
		duration(report, stall->cpu_ns).text, duration(report, stall->runqueue_ns).text,
		duration(report, stall_blocked_ns(stall)).text,
		run_time_of_day(&history->run, stall->start_ns).text,
		catalog_thread(&history->catalog, stall->thread)->tid);
	print_path(report, stall->node);
	free(length);
}

static void print_stalls(const struct report *report)
{
	const struct stall_log *log = &report->profile->holdups.stalls;

	if (!log->count)
		return;
	fprintf(report->out, "\nStalls: %" PRIu64 "%s\n%9s %9s %9s %9s  %-11s %8s  PATH\n",
		log->count, log->count > TOP_STALLS ? ". The longest:" : "", "LENGTH", "CPU",
		"RUN QUEUE", "BLOCKED", "TIME OF DAY", "THREAD");
	for (size_t i = 0; i < MIN(log->longest.count, TOP_STALLS); i++)
		print_stall(report, &log->longest.items[i].stall);
}

static void print_lock_wait(const struct report *report, const struct blocker_row *row)
{
	char *time = string_format("~%s", duration(report, row->wait_ns).text);

	fprintf(report->out, "%9s  waiter: ", time);
	print_path(report, row->waiter);
	fprintf(report->out, "%9s  holder: ", "");
	if (row->holder == ROOT_NODE)
		fprintf(report->out, "%s\n", unknown_holder_text(row).text);
	else
		print_path(report, row->holder);
	free(time);
}

static void print_lock_waits(const struct report *report)
{
	const blocker_list *waits = &report->profile->holdups.main_lock_waits;

	if (waits->count)
		fputs("\nWaits for locks\n", report->out);
	for (size_t i = 0; i < MIN(waits->count, TOP_LOCK_WAITS); i++)
		print_lock_wait(report, &waits->items[i]);
}

void report_write_holdups(const struct report *report)
{
	print_stalls(report);
	print_lock_waits(report);
}
