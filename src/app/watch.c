#include "app/pipeline_state.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"

/* Not round numbers, so that samples do not keep step with the target's own timers. */
#define SAMPLE_PERIOD (1009 * MICROSECOND)
#define FRUGAL_SAMPLE_PERIOD (4001 * MICROSECOND)
#define FRUGAL_BUDGET 0.025
#define MAX_SAMPLES_PER_SECOND 4000
#define BURST (4 * MILLISECOND)
#define SCAN_PERIOD (50 * MILLISECOND)
#define TIME_PER_THREAD (100 * MICROSECOND) /* stretches both for processes with many threads */
#define MAX_STACK_READS 256

struct blocked {
	struct record record;
	char stack[STACK_COPY_MAX];
};

static int add_threads(struct pipeline *pipeline, const id_list *tids, struct map *known,
		       size_t *missed)
{
	struct watch *watch = &pipeline->watch;
	int failure = 0;

	vec_each(tid, tids) {
		if (map_get(known, *tid))
			continue;
		map_put(known, *tid, 1);

		/* Keep some descriptors for probes, libraries and the report. */
		bool has_room = !watch->sampler.events.count ||
				vec_last(&watch->sampler.events)->fds[SAMPLER_SWITCHES] <
					getdtablesize() * 2 / 3;
		int status =
			has_room ? sampler_add_thread(&watch->sampler, &pipeline->session->kernel,
						      (pid_t)*tid, watch->period_ns)
				 : -EMFILE;

		if (status && status != -ESRCH) {
			failure = status;
			++*missed;
		}
	}
	return failure;
}

int watch_open(struct pipeline *pipeline, struct error *error)
{
	struct session *session = pipeline->session;
	struct watch *watch = &pipeline->watch;
	double budget = session->options->budget;
	struct map known = { 0 };
	id_list tids = { 0 };
	size_t missed = 0;
	int status = 0;

	watch->period_ns =
		budget > 0 && budget < FRUGAL_BUDGET ? FRUGAL_SAMPLE_PERIOD : SAMPLE_PERIOD;
	watch->costs = calibration_measure_samples(&session->kernel, watch->period_ns);
	watch->scan_fd = sampler_open_scan(&session->kernel, session->process.pid);
	if (watch->scan_fd < 0)
		return error_set(error, -watch->scan_fd,
				 "cannot list the threads (%s); run proftop as root on the host",
				 strerror(-watch->scan_fd));
	/* Twice, for threads that were started meanwhile by one that had no events to pass on. */
	for (int pass = 0; pass < 2; pass++) {
		process_threads(&session->process, &tids);
		status = add_threads(pipeline, &tids, &known, &missed) ?: status;
	}
	map_free(&known);
	vec_free(&tids);

	const char *remedy =
		status == -EMFILE ? "raise ulimit -n" : "run proftop as root on the host";

	if (status && !watch->sampler.events.count)
		return error_set(error, -status, "cannot sample the process (%s); %s",
				 strerror(-status), remedy);
	if (status)
		session_tell(session, NEWS_WARNING,
			     "%zu threads are not sampled while they run (%s); %s", missed,
			     strerror(-status), remedy);
	return 0;
}

void watch_close(struct watch *watch)
{
	sampler_close(&watch->sampler);
	if (watch->scan_fd >= 0)
		close(watch->scan_fd);
	vec_free(&watch->threads);
	vec_free(&watch->recheck);
}

uint64_t watch_take_sampled(struct watch *watch, uint64_t now)
{
	uint64_t sampled = watch->sampled_ns;

	if (watch->is_sampling)
		sampled += saturating_sub(now, watch->counted_to);
	watch->counted_to = MAX(watch->counted_to, now);
	watch->sampled_ns = 0;
	return sampled;
}

uint64_t watch_sample_weight(const struct pipeline *pipeline)
{
	uint64_t weight = pipeline->watch.period_ns *
			  MAX(pipeline->session->kernel.control->sample_divisor, 1);

	return pipeline->watch.timer == SAMPLER_TIMER ? weight : weight / FAST_TIMER_FACTOR;
}

void watch_switch(struct pipeline *pipeline, bool on)
{
	struct watch *watch = &pipeline->watch;

	if (on == watch->is_sampling)
		return;

	uint64_t now = pipeline_clock(pipeline);
	double duty = governor_sampling_duty(pipeline->governor);

	/* The fast timer adds to the cost and so lowers the duty, hence the two thresholds. */
	if (on)
		watch->timer = duty < (watch->timer == SAMPLER_TIMER ? 0.4 : 0.6)
				       ? SAMPLER_FAST_TIMER
				       : SAMPLER_TIMER;
	sampler_switch(&watch->sampler, watch->timer, on);
	watch->sampled_ns = watch_take_sampled(watch, now);
	watch->last_length = now - watch->switched_at;
	watch->is_sampling = on;
	watch->switched_at = now;
	if (!on && records_drain(pipeline))
		aggregate_sampling_pauses(pipeline->aggregate, now);
}

static struct blocked *read_blocked(const struct pipeline *pipeline,
				    const struct thread_record *thread, uint64_t time)
{
	const struct process *process = &pipeline->session->process;
	struct blocked *blocked = memory_resize(NULL, 1, sizeof(*blocked));
	struct record *record = &blocked->record;
	uint64_t bounds[2];

	*record = (struct record){ .time = pipeline->origin + time,
				   .ip = thread->ip,
				   .sp = thread->sp,
				   .bp = thread->bp,
				   .bx = thread->bx,
				   .cpu_time = thread->cpu_time,
				   .switches = thread->switches,
				   .tid = thread->tid,
				   .kind = RECORD_SWITCH };
	if (pipeline->session->kernel.control->has_goroutines &&
	    process_read(process, thread->r14, bounds, sizeof(bounds)) == sizeof(bounds) &&
	    is_goroutine_stack(bounds[0], bounds[1], thread->sp)) {
		record->goroutine = thread->r14;
		record->stack_top = bounds[1];
	}
	record->stack_size =
		(uint32_t)process_read(process, thread->sp, blocked->stack, sizeof(blocked->stack));
	return memory_resize(blocked, 1, sizeof(*record) + record->stack_size);
}

/* A stack is good only if its thread did not stir while it was being read. Frees the map. */
static void add_blocked(struct pipeline *pipeline, struct map *stacks)
{
	struct watch *watch = &pipeline->watch;

	if (stacks->count && sampler_scan(watch->scan_fd, &watch->recheck)) {
		vec_each(thread, &watch->recheck) {
			const struct record *record = map_get_pointer(stacks, thread->tid);

			if (record && !thread->on_cpu && thread->switches == record->switches)
				records_add_blocked(pipeline, record);
		}
	}
	map_free_values(stacks);
}

/* Many busy threads would flood the ring, and give more samples than anyone needs. */
static void thin_samples(struct pipeline *pipeline, uint64_t cpu_time, uint64_t time)
{
	struct watch *watch = &pipeline->watch;

	if (watch->last_cpu_time && time < watch->last_scan + SCAN_PERIOD)
		return;

	double busy = (double)saturating_sub(cpu_time, watch->last_cpu_time) /
		      (double)MAX(time - watch->last_scan, 1);
	double rate = busy * SECOND / (double)watch->period_ns;

	if (watch->last_cpu_time)
		pipeline->session->kernel.control->sample_divisor =
			(uint32_t)MIN(rate / MAX_SAMPLES_PER_SECOND, 255) + 1;
	watch->last_cpu_time = cpu_time;
	watch->last_scan = time;
}

/* Threads that were blocked before sampling began, or between bursts, have sent no stack. */
void watch_scan(struct pipeline *pipeline)
{
	struct watch *watch = &pipeline->watch;
	uint64_t time = watch->next_scan ? pipeline_clock(pipeline) : 0, cpu_time = 0;
	struct map stacks = { 0 };
	bool is_whole = sampler_scan(watch->scan_fd, &watch->threads);

	watch->next_scan = time + MAX(SCAN_PERIOD, watch->threads.count * TIME_PER_THREAD);
	/* The scan is of the present, so it makes no sense beside a backlog. */
	if (!is_whole || (time && !records_drain(pipeline)))
		return;
	vec_each(thread, &watch->threads) {
		const struct thread_state state = { time, thread->cpu_time, thread->switches,
						    thread->tid };

		cpu_time += thread->cpu_time;
		governor_note_cpu(pipeline->governor, thread->tid, thread->cpu_time);
		if (aggregate_thread_seen(pipeline->aggregate, &state, thread->name) &&
		    !thread->on_cpu && stacks.count < MAX_STACK_READS &&
		    !map_get(&stacks, thread->tid))
			map_put_pointer(&stacks, thread->tid, read_blocked(pipeline, thread, time));
	}
	add_blocked(pipeline, &stacks);
	aggregate_end_unseen_threads(pipeline->aggregate, time);
	thin_samples(pipeline, cpu_time, time);
}

/* Merely having the timer armed costs at every switch, so a busy switcher is sampled in bursts. */
uint64_t watch_step(struct pipeline *pipeline)
{
	struct watch *watch = &pipeline->watch;
	double duty = governor_sampling_duty(pipeline->governor);
	uint64_t now = pipeline_clock(pipeline), next = UINT64_MAX;
	uint64_t burst = MAX(BURST, watch->sampler.events.count * TIME_PER_THREAD);

	if (!watch->is_sampling && !pipeline->is_suspended)
		next = watch->switched_at +
		       (uint64_t)((double)MIN(watch->last_length, 2 * burst) * (1 / duty - 1));
	else if (watch->is_sampling && (duty < 1 || watch->timer != SAMPLER_TIMER))
		next = watch->switched_at + (duty > 0.5 ? 2 * burst : burst);
	if (now >= next) {
		watch_switch(pipeline, !watch->is_sampling);
		next = now;
	}
	if (now >= watch->next_scan)
		watch_scan(pipeline);
	return MIN(next, watch->next_scan);
}
