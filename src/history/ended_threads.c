#include "history/ended_threads.h"

#include <string.h>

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
		if (thread->ended_ns && thread->number != OTHER_THREADS)
			vec_push(&ended->list, { number, thread->ended_ns, thread->number });
	/* A recording does not keep the order in which an interval listed them. */
	if (ended->list.count > known)
		qsort(ended->list.items + known, ended->list.count - known,
		      sizeof(*ended->list.items), compare_ends);
}

void ended_threads_fold(struct ended_threads *ended, struct tally *tally)
{
	struct map numbers = { 0 };

	if (ended->list.count - ended->folded < ENDED_THREADS_KEPT + ENDED_THREADS_BATCH)
		return;
	while (ended->list.count - ended->folded > ENDED_THREADS_KEPT)
		map_put(&numbers, ended->list.items[ended->folded++].number, 1);
	tally_fold_threads(tally, &numbers);
	map_free(&numbers);
}

void ended_threads_forget(struct ended_threads *ended, struct catalog *catalog,
			  uint64_t first_kept_interval)
{
	struct ended_thread *threads = ended->list.items;
	struct map numbers = { 0 };
	size_t count = 0;

	while (count < ended->folded && threads[count].interval < first_kept_interval)
		map_put(&numbers, threads[count++].number, 1);
	if (!count)
		return;
	catalog_forget_threads(catalog, &numbers);
	map_free(&numbers);
	ended->folded -= count;
	ended->list.count -= count;
	memmove(threads, threads + count, ended->list.count * sizeof(*threads));
}

void ended_threads_free(struct ended_threads *ended)
{
	vec_free(&ended->list);
}
