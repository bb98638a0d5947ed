/* Dividing paths by their places, and folding an interpreter away. */
#include "tests/unit/support/made_run.h"

#include <sys/mman.h>
#include <unistd.h>

#include "aggregate/places.h"
#include "base/system/mapped_bytes.h"
#include "binary/source_text.h"
#include "kernel/kernel_symbols.h"
#include "view/compare/baseline.h"
#include "view/frames.h"
#include "view/outline.h"

enum {
	EVAL = STEADY + 1,
	CALL,
	SCRIPT
};

static void assert_folded(const struct history *history, unsigned frames, const char *expected)
{
	struct report_options options = { .window.kind = WINDOW_ALL, .frames = frames };
	char *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);

	options.ordering.field = fields_find(&history->run.counters, "total");
	report_write(format_named("folded"), history, &options, out);
	fclose(out);
	assert_string_equal(text, expected);
	free(text);
}

/* Returns the last node. The path goes on from main, and ends at NO_FUNCTION. */
static uint32_t add_path(struct interval *interval, const uint32_t *functions, uint64_t us)
{
	uint32_t node = MAIN_NODE;

	for (; *functions; functions++) {
		vec_push(&interval->nodes, { node, *functions });
		node = (uint32_t)interval->nodes.count;
	}
	vec_push(&interval->times, { .node = node, .thread = 1, .cpu_ns = us * MICROSECOND });
	return node;
}

#define PATH(...) ((const uint32_t[]){ __VA_ARGS__, NO_FUNCTION })

static struct history *make_scripted_run(bool names_call)
{
	struct history *history = made_history(1);
	struct interval *interval = made_interval(history);

	vec_push(&interval->functions,
		 { .id = EVAL, .name = string_copy("eval"), .is_interpreter = true });
	vec_push(&interval->functions,
		 { .id = CALL, .name = string_copy("call"), .is_interpreter = true });
	vec_push(
		&interval->functions,
		{ .id = SCRIPT, .name = string_copy("script"), .language = string_copy("python") });
	add_path(interval, PATH(EVAL, SCRIPT, SERVE), 9000);
	add_path(interval, PATH(CALL, SCRIPT, EVAL, SCRIPT, EVAL, SERVE), 5000);
	made_calls(interval, add_path(interval, PATH(CALL, EVAL, SCRIPT, CALL), 0), 1, 1);
	vec_push(&interval->nodes, { STEADY_NODE, EVAL });
	vec_push(&interval->times,
		 { .node = (uint32_t)interval->nodes.count, .thread = 1, .cpu_ns = MILLISECOND });
	vec_push(&interval->observations,
		 { CALL, METHOD_TIMED, SECOND, .named = names_call, .state = CHANGE_TRACED });
	history_add(history, interval);
	return history;
}

TEST(an_interpreter_folds_away_only_around_its_scripts)
{
	struct history *history = make_scripted_run(false);
	struct profile *profile =
		profile_build(history, &(struct profile_options){ .window.kind = WINDOW_ALL });
	char *json = made_report(history, "json", ALL_MERGED, NULL);
	char *path = outline_path(profile, STEADY_NODE + 9, "/"); /* the second path's end */

	assert_folded(history, 0,
		      "main;script 4000\nmain;script;serve 14000\nmain;steady;eval 1000\n");
	assert_string_equal(path, "script/serve");
	assert_null(table_find(&profile->operators, CALL));
	assert_int_equal(row_counts(table_find(&profile->operators, SCRIPT))->calls, 0);
	assert_non_null(strstr(json, "\"name\":\"call\""));
	free(json);
	free(path);
	profile_destroy(profile);
	history_destroy(history);
}

TEST(an_interpreters_function_stays_if_it_was_named)
{
	struct history *history = make_scripted_run(true);

	assert_folded(history, 0,
		      "main;call;script;serve 5000\nmain;call;script;call 4000\n"
		      "main;script;serve 9000\nmain;steady;eval 1000\n");
	history_destroy(history);
}

TEST(runs_are_compared_as_they_are_folded)
{
	struct history *history = make_scripted_run(false);
	struct error error;

	assert_int_equal(
		baseline_attach(history, make_scripted_run(false), NULL, SIZE_BY_WALL, &error), 0);

	struct profile *profile =
		profile_build(history, &(struct profile_options){ .window.kind = WINDOW_ALL });

	assert_int_equal(profile->tree.rows.count, 6);
	vec_each(row, &profile->tree.rows)
		assert_int_equal(row->baseline->self_ns, row->self_ns);
	profile_destroy(profile);
	history_destroy(history);
}

/* In main, offsets 1 and 2 are inlined calls of two functions. All else is a line of its own. */
static const char *find_source(void *context, struct source_question question,
			       source_frame_list *frames)
{
	++*(int *)context;
	vec_push(frames, { .at = { string_copy("engine.c"), (uint32_t)question.offset } });
	if (question.offset <= 2)
		vec_push(frames, { .at = { string_copy("engine.h"), 50 },
				   .inlined_name = string_copy(question.offset == 1 ? "a" : "b") });
	return NULL;
}

/* serve has 8 ms: 3 and 1 by way of a and b, 2 in the kernel by way of a, and 2 with no place. */
static struct history *make_placed_run(void)
{
	const uint32_t functions[] = { MAIN, MAIN, SERVE, SERVE, FIRST_KERNEL_ID };
	struct history *history = made_history(1);
	struct interval *interval = made_interval(history);

	vec_push(&interval->modules, { .number = 1, .name = string_copy("engine") });
	vec_push(&interval->functions, { .id = FIRST_KERNEL_ID,
					 .name = string_copy("fault"),
					 .language = string_copy(KERNEL_LANGUAGE) });
	for (uint32_t i = 1; i <= ARRAY_SIZE(functions); i++) {
		vec_push(&interval->locations, { i, i < 5, i, functions[i - 1], 0, NULL, 0 });
		vec_push(&interval->chains, { i, 0, i });
	}
	made_calls(interval, SERVE_NODE, 1, 2);
	interval->times.items->kernel_ns = 2 * MILLISECOND;
	vec_push(&interval->lines, { SERVE_NODE, 1, { 3, 1, 0 }, 3 * MILLISECOND, 0, 0 });
	vec_push(&interval->lines, { SERVE_NODE, 1, { 4, 2, 0 }, 1 * MILLISECOND, 0, 0 });
	vec_push(&interval->lines, { SERVE_NODE, 1, { 4, 1, 5 }, 2 * MILLISECOND, 0, 0 });
	history_add(history, interval);
	return history;
}

TEST(places_move_self_time_down_and_change_no_total)
{
	struct history *history = make_placed_run();
	int questions = 0;

	assert_folded(history, FRAMES_INLINE, "main;serve 8000\n");
	for (int again = 0; again < 2; again++)
		history_find_sources(history, (struct source_finder){ find_source, &questions },
				     99);
	assert_int_equal(questions, 4);
	assert_folded(history, 0, "main;serve 8000\n");
	assert_folded(history, FRAMES_KERNEL, "main;serve 6000\nmain;serve;fault_[k] 2000\n");
	assert_folded(history, FRAMES_KERNEL | FRAMES_INLINE,
		      "main;a_[i];serve 4667\nmain;a_[i];serve;fault_[k] 2000\n"
		      "main;b_[i];serve 1333\n");
	history_destroy(history);
}

TEST(a_divided_path_leaves_its_calls_to_the_operator)
{
	struct history *history = make_placed_run();
	hot_line_list lines = { 0 };
	int questions = 0;

	history_find_sources(history, (struct source_finder){ find_source, &questions }, 99);

	struct profile *profile = profile_build(
		history, &(struct profile_options){ .window.kind = WINDOW_ALL,
						    .frames = FRAMES_INLINE | FRAMES_KERNEL });

	vec_each(row, &profile->tree.rows)
		assert_false(row_was_traced(row));
	assert_int_equal(row_counts(table_find(&profile->operators, SERVE))->calls, 4);
	assert_int_equal(profile_slow_calls(profile), 4);
	assert_int_equal(row_counter(&profile->tree.rows.items[1], 0).sum, 28);
	assert_int_equal(frames_hot_lines(profile, SERVE, &lines), 4 * MILLISECOND);
	assert_int_equal(lines.count, 2);
	assert_true(lines.items->line == 3 && lines.items->self_ns == 3 * MILLISECOND);
	vec_free(&lines);
	profile_destroy(profile);
	history_destroy(history);
}

TEST(a_rows_time_is_divided_to_the_last_nanosecond)
{
	struct interval *interval = NEW(struct interval);
	struct places places = { 0 };
	struct line_row sum = { 0 };

	vec_push(&interval->times, { 7, 1, .cpu_ns = 1000, .wait_ns = 3001, .runqueue_ns = 301 });
	places_find(&places, 7, (struct code_place){ 1, 0, 0 })->cpu += 2;
	places_find(&places, 7, (struct code_place){ 1, 0, 1 })->cpu += 1;
	places_find(&places, 7, (struct code_place){ 1, 0, 2 })->wait -= 5;
	places_find(&places, 8, (struct code_place){ 1, 0, 0 })->cpu += 9;
	places_report(&places, interval, 1);
	assert_int_equal(interval->lines.count, 3);
	vec_each(line, &interval->lines) {
		sum.cpu_ns += line->cpu_ns;
		sum.wait_ns += line->wait_ns;
		sum.runqueue_ns += line->runqueue_ns;
	}
	assert_true(sum.cpu_ns == 1000 && sum.wait_ns == 3001 && sum.runqueue_ns == 301);
	assert_int_equal(interval->times.items->kernel_ns, 334);
	interval_destroy(interval);
}

/* Each place is seen once, but a tenth of them are at one instruction. */
TEST(thinned_lines_keep_their_totals_and_their_shares)
{
	const uint32_t count = 4 * LINE_SUMS_MAX_ROWS;
	struct line_sums sums = { 0 };
	uint64_t all = 0, tenth = 0, kernel = 0;

	for (uint32_t i = 0; i < count; i++)
		line_sums_add(&sums, &(struct line_row){ .node = 1 + i % 7,
							 .place = { 1 + !(i % 10), i, !(i % 4) },
							 .cpu_ns = 1000 });
	assert_true(sums.rows.count <= LINE_SUMS_MAX_ROWS);
	vec_each(row, &sums.rows) {
		all += row->cpu_ns;
		tenth += row->place.location == 2 ? row->cpu_ns : 0;
		kernel += row->place.kernel ? row->cpu_ns : 0;
	}
	assert_int_equal(all, 1000ULL * count);
	assert_int_equal(kernel, all / 4);
	assert_in_range(tenth, all * 97 / 1000, all * 103 / 1000);
	line_sums_free(&sums);
}

/* Its path is in `path`. */
static int make_file(const char *text, char path[32])
{
	int fd = memfd_create("file", 0);

	assert_int_equal(write(fd, text, strlen(text)), strlen(text));
	snprintf(path, 32, "/proc/self/fd/%d", fd);
	return fd;
}

TEST(kernel_symbols_are_found_by_address)
{
	char path[32];
	int fd = make_file("ffffffffc0000000 t in_module\t[ext4]\n"
			   "ffffffff81000000 T _text\nffffffff81000000 T first\n"
			   "ffffffff81000100 t __pfx_second\nffffffff81000110 t second.isra.0\n"
			   "ffffffff81000200 D some_data\nnonsense\nffffffff81000300\n",
			   path);
	struct kernel_symbols *symbols = kernel_symbols_read(path);

	assert_string_equal(kernel_symbols_find(symbols, 0xffffffff81000105), "first");
	assert_string_equal(kernel_symbols_find(symbols, 0xffffffff81000110), "second");
	assert_string_equal(kernel_symbols_find(symbols, 0xffffffffc0000010), "in_module");
	assert_null(kernel_symbols_find(symbols, 0xffffffff81000208));
	assert_null(kernel_symbols_find(symbols, 0xffffffffc1000000));
	assert_null(kernel_symbols_find(symbols, 1));
	kernel_symbols_destroy(symbols);
	close(fd);
}

TEST(a_line_of_source_is_safe_text)
{
	const char *const expected[] = { "", "one", "a b\\x1b[2J", "last", "" };
	char path[32];
	int fd = make_file("one\r\n\t  a\tb\033[2J\nlast", path);

	for (uint32_t line = 0; line < ARRAY_SIZE(expected); line++) {
		char *text = source_text_read(0, path, line);

		assert_string_equal(text, expected[line]);
		free(text);
	}
	close(fd);
}

TEST(a_mapped_file_that_is_cut_short_reads_as_zeroes)
{
	char path[32];
	int fd = make_file("text", path);
	struct mapped_bytes *mapped = mapped_bytes_open(fd, 4);
	const volatile char *bytes = mapped_bytes_start(mapped);

	assert_int_equal(bytes[1], 'e');
	assert_int_equal(ftruncate(fd, 0), 0);
	assert_int_equal(bytes[1], 0);
	mapped_bytes_close(mapped);
	close(fd);
}
