#include "app/recording.h"

#include <errno.h>
#include <sys/stat.h>

#include "store/store.h"

int recording_prepare(struct recording *recording, const char *path, struct error *error)
{
	struct stat status;

	if (!path)
		return 0;
	if (stat(path, &status) == 0 &&
	    (!S_ISREG(status.st_mode) || (status.st_size && !store_is_recording(path))))
		return error_set(error, EEXIST,
				 "'%s' exists and is not a recording, so it is left alone; choose "
				 "another name",
				 path);
	recording->path = path;
	return output_open(&recording->output, path, error);
}

static void on_event(void *owner, const void *items, size_t count)
{
	struct recording *recording = owner;
	const struct event *event = items;
	struct error error;

	(void)count;
	if (event->interval && recording->recorder &&
	    recorder_add(recording->recorder, event->interval, &error)) {
		recorder_close(recording->recorder);
		recording->recorder = NULL;
		recording->has_failed = true;
		events_tell(recording->events, EVENT_WARNING, "%s: %s", recording->path,
			    error.message);
	}
	events_post(recording->events, *event);
}

void recording_relay(void *recording, struct event event)
{
	worker_post_one(&((struct recording *)recording)->worker, on_event, &event);
}

int recording_start(struct recording *recording, struct events *events, const struct run_info *run,
		    struct error *error)
{
	if (!recording->path)
		return 0;

	int status = store_write_empty(recording->output.stream, run, error);

	if (!status)
		status = output_commit(&recording->output, error);
	if (status)
		return status;
	recording->recorder = recorder_open(recording->path, error);
	if (!recording->recorder)
		return -EIO;
	recording->events = events;
	worker_init(&recording->worker, recording, NULL);
	worker_start(&recording->worker, "recorder");
	return 0;
}

void recording_close(struct recording *recording)
{
	if (recording->events) {
		worker_stop(&recording->worker);
		worker_destroy(&recording->worker);
	}
	recorder_close(recording->recorder);
	output_discard(&recording->output);
}
