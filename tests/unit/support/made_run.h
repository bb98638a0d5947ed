/* Runs whose intervals are written out in full, for the tests of all that comes after capture. */
#ifndef UNIT_MADE_RUN_H
#define UNIT_MADE_RUN_H

#include "support.h"

#include <jansson.h>

#include "report/report.h"

/* The function IDs of the paths main, main/serve and main/steady, which are nodes 1, 2 and 3. */
enum {
	MAIN = FIRST_FUNCTION_ID,
	SERVE,
	STEADY
};

enum {
	MAIN_NODE = 1,
	SERVE_NODE,
	STEADY_NODE
};

/* It has one counter, "items". */
static inline struct history *made_history(size_t room)
{
	struct run_info run = { .pid = 100,
				.command = string_copy("engine"),
				.program = string_copy("engine"),
				.host = string_copy("host"),
				.slow_ns = MILLISECOND,
				.capacity = 64 };

	vec_push(&run.counters, string_copy("items"));
	return history_create(&run, room);
}

static inline void made_thread(struct interval *interval, uint32_t number, uint64_t started_ns,
			       uint64_t ended_ns)
{
	vec_push(&interval->threads, { .number = number,
				       .tid = (int32_t)(99 + number),
				       .name = string_format("worker %u", number),
				       .started_ns = started_ns,
				       .ended_ns = ended_ns });
}

/* Its PID is the ID of the thread with its number, and the first process is its parent. */
static inline void made_process(struct interval *interval, uint32_t number, const char *command,
				const char *program)
{
	vec_push(&interval->processes, { number, (int32_t)(99 + number), number > 1 ? 100 : 0,
					 string_copy(command), string_copy(program) });
}

/* The history's next, a second long. The first introduces the three paths, and thread 1. */
static inline struct interval *made_interval(const struct history *history)
{
	static const char *const names[] = { "main", "serve", "steady" };
	struct interval *interval = NEW(struct interval);

	interval->start_ns = history_end(history) * SECOND;
	interval->length_ns = SECOND;
	if (history_end(history))
		return interval;
	for (uint32_t i = 0; i < ARRAY_SIZE(names); i++) {
		vec_push(&interval->functions, { .id = MAIN + i, .name = string_copy(names[i]) });
		vec_push(&interval->nodes, { i ? MAIN_NODE : ROOT_NODE, MAIN + i });
	}
	made_thread(interval, 1, 0, 0);
	return interval;
}

/* Finished calls of 1 and 3 ms by turns, all of them slow, that count 7 items each. */
static inline void made_calls(struct interval *interval, uint32_t node, uint32_t thread,
			      uint64_t pairs)
{
	uint64_t ns = pairs * 4 * MILLISECOND;
	uint32_t at = (uint32_t)interval->histograms.count;
	struct histogram latencies = { 0 };

	for (uint64_t i = 0; i < 2 * pairs; i++)
		histogram_add(&latencies, (i % 2 ? 3 : 1) * MILLISECOND);
	histogram_pack(&latencies, &interval->histograms);
	histogram_free(&latencies);
	vec_push(&interval->times, { .node = node, .thread = thread, .cpu_ns = ns });
	vec_push(&interval->counters, { node, thread, 0, { .sum = 14 * pairs } });
	vec_push(&interval->calls, { node,
				     thread,
				     { .calls = 2 * pairs,
				       .finished = 2 * pairs,
				       .slow = 2 * pairs,
				       .measured_ns = ns,
				       .latency_ns = ns,
				       .min_ns = MILLISECOND,
				       .max_ns = 3 * MILLISECOND },
				     { at, (uint32_t)interval->histograms.count - at } });
}

/* A report of the whole run, which the caller frees. `size` may be NULL. */
static inline char *made_report(const struct history *history, const char *format,
				enum grouping grouping, size_t *size)
{
	const struct report_options options = { .window.kind = WINDOW_ALL,
						.ordering.field = fields_find(
							&history->run.counters, "total"),
						.grouping = grouping };
	char *text = NULL;
	size_t unused;
	FILE *out = open_memstream(&text, size ? size : &unused);

	report_write(format_named(format), history, &options, out);
	fclose(out);
	return text;
}

static inline json_t *made_json(const struct history *history, enum grouping grouping)
{
	char *text = made_report(history, "json", grouping, NULL);
	json_t *report = json_loads(text, 0, NULL);

	free(text);
	assert_non_null(report);
	return report;
}

/* The first row of that name in the report's "tree" or "operators". */
static inline json_t *row_in(const json_t *report, const char *list, const char *name)
{
	const json_t *rows = json_object_get(report, list);

	for (size_t i = 0; i < json_array_size(rows); i++) {
		json_t *row = json_array_get(rows, i);

		if (strcmp(json_string_value(json_object_get(row, "name")), name) == 0)
			return row;
	}
	fail_msg("there is no row %s", name);
	abort();
}

#define assert_field(object, key, expected)                                                   \
	do {                                                                                  \
		assert_true(json_is_integer(json_object_get(object, key)));                   \
		assert_int_equal(json_integer_value(json_object_get(object, key)), expected); \
	} while (0)

#define assert_field_is_null(object, key) assert_true(json_is_null(json_object_get(object, key)))

#endif
