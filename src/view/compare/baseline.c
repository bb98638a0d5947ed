#include "view/compare/baseline.h"

#include <string.h>

#include "base/text.h"
#include "view/build/idle_threads.h"
#include "view/compare/function_match.h"

static void match_functions(struct baseline *baseline, const struct history *history,
			    struct interval *additions)
{
	info_list gone = function_match(baseline->history, history, &baseline->functions);
	uint32_t next_id = (uint32_t)INT32_MAX + 1; /* no recording has these */

	vec_each(entry, &gone) {
		const struct function_info *info = *entry;

		map_put(&baseline->functions, info->id, next_id);
		vec_push(&additions->functions, { .id = next_id++,
						  .kind = info->kind,
						  .name = string_copy(info->name),
						  .full_name = string_copy_if_any(info->full_name),
						  .module = string_copy_if_any(info->module),
						  .symbol = string_copy_if_any(info->symbol),
						  .offset = info->offset,
						  .language = string_copy_if_any(info->language),
						  .runtime = string_copy_if_any(info->runtime),
						  .is_own = info->is_own });
	}
	vec_free(&gone);
}

static uint64_t next_of_program(struct map *seen, struct process_info process)
{
	return match_next_twin(seen,
			       text_hash(process.program, strlen(process.program), !process.pid));
}

/* The first processes go together, and then the nth of a program with the nth of that program. */
static void match_processes(struct baseline *baseline, const struct history *history,
			    struct interval *additions)
{
	struct map offered = { 0 }, seen = { 0 };
	uint32_t last_number = FIRST_PROCESS;

	vec_each(known, &history->catalog.processes) {
		last_number = MAX(last_number, known->number);
		if (known->number != FIRST_PROCESS)
			map_put(&offered,
				next_of_program(&seen, history_process(history, known->number)),
				known->number);
	}
	map_clear(&seen);
	map_put(&baseline->processes, FIRST_PROCESS, FIRST_PROCESS);
	vec_each(old, &baseline->history->catalog.processes) {
		if (old->number == FIRST_PROCESS)
			continue;

		struct process_info process = history_process(baseline->history, old->number);
		uint32_t number = (uint32_t)map_get(&offered, next_of_program(&seen, process));

		if (!number) {
			number = ++last_number;
			vec_push(&additions->processes,
				 { .number = number,
				   .pid = process.pid,
				   .command = string_copy(process.command),
				   .program = string_copy(process.program) });
		}
		map_put(&baseline->processes, old->number, number);
	}
	baseline->first_added_process =
		additions->processes.count ? additions->processes.items->number : UINT32_MAX;
	map_free(&offered);
	map_free(&seen);
}

static uint64_t next_of_name(struct map *seen, const struct thread_info *thread)
{
	return match_next_twin(seen, text_hash(thread->name, strlen(thread->name), 0));
}

/* Thread IDs mean nothing across runs. The nth thread of a name goes with the nth of that name. */
static void match_threads(struct baseline *baseline, const struct catalog *catalog,
			  struct interval *additions)
{
	const struct catalog *old = &baseline->history->catalog;
	struct map offered = { 0 }, seen = { 0 };
	uint32_t last_number = vec_last(&catalog->threads)->number;

	for (size_t i = 1; i < catalog->threads.count; i++)
		map_put(&offered, next_of_name(&seen, &catalog->threads.items[i]),
			catalog->threads.items[i].number);
	map_clear(&seen);
	for (size_t i = 1; i < old->threads.count; i++) {
		const struct thread_info *thread = &old->threads.items[i];
		uint32_t number = (uint32_t)map_get(&offered, next_of_name(&seen, thread));

		if (!number) {
			number = ++last_number;
			vec_push(&additions->threads,
				 { .number = number,
				   .tid = thread->tid,
				   .name = string_copy(thread->name),
				   .process = (uint32_t)map_get(&baseline->processes,
								process_of_thread(thread)),
				   .started_ns = UINT64_MAX /* it never ran here */ });
		}
		map_put(&baseline->threads, thread->number, number);
	}
	map_free(&offered);
	map_free(&seen);
}

static void keep_idle_threads(struct map *idle, const struct map *verdicts)
{
	map_each(verdict, verdicts)
		map_put(idle, verdict->key, verdict->value == THREAD_IS_IDLE);
}

/* A thread that is busy in either run is compared in both. */
static void find_idle_threads(struct baseline *baseline, const struct history *history)
{
	const struct history *earlier = baseline->history;
	struct map before = idle_threads_judge(&earlier->catalog, &earlier->since_reset);
	struct map now = idle_threads_judge(&history->catalog, &history->since_reset);

	keep_idle_threads(&baseline->earlier.idle_threads, &before);
	keep_idle_threads(&baseline->newer.idle_threads, &now);
	map_each(pair, &baseline->threads) {
		if (map_get(&now, pair->value) == THREAD_IS_BUSY)
			map_remove(&baseline->earlier.idle_threads, pair->key);
		if (map_get(&before, pair->key) == THREAD_IS_BUSY)
			map_remove(&baseline->newer.idle_threads, pair->value);
	}
	map_free(&before);
	map_free(&now);
}

static int check_units(const struct history *history, const struct basis *basis, const char *which,
		       struct error *error)
{
	struct profile *profile = profile_of_tally(
		history, &history->since_reset,
		&(struct profile_options){ .frames = FRAMES_INTERPRETER, .basis = basis });
	int status = profile->units > 0 ? 0 : basis_explain(basis, profile, which, error);

	profile_destroy(profile);
	return status;
}

static void baseline_destroy(struct baseline *baseline)
{
	for (size_t frames = 0; frames < ARRAY_SIZE(baseline->profiles); frames++)
		for (enum grouping grouping = 0; grouping < GROUPINGS; grouping++)
			profile_destroy(baseline->profiles[frames][grouping]);
	history_destroy(baseline->history);
	map_free(&baseline->functions);
	map_free(&baseline->threads);
	map_free(&baseline->processes);
	map_free(&baseline->earlier.idle_threads);
	map_free(&baseline->newer.idle_threads);
	free(baseline);
}

int baseline_attach(struct history *history, struct history *earlier, const char *per,
		    enum sizing time, struct error *error)
{
	struct baseline *baseline = NEW(struct baseline);
	struct interval additions = { 0 };

	baseline->history = earlier;
	baseline->earlier = baseline->newer = (struct basis){ .per = per, .time = time };
	catalog_absorb(&history->catalog, &additions); /* gives an empty run its root */
	match_functions(baseline, history, &additions);
	match_processes(baseline, history, &additions);
	match_threads(baseline, &history->catalog, &additions);
	catalog_absorb(&history->catalog, &additions);
	find_idle_threads(baseline, history);
	history->baseline = baseline;
	history->destroy_baseline = baseline_destroy;

	int status = per ? check_units(earlier, &baseline->earlier, "earlier", error) : 0;

	return per && !status ? check_units(history, &baseline->newer, "newer", error) : status;
}
