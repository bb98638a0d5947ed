/* Records a made-up run, and compares its replay with it. */
#ifndef UNIT_TAPING_H
#define UNIT_TAPING_H

#include "made_run.h"

#include <unistd.h>

#include "store/cutter.h"
#include "store/store.h"

/* A live run that is being recorded. */
struct taping {
	char path[64];
	struct history *history;
	struct recorder *recorder;
};

/* To a temporary file if the path is NULL. */
static inline struct taping start_taping(const char *path, struct history *history)
{
	struct taping taping = { "/tmp/proftop-test-XXXXXX", history, NULL };
	FILE *out = path ? fopen(path, "w") : fdopen(mkstemp(taping.path), "w");
	struct error error;

	assert_non_null(out);
	if (path)
		snprintf(taping.path, sizeof(taping.path), "%s", path);
	assert_int_equal(store_write_empty(out, &taping.history->run, NULL, &error), 0);
	fclose(out);
	taping.recorder = recorder_open(taping.path, &error);
	assert_non_null(taping.recorder);
	return taping;
}

/* Writes a copy, and leaves the history as it is. */
static inline void write_interval(struct taping *taping, const struct interval *interval)
{
	struct error error;
	struct interval *copy = interval_copy(interval);

	assert_int_equal(recorder_add(taping->recorder, copy, &error), 0);
	interval_destroy(copy);
}

static inline void tape(struct taping *taping, struct interval *interval)
{
	write_interval(taping, interval);
	history_add(taping->history, interval);
}

static inline void assert_replays_alike(const struct history *live, const char *path,
					interval_visitor *visit, void *context)
{
	struct error error;
	struct history *replay = store_read_each(path, 0, visit, context, &error);

	if (!replay) {
		fail_msg("%s", error.message);
		return;
	}
	for (enum grouping grouping = 0; grouping < GROUPINGS; grouping++) {
		char *expected = made_report(live, "json", grouping, NULL);
		char *found = made_report(replay, "json", grouping, NULL);

		assert_true(strcmp(found, expected) == 0);
		free(expected);
		free(found);
	}
	history_destroy(replay);
}

#endif
