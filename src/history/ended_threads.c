#include "history/ended_threads.h"

#include <string.h>

#include "base/text.h"

#define MAX_STAND_INS 1000
#define OTHER_PROGRAMS "[other programs]"

/* One batch of folding. */
struct folder {
	struct ended_threads *ended;
	const struct catalog *catalog;
	struct interval *additions;
	struct map threads; /* `threads` and `processes` are as tally_fold() takes them */
	struct map processes;
	struct map introduced; /* the shared threads in `additions` */
};

static int compare_ends(const void *first, const void *second)
{
	const struct ended_thread *a = first, *b = second;

	return a->ended_ns != b->ended_ns ? COMPARE(a->ended_ns, b->ended_ns)
					  : COMPARE(a->number, b->number);
}

void ended_threads_note(struct ended_threads *ended, const struct interval *interval,
			uint64_t number)
{
	size_t known = ended->list.count;

	vec_each(thread, &interval->threads)
		if (thread->ended_ns && !thread_is_shared(thread->number))
			vec_push(&ended->list, { number, thread->ended_ns, thread->number, 0 });
	/* A recording does not keep the order in which an interval listed them. */
	if (ended->list.count > known)
		qsort(ended->list.items + known, ended->list.count - known,
		      sizeof(*ended->list.items), compare_ends);
}

static uint32_t find_stand_in(struct folder *folder, const char *program)
{
	struct map *stand_ins = &folder->ended->stand_ins;
	uint64_t key = text_hash(program, strlen(program), 0);

	if (!map_get(stand_ins, key) && stand_ins->count >= MAX_STAND_INS) {
		program = OTHER_PROGRAMS;
		key = 0;
	}
	if (!map_get(stand_ins, key)) {
		uint32_t number = FIRST_ENDED_STAND_IN + (uint32_t)stand_ins->count;

		map_put(stand_ins, key, number);
		vec_push(&folder->additions->processes,
			 { .number = number,
			   .command = string_format(ENDED_PROCESSES_FORMAT, program),
			   .program = string_copy(program) });
	}
	return (uint32_t)map_get(stand_ins, key);
}

/* Moves a thread to the shared thread of its process, or of the stand-in that takes that. */
static void fold_thread(struct folder *folder, const struct thread_info *thread)
{
	uint64_t stand_in = map_get(&folder->processes, process_of_thread(thread));
	uint32_t process = stand_in ? (uint32_t)(stand_in - 1) : process_of_thread(thread);
	uint32_t heir = shared_thread_of(process);

	map_put(&folder->threads, thread->number, (uint64_t)heir + 1);
	if (catalog_thread(folder->catalog, heir)->number == heir ||
	    map_get(&folder->introduced, heir))
		return;
	map_put(&folder->introduced, heir, 1);
	vec_push(&folder->additions->threads,
		 { .number = heir, .name = string_copy(OTHER_THREADS_NAME), .process = process });
}

/* The set of the processes that have a real thread which is not folded. */
static struct map list_processes_in_use(const struct folder *folder)
{
	struct map folded = { 0 }, in_use = { 0 };

	for (size_t i = 0; i < folder->ended->folded; i++)
		map_put(&folded, folder->ended->list.items[i].number, 1);
	vec_each(thread, &folder->catalog->threads)
		if (thread->tid && !map_get(&folded, thread->number))
			map_put(&in_use, process_of_thread(thread), 1);
	map_free(&folded);
	return in_use;
}

/* The first process stays, because it is the run's own. Each goes with its last thread. */
static void choose_processes(struct folder *folder, size_t first)
{
	struct map in_use = list_processes_in_use(folder);

	for (size_t i = folder->ended->folded; i-- > first;) {
		struct ended_thread *thread = &folder->ended->list.items[i];
		uint32_t number =
			process_of_thread(catalog_thread(folder->catalog, thread->number));
		const struct process_info *process = catalog_process(folder->catalog, number);

		if (!process || !process->pid || number == FIRST_PROCESS ||
		    map_get(&in_use, number) || map_get(&folder->processes, number))
			continue;
		thread->folded_process = number;
		map_put(&folder->processes, number,
			find_stand_in(folder, process->program ? process->program : "") + 1);
	}
	map_free(&in_use);
}

void ended_threads_fold(struct ended_threads *ended, const struct catalog *catalog,
			struct tally *tally, struct interval *additions)
{
	struct folder folder = { .ended = ended, .catalog = catalog, .additions = additions };
	size_t first = ended->folded;

	if (ended->list.count - first < ENDED_THREADS_KEPT + ENDED_THREADS_BATCH)
		return;
	ended->folded = ended->list.count - ENDED_THREADS_KEPT;
	choose_processes(&folder, first);
	for (size_t i = first; i < ended->folded; i++)
		fold_thread(&folder, catalog_thread(catalog, ended->list.items[i].number));
	vec_each(thread, &catalog->threads)
		if (!thread->tid && map_get(&folder.processes, process_of_thread(thread)))
			fold_thread(&folder, thread);
	tally_fold(tally, &folder.threads, &folder.processes);
	map_free(&folder.threads);
	map_free(&folder.processes);
	map_free(&folder.introduced);
}

void ended_threads_forget(struct ended_threads *ended, struct catalog *catalog,
			  uint64_t first_kept_interval)
{
	struct ended_thread *threads = ended->list.items;
	struct map numbers = { 0 }, processes = { 0 };
	size_t count = 0;

	for (; count < ended->folded && threads[count].interval < first_kept_interval; count++) {
		map_put(&numbers, threads[count].number, 1);
		if (threads[count].folded_process)
			map_put(&processes, threads[count].folded_process, 1);
	}
	if (!count)
		return;
	vec_each(thread, &catalog->threads)
		if (!thread->tid && map_get(&processes, process_of_thread(thread)))
			map_put(&numbers, thread->number, 1);
	catalog_forget(catalog, &numbers, &processes);
	map_free(&numbers);
	map_free(&processes);
	ended->folded -= count;
	ended->list.count -= count;
	memmove(threads, threads + count, ended->list.count * sizeof(*threads));
}

void ended_threads_free(struct ended_threads *ended)
{
	vec_free(&ended->list);
	map_free(&ended->stand_ins);
}
