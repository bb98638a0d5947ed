#include "app/outputs.h"

#include <errno.h>

#include "report/report_file.h"

static void warn(void *events, const char *text)
{
	events_tell(events, EVENT_WARNING, "%s", text);
}

static void write_profile(const void *options, struct profile *profile, FILE *out)
{
	report_write_cpu_pprof(&(struct report){ profile, options, out });
}

int outputs_open(struct outputs *outputs, const struct options *options, struct events *events,
		 struct error *error)
{
	const struct warner warner = { warn, events };
	bool is_periodic = options->iterations && !options_want_screen(options);

	outputs->events = events;
	outputs->address = options->listen;
	if (options->listen.size &&
	    !(outputs->server = server_open(&outputs->address, warner, error)))
		return -EIO;
	vec_each(file, &options->reports) {
		const struct destination_options wanted = {
			file->path, file->format,
			is_periodic && file->format == format_named("text"), warner
		};
		struct destination *destination = report_file_check(file->path, error)
							  ? NULL
							  : destination_open(&wanted, error);

		if (!destination)
			return -EIO;
		vec_push(&outputs->reports, destination);
	}
	if (options->write)
		outputs->recording = recording_prepare(
			&(struct recording_options){ options->write, options->rotate_ns,
						     options->keep, warner },
			error);
	return options->write && !outputs->recording ? -EIO : 0;
}

int outputs_start(struct outputs *outputs, const struct run_info *run,
		  const struct report_options *report, struct error *error)
{
	if (outputs->recording) {
		const struct run_info copy = run_info_copy(run);
		int status = recording_start(outputs->recording, &copy, report->sources, error);

		if (status)
			return status;
		vec_push(&outputs->sinks, recording_sink(outputs->recording));
	}
	if (outputs->server)
		vec_push(&outputs->sinks,
			 server_start(outputs->server, run,
				      (struct profile_writer){ write_profile, report,
							       report->grouping, report->frames,
							       report->sources }));
	vec_each(destination, &outputs->reports) {
		struct sink *sink = destination_start(*destination, run, report);

		if (sink)
			vec_push(&outputs->sinks, sink);
	}
	return 0;
}

void outputs_relay(void *context, struct event event)
{
	const struct outputs *outputs = context;

	if (event.interval)
		vec_each(sink, &outputs->sinks)
			sink_offer(*sink, event.interval, &event.calls);
	vec_free(&event.calls);
	events_post(outputs->events, event);
}

bool outputs_have_stopped(const struct outputs *outputs)
{
	vec_each(destination, &outputs->reports)
		if (!destination_has_stopped(*destination))
			return false;
	return outputs->reports.count && outputs->reports.count == outputs->sinks.count;
}

bool outputs_commit(struct outputs *outputs, struct history *history)
{
	bool is_whole = recording_close(outputs->recording);

	is_whole &= server_close(outputs->server);
	outputs->recording = NULL;
	outputs->server = NULL;
	vec_each(destination, &outputs->reports)
		is_whole &= destination_commit(*destination, history);
	return is_whole;
}

void outputs_close(struct outputs *outputs)
{
	recording_close(outputs->recording);
	server_close(outputs->server);
	vec_each(destination, &outputs->reports)
		destination_close(*destination);
	vec_free(&outputs->reports);
	vec_free(&outputs->sinks);
}
