/* A profile's list of processes, and the samples of one that it is narrowed to. */
#include "view/build/steps.h"

#include "history/one_process.h"

static struct process_figures describe(const struct history *history, uint32_t number)
{
	struct process_info info = history_process(history, number);

	return (struct process_figures){ .number = number,
					 .pid = info.pid,
					 .command = string_copy(info.command) };
}

static int compare_numbers(const void *first, const void *second)
{
	const struct process_figures *a = first, *b = second;

	return COMPARE(a->number, b->number);
}

static bool is_alive_at(const struct thread_info *thread, uint64_t time)
{
	return thread->tid && thread->started_ns <= time &&
	       (!thread->ended_ns || thread->ended_ns > time);
}

static void list_processes(struct profile *profile, const struct tally *tally)
{
	const struct catalog *catalog = &profile->history->catalog;
	process_figures_list *list = &profile->processes.all;
	struct map places = { 0 }; /* in the list, plus one */

	vec_each(entry, &tally->entries) {
		uint32_t number = process_of_thread(catalog_thread(catalog, entry->thread));

		if (!map_get(&places, number)) {
			vec_push(list, describe(profile->history, number));
			map_put(&places, number, list->count);
		}

		struct process_figures *process = &list->items[map_get(&places, number) - 1];

		process->cpu_ns += entry->cpu_ns;
		process->wait_ns += entry->wait_ns;
		process->runqueue_ns += entry->runqueue_ns;
	}
	vec_each(thread, &catalog->threads) {
		uint64_t place = map_get(&places, process_of_thread(thread));

		if (place && is_alive_at(thread, tally->start_ns + tally->length_ns))
			list->items[place - 1].live_threads++;
	}
	vec_each(process, list)
		profile->processes.live += process->live_threads > 0;
	vec_sort(list, compare_numbers);
	map_free(&places);
}

static void narrow(struct profile *profile, const struct profile_options *options)
{
	const struct history *history = profile->history;
	uint64_t first = MAX(history->first, history->columns.first_row),
		 end = history_end(history);

	profile->processes.only = describe(history, options->process);
	vec_each(process, &profile->processes.all) {
		char *command = profile->processes.only.command;

		if (process->number == options->process)
			profile->processes.only = *process;
		profile->processes.only.command = command;
	}
	profile->processes.has_all_samples = options->with_all_samples;
	if (!options->with_all_samples) {
		end = profile->span.end;
		first = MAX(history->first, saturating_sub(end, TREND_LENGTH));
	}
	one_process_columns(history, options->process, first, end, &profile->processes.samples);
}

void profile_build_processes(struct profile *profile, const struct tally *tally,
			     const struct profile_options *options)
{
	list_processes(profile, tally);
	profile->processes.has_all_samples = true;
	if (options->process)
		narrow(profile, options);
}

void profile_free_processes(struct profile *profile)
{
	vec_each(process, &profile->processes.all)
		free(process->command);
	vec_free(&profile->processes.all);
	free(profile->processes.only.command);
	columns_free(&profile->processes.samples);
}
