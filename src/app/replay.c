#include "app/replay.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/system/signals.h"
#include "binary/source_cache.h"
#include "report/report_file.h"
#include "screen/screen.h"
#include "store/store.h"
#include "view/compare/baseline.h"

/* The History view shows more than the run's own columns did, within reason. */
#define SCREEN_CAPACITY 4096

static void on_request(void *context, const struct ui_request *request)
{
	*(bool *)context |= request->kind == REQUEST_QUIT;
}

static void show(struct history *history, const struct report_options *options)
{
	bool should_leave = false;
	int signal_fd = signals_open();
	struct screen *screen = screen_open(history, options, true, on_request, &should_leave);

	while (!should_leave) {
		screen_wait(screen, &(struct pollfd){ .fd = signal_fd, .events = POLLIN }, 1);
		for (struct received_signal signal; signals_take(signal_fd, &signal);) {
			if (signal.number == SIGTSTP) {
				screen_suspend(screen);
				signals_stop_self();
			}
			screen_resize(screen);
			should_leave |= signal.number == SIGINT || signal.number == SIGTERM ||
					signal.number == SIGHUP;
		}
	}
	screen_close(screen);
	close(signal_fd);
}

/* Functions are matched only once, so inlined ones that may be shown must be known by then. */
static int add_baseline(struct history *history, const struct options *options,
			struct source_finder sources, struct error *error)
{
	struct history *earlier = store_read_part(options->diff, 1, &options->diff_part, error);

	if (!earlier)
		return -EIO;
	if (!options->reports.count || (options->frames & FRAMES_INLINE)) {
		history_find_sources(earlier, sources, SIZE_MAX);
		history_find_sources(history, sources, SIZE_MAX);
	}
	return baseline_attach(history, earlier, options->per, options->time, error);
}

int replay_run(const struct options *options, struct error *error)
{
	bool on_screen = !options->reports.count && options_want_screen(options);
	uint64_t capacity = options->history_is_given ? options->history
						      : (uint64_t)on_screen * SCREEN_CAPACITY;
	struct history *history = store_read_part(options->read, capacity, &options->part, error);
	struct report_options report;

	if (!history)
		return -EIO;

	int status = options_for_reports(options, &history->run.counters, &report, error);

	report.sources = source_cache_of_files(&options->debug_dirs);
	if (!status && options->diff)
		status = add_baseline(history, options, report.sources, error);
	if (!status && on_screen)
		status = screen_check_terminal(error);
	vec_each(file, &options->reports)
		if (!status)
			status = report_file_write(file->path, file->format, history, &report,
						   error);
	if (!status && on_screen)
		show(history, &report);
	source_cache_destroy(report.sources);
	history_destroy(history);
	return status;
}
