#include "report/destination.h"

#include "base/system/output.h"
#include "report/trace.h"

struct destination {
	struct destination_options options;
	const struct report_options *report;
	struct output output;
	struct sink *sink;
	struct history *history; /* the sink's own */
	struct trace_writer trace;
	_Atomic bool has_stopped;
};

struct destination *destination_open(const struct destination_options *options, struct error *error)
{
	struct destination *destination = NEW(struct destination);

	destination->options = *options;
	if (output_open(&destination->output, options->path, error) == 0)
		return destination;
	free(destination);
	return NULL;
}

static void report_interval(struct destination *destination)
{
	struct report_options options = *destination->report;

	options.window.kind = WINDOW_INTERVAL;
	if (history_end(destination->history) > 1)
		fputc('\n', destination->output.stream);
	report_find_sources(destination->options.format, destination->history, &options);
	report_write(destination->options.format, destination->history, &options,
		     destination->output.stream);
}

/* A failure to write is explained when the output is committed. */
static int take(void *owner, struct interval *interval, const finished_list *calls,
		struct error *error)
{
	struct destination *destination = owner;

	(void)error;
	history_reset(destination->history);
	history_add(destination->history, interval);
	if (destination->has_stopped)
		return 0;
	if (destination->options.format->streams_calls)
		vec_each(call, calls)
			trace_add(&destination->trace, call);
	else
		report_interval(destination);
	destination->has_stopped = !output_flush(&destination->output);
	return 0;
}

struct sink *destination_start(struct destination *destination, const struct run_info *run,
			       const struct report_options *report)
{
	bool is_trace = destination->options.format->streams_calls;

	destination->report = report;
	if (!is_trace && !destination->options.reports_each_interval)
		return NULL;

	struct run_info copy = run_info_copy(run);

	copy.capacity = 1;
	destination->history = history_create(&copy, 1);
	if (is_trace)
		trace_begin(&destination->trace, destination->history, destination->output.stream);
	destination->sink = sink_start(
		&(struct sink_options){ .thread_name = "report",
					.subject = is_trace ? "the trace" : "the report",
					.remedy = "read it faster, or write it to a file",
					.owner = destination,
					.take = take,
					.wants_calls = is_trace,
					.warner = destination->options.warner });
	return destination->sink;
}

bool destination_has_stopped(const struct destination *destination)
{
	return destination->sink &&
	       (destination->has_stopped || sink_has_failed(destination->sink));
}

bool destination_commit(struct destination *destination, struct history *history)
{
	const struct warner *warner = &destination->options.warner;
	bool is_whole = sink_finish(destination->sink);
	struct error error;

	if (!destination->sink) {
		report_find_sources(destination->options.format, history, destination->report);
		report_write(destination->options.format, history, destination->report,
			     destination->output.stream);
	} else if (destination->options.format->streams_calls) {
		trace_end(&destination->trace);
	}
	destination->sink = NULL;
	if (output_commit(&destination->output, &error) == 0)
		return is_whole;
	warner->warn(warner->context, error.message);
	return false;
}

void destination_close(struct destination *destination)
{
	sink_finish(destination->sink);
	output_discard(&destination->output);
	history_destroy(destination->history);
	free(destination);
}
