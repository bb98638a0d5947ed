/* The messages that other threads post to the capture thread. */
#include "live/capture_state.h"

#include <string.h>

static bool leaves_code(const struct capture *capture, const struct process_layout *layout)
{
	const struct profiled *profiled =
		process_set_find(analysis_processes(capture->analysis), layout->id.pid);

	return profiled && layout->count < unwinder_regions(profiled->layout->unwinder)->count;
}

struct posted_input {
	enum input_kind kind;
	size_t size;
	uint64_t data[];
};

static void on_input(void *owner, const void *items, size_t count)
{
	struct capture *capture = owner;
	const struct posted_input *input = items;

	(void)count;
	/* The records so far come first: they may be from probes or modules that are leaving. */
	if (input->kind == INPUT_RESULTS || input->kind == INPUT_REQUESTS ||
	    (input->kind == INPUT_LAYOUT && leaves_code(capture, (const void *)input->data)))
		capture_drain(capture);
	capture->unused_files.may_have_any |= input->kind == INPUT_LAYOUT;
	if (!capture->is_ending || input->kind == INPUT_RENAMED || input->kind == INPUT_MATCHES)
		analysis_feed(capture->analysis, input->kind, input->data, input->size);
	ring_hasten_alarm(capture->ring, capture_count_hits_to_alarm(capture));
}

void capture_post_input(struct capture *capture, enum input_kind kind, const void *data,
			size_t size)
{
	struct posted_input *input = memory_zeroed(1, sizeof(*input) + size);

	*input = (struct posted_input){ kind, size };
	if (size)
		memcpy(input->data, data, size);
	worker_post(&capture->worker, on_input, input, 1, sizeof(*input) + size);
	free(input);
}

static void on_file(void *owner, const void *items, size_t count)
{
	(void)count;
	layout_gate_add_file(((struct capture *)owner)->gate, items);
}

void capture_post_file(struct capture *capture, const struct found_file *found)
{
	worker_post_one(&capture->worker, on_file, found);
}

static void on_debugger(void *owner, const void *items, size_t count)
{
	struct capture *capture = owner;
	const struct debugger *debugger = items;

	(void)count;
	capture_drain(capture);
	if (capture->is_ending)
		return;
	if (debugger->pid)
		events_tell(capture->parts.others.events, EVENT_WARNING,
			    "a debugger is attached (%s, %d), so probes are off until it leaves, "
			    "and it cannot stop where one was; sampling goes on",
			    debugger->name, debugger->pid);
	else
		events_tell(capture->parts.others.events, EVENT_WARNING,
			    "the debugger has left, so probes are on again");
	capture->hindrances.is_debugged = debugger->pid;
	FEED(capture, INPUT_HINDRANCES, &capture->hindrances);
	/* The analysis ends bursts only once it has read every record, which can take long. */
	burst_runner_end_all(&capture->bursts);
}

void capture_post_debugger(struct capture *capture, const struct debugger *debugger)
{
	worker_post_one(&capture->worker, on_debugger, debugger);
}

static void set_suspended(struct capture *capture, bool is_suspended)
{
	capture_drain(capture);
	capture->hindrances.is_suspended = is_suspended;
	FEED(capture, INPUT_HINDRANCES, &capture->hindrances);
	sampler_stop_timers(capture->sampler);
	burst_runner_end_all(&capture->bursts);
	if (!is_suspended && !capture->is_ending)
		sampler_start_timers(capture->sampler,
				     calibration_costs(capture->parts.calibration)->timer);
}

static void on_suspend(void *owner, const void *items, size_t count)
{
	(void)items;
	(void)count;
	set_suspended(owner, true);
	attacher_post_barrier(((struct capture *)owner)->parts.others.attacher);
}

void capture_post_suspend(struct capture *capture)
{
	worker_post(&capture->worker, on_suspend, NULL, 0, 0);
}

static void on_resume(void *owner, const void *items, size_t count)
{
	(void)items;
	(void)count;
	set_suspended(owner, false);
}

void capture_post_resume(struct capture *capture)
{
	worker_post(&capture->worker, on_resume, NULL, 0, 0);
}

static void on_finish(void *owner, const void *items, size_t count)
{
	(void)items;
	(void)count;
	capture_end_run(owner);
}

void capture_post_finish(struct capture *capture)
{
	worker_post(&capture->worker, on_finish, NULL, 0, 0);
}
