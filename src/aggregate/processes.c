#include "aggregate/processes.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"

#define MAX_PROGRAMS 1000
/* The last of a process's CPU time is known only when its parent has waited for it. */
#define KEPT_AFTER_END SECOND

static void free_process(struct process_account *process)
{
	free(process->command);
	free(process->program);
	map_free(&process->calls_by_frame);
	map_free(&process->outermost_by_stack);
	map_free(&process->loose_by_frame);
	time_sheet_free(&process->other_times);
	time_sheet_free(&process->suspended_times);
	pools_free(&process->other_calls);
	free(process);
}

void processes_free(struct processes *processes)
{
	vec_each(process, &processes->all)
		free_process(*process);
	vec_free(&processes->all);
	map_free(&processes->by_pid);
	map_free(&processes->by_program);
}

struct process_account *processes_find(const struct processes *processes, uint32_t pid)
{
	return map_get_pointer(&processes->by_pid, pid);
}

static struct process_account *add_account(struct processes *processes)
{
	vec_push(&processes->all, NEW(struct process_account));
	return *vec_last(&processes->all);
}

struct process_account *processes_add(struct processes *processes, uint32_t pid)
{
	struct process_account *process = add_account(processes);

	process->pid = pid;
	map_put_pointer(&processes->by_pid, pid, process);
	return process;
}

static bool replace_text(char **kept, const char *raw)
{
	char *text = raw ? text_clean(raw) : NULL;

	if (!text || (*kept && strcmp(*kept, text) == 0)) {
		free(text);
		return false;
	}
	free(*kept);
	*kept = text;
	return true;
}

void processes_rename(struct process_account *process, const char *command, const char *program)
{
	if (replace_text(&process->command, command))
		process->is_reported = false;
	if (replace_text(&process->program, program))
		process->is_reported = false;
}

void processes_give_number(struct processes *processes, struct process_account *process)
{
	if (!process->number)
		process->number = ++processes->numbers;
}

struct process_account *processes_holder(struct processes *processes,
					 struct process_account *process)
{
	if (process->number)
		return process;

	const char *program = process->program ? process->program : "";
	uint64_t key = text_hash(program, strlen(program), 0);

	if (!map_get(&processes->by_program, key) && processes->by_program.count >= MAX_PROGRAMS) {
		program = "[other programs]";
		key = 0;
	}

	struct process_account *holder = map_get_pointer(&processes->by_program, key);

	if (!holder) {
		holder = add_account(processes);
		holder->command = string_format(OTHER_PROCESSES_FORMAT, program);
		holder->program = string_copy(program);
		processes_give_number(processes, holder);
		map_put_pointer(&processes->by_program, key, holder);
	}
	return holder;
}

static void report_others(struct process_account *process, struct interval *interval)
{
	uint32_t number = shared_thread_of(process->number);
	size_t rows = interval->times.count + interval->calls.count;

	pools_share_time(&process->other_calls, &process->other_times, &process->suspended_times);
	time_sheet_report(&process->other_times, number, interval);
	pools_report_calls(&process->other_calls, number, interval);
	if (rows == interval->times.count + interval->calls.count ||
	    process->has_introduced_others || number == OTHER_THREADS)
		return;
	process->has_introduced_others = true;
	vec_push(&interval->threads, { .number = number,
				       .name = string_copy(OTHER_THREADS_NAME),
				       .process = process->number });
}

/* No thread spends the time of a suspended fiber, so it has a stand-in. */
static void report_suspended(struct process_account *process, uint32_t *thread_numbers,
			     struct interval *interval)
{
	if (process->suspended_times.rows.count && !process->suspended_thread) {
		process->suspended_thread = ++*thread_numbers;
		vec_push(&interval->threads, { .number = process->suspended_thread,
					       .name = string_copy("[suspended calls]"),
					       .process = process->number });
	}
	vec_each(row, &process->suspended_times.rows)
		interval->vitals.suspended_ns += row->wait_ns;
	time_sheet_report(&process->suspended_times, process->suspended_thread, interval);
}

static void report_process(struct process_account *process, uint32_t *thread_numbers,
			   struct interval *interval)
{
	if (!process->is_reported)
		vec_push(&interval->processes,
			 { .number = process->number,
			   .pid = (int32_t)process->pid,
			   .parent = (int32_t)process->parent,
			   .command = string_copy(process->command ? process->command : ""),
			   .program = string_copy(process->program ? process->program : "") });
	process->is_reported = true;
	if (process->cpu_ns > process->reported_cpu_ns)
		vec_push(&interval->process_times,
			 { process->number, process->cpu_ns - process->reported_cpu_ns });
	process->reported_cpu_ns = process->cpu_ns;
	report_others(process, interval);
	report_suspended(process, thread_numbers, interval);
}

static void forget_ended(struct processes *processes, uint64_t time)
{
	size_t kept = 0;

	vec_each(place, &processes->all) {
		struct process_account *process = *place;

		if (!process->ended_at || process->threads ||
		    time < process->ended_at + KEPT_AFTER_END) {
			processes->all.items[kept++] = process;
			continue;
		}
		if (processes_find(processes, process->pid) == process)
			map_remove(&processes->by_pid, process->pid);
		free_process(process);
	}
	processes->all.count = kept;
}

void processes_report(struct processes *processes, uint32_t *thread_numbers, uint64_t time,
		      struct interval *interval)
{
	/* By index, because a holder may be added on the way. */
	for (size_t i = 0; i < processes->all.count; i++) {
		struct process_account *process = processes->all.items[i];

		if (process->number || process->cpu_ns == process->reported_cpu_ns)
			continue;
		processes_holder(processes, process)->cpu_ns +=
			process->cpu_ns - process->reported_cpu_ns;
		process->reported_cpu_ns = process->cpu_ns;
	}
	vec_each(process, &processes->all)
		if ((*process)->number)
			report_process(*process, thread_numbers, interval);
	forget_ended(processes, time);
}
