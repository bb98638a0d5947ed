/*
 * The parts that need no kernel, on made-up events. "model THREADS NODES FUNCTIONS" prints the
 * aggregator's speed, the time for a whole run with its screens, the peak memory, and the time of
 * the slowest key.
 */
#include <locale.h>
#include <stdio.h>
#include <sys/resource.h>

#include "aggregate/aggregate.h"
#include "base/clock.h"
#include "ui/ui.h"

#define INTERVALS 5
#define CALLS_PER_NODE 4
#define FAN_OUT 100

struct shape {
	uint32_t threads;
	uint32_t nodes;
	uint32_t functions;
};

/* A traced leaf below two sampled frames. Returns the events that it made. */
static uint64_t make_calls(struct aggregate *aggregate, struct shape shape, uint64_t *time)
{
	static const struct call_role role;
	const uint64_t result = 0,
		       count = (uint64_t)MAX(shape.nodes, shape.threads) * CALLS_PER_NODE;

	for (uint64_t i = 0; i < count; i++) {
		uint32_t node = (uint32_t)(i / CALLS_PER_NODE % shape.nodes),
			 tid = 1 + node % shape.threads;
		uint64_t top = (uint64_t)tid << 24;
		const struct frame frames[] = {
			{ top - 300, 3,
			  .function = FIRST_FUNCTION_ID + 2 * FAN_OUT + node % shape.functions },
			{ top - 200, 2,
			  .function = FIRST_FUNCTION_ID + FAN_OUT + node / FAN_OUT % FAN_OUT },
			{ top - 100, 1, .function = FIRST_FUNCTION_ID + node / FAN_OUT / FAN_OUT },
		};
		const struct stack stack = { .frames = frames,
					     .count = ARRAY_SIZE(frames),
					     .end = STACK_AT_THREAD,
					     .is_threads_own = true,
					     .bottom = top - 300,
					     .top = top };
		struct probe_hit hit = { .at = { .time = *time += 100, .tid = tid } };

		hit.at.cpu_time = *time;
		aggregate_enter(aggregate, &hit,
				&(struct call_entry){ .stack = &stack, .role = &role });
		hit.at.time = hit.at.cpu_time = *time += 1000 + i % 50;
		aggregate_exit(aggregate, &hit, frames, &result);
	}
	return 2 * count;
}

static void introduce(struct interval *interval, struct shape shape)
{
	for (uint32_t i = 0; i < 2 * FAN_OUT + shape.functions; i++) {
		vec_push(&interval->functions,
			 { .id = FIRST_FUNCTION_ID + i, .name = string_format("function_%u", i) });
		if (i >= 2 * FAN_OUT)
			vec_push(&interval->changes,
				 { .function = FIRST_FUNCTION_ID + i, .kind = CHANGE_TRACED });
	}
}

static void ignore_request(void *context, const struct ui_request *request)
{
	(void)context;
	(void)request;
}

/* Returns the longest time from one of the keys to its redraw. */
static uint64_t show(const struct history *history, const char *keys)
{
	const struct ui_settings settings = { .ordering.field = fields_find(&history->run.counters,
									    "total") };
	struct ui *ui = ui_create(history, &settings, ignore_request, NULL);
	struct canvas canvas = { .is_utf8 = true };
	uint64_t slowest = 0;

	canvas_resize(&canvas, 200, 50);
	ui_draw(ui, &canvas);
	for (; *keys; keys++) {
		uint64_t start = clock_now();

		ui_handle(ui, (struct input){ .key = (uint8_t)*keys });
		ui_draw(ui, &canvas);
		slowest = MAX(slowest, clock_now() - start);
	}
	canvas_free(&canvas);
	ui_destroy(ui);
	return slowest;
}

int main(int argc, char **argv)
{
	if (argc != 4)
		return 2;
	setlocale(LC_CTYPE, "C.UTF-8");

	const struct shape shape = { (uint32_t)strtoul(argv[1], NULL, 10),
				     (uint32_t)strtoul(argv[2], NULL, 10),
				     (uint32_t)strtoul(argv[3], NULL, 10) };
	const struct run_info run = { .command = string_copy("model"),
				      .program = string_copy("model"),
				      .capacity = 600 };
	struct aggregate *aggregate =
		aggregate_create(&(struct aggregate_options){ .limits = AGGREGATE_LIMITS });
	struct history *history = history_create(&run, run.capacity);
	uint64_t time = 0, events = 0, feeding = 0, start = clock_now();
	struct rusage usage;

	for (int i = 0; i < INTERVALS; i++) {
		struct interval *interval = NEW(struct interval);
		uint64_t before = clock_now(), enough = events + 400000;

		while (events < enough)
			events += make_calls(aggregate, shape, &time);
		aggregate_close(aggregate, time, interval);
		feeding += clock_now() - before;
		if (!i)
			introduce(interval, shape);
		history_add(history, interval);
		show(history, "");
	}
	printf("events_per_second %lu\nrun_ns %lu\n", events * SECOND / feeding,
	       clock_now() - start);
	getrusage(RUSAGE_SELF, &usage);
	printf("peak_kib %ld\n", usage.ru_maxrss);
	/* Sorts the operators by every column, both ways, and then searches and filters them. */
	printf("slowest_key_ns %lu\n", show(history, "2>>>>>>>>>>>>I<<<<<<<<<<<<I/99\nn\\7\n"));
	history_destroy(history);
	aggregate_destroy(aggregate);
	return 0;
}
