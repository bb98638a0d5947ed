/* Which process an export says that its figures are of. */
#include "tests/unit/support/made_run.h"

#include "report/tracks.h"

#define REUSED_TID 500

/* Two children in turn have a thread with the same ID, and a call in it. */
static struct history *play_children(void)
{
	struct history *history = made_history(4);
	struct interval *interval = made_interval(history);

	made_process(interval, FIRST_PROCESS, "make", "make");
	for (uint32_t number = 2; number <= 3; number++) {
		uint64_t start_ns = number * MILLISECOND;

		made_process(interval, number, number == 2 ? "cc1" : "ld", "gcc");
		made_thread(interval, number, start_ns, start_ns + MILLISECOND / 2);
		vec_last(&interval->threads)->process = number;
		vec_last(&interval->threads)->tid = REUSED_TID;
		made_calls(interval, SERVE_NODE, number, 1);
		vec_push(&interval->slowest, { .function = FIRST_FUNCTION_ID,
					       .tid = REUSED_TID,
					       .start_ns = start_ns,
					       .duration_ns = number });
	}
	vec_push(&interval->slowest,
		 { .function = FIRST_FUNCTION_ID, .tid = REUSED_TID + 1, .duration_ns = 1 });
	history_add(history, interval);
	return history;
}

TEST(a_call_belongs_to_the_process_that_had_its_thread_then)
{
	struct history *history = play_children();
	char *trace = made_report(history, "trace", ALL_MERGED, NULL);

	assert_contains(trace, "\"pid\":101,\"tid\":500,\"ts\":2000.000");
	assert_contains(trace, "\"pid\":102,\"tid\":500,\"ts\":3000.000");
	assert_contains(trace, "\"pid\":102,\"tid\":102,\"args\":{\"name\":\"ld\"}");
	/* The catalog does not list the third thread. */
	assert_contains(trace, "\"pid\":0,\"tid\":501,\"ts\":0.000");
	free(trace);
	history_destroy(history);
}

TEST(forked_processes_do_not_share_the_tracks_of_their_fibers)
{
	const struct finished_call call = { .tid = 1, .end_ns = 1, .fiber = 0x7000 };
	struct tracks tracks = { 0 };

	assert_int_equal(tracks_place(&tracks, 100, &call), FIRST_EXTRA_TRACK);
	assert_int_equal(tracks_place(&tracks, 101, &call), FIRST_EXTRA_TRACK + 1);
	assert_int_equal(tracks_place(&tracks, 100, &call), FIRST_EXTRA_TRACK);
	assert_int_equal(tracks.extra.items[1], 101);
	tracks_free(&tracks);
}

TEST(the_report_of_one_process_is_named_after_it)
{
	static const char *const formats[] = { "text", "svg" };
	struct history *history = play_children();
	const struct report_options options = { .window.kind = WINDOW_ALL,
						.ordering.field = fields_find(
							&history->run.counters, "total"),
						.process = 3 };

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		char *text = NULL;
		size_t size;
		FILE *out = open_memstream(&text, &size);

		report_write(format_named(formats[i]), history, &options, out);
		fclose(out);
		assert_contains(text, "ld 102");
		free(text);
	}
	history_destroy(history);
}
