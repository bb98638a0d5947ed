#include "app/pipeline_state.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"

/* Spaces out the scans of a process with many threads. */
#define TIME_PER_THREAD (100 * MICROSECOND)
#define MAX_STACK_READS 256
#define MAX_SAMPLES_PER_SECOND 4000

struct blocked {
	struct record record;
	char stack[STACK_COPY_MAX];
};

int scanner_open(struct pipeline *pipeline, struct error *error)
{
	int fd = sampler_open_scan(&pipeline->session->kernel, pipeline->session->process.pid);

	pipeline->scanner.fd = fd;
	if (fd < 0)
		return error_set(error, -fd,
				 "cannot list the threads (%s); run proftop as root on the host",
				 strerror(-fd));
	return 0;
}

void scanner_close(struct scanner *scanner)
{
	if (scanner->fd >= 0)
		close(scanner->fd);
	vec_free(&scanner->threads);
	vec_free(&scanner->recheck);
	vec_free(&scanner->active);
	map_free(&scanner->cpu_times);
	map_free(&scanner->switches);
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
				   .flags = (uint16_t)thread->flags,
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
	struct scanner *scanner = &pipeline->scanner;

	if (stacks->count && sampler_scan(scanner->fd, &scanner->recheck)) {
		vec_each(thread, &scanner->recheck) {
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
	struct scanner *scanner = &pipeline->scanner;
	double busy = (double)saturating_sub(cpu_time, scanner->rated_cpu_time) /
		      (double)MAX(time - scanner->rated_at, 1);
	double rate = busy * SECOND / (double)pipeline->sampling.period_ns;

	if (time && !pipeline->sampling.is_dense)
		pipeline->session->kernel.control->sample_divisor =
			(uint32_t)MIN(rate / MAX_SAMPLES_PER_SECOND, 255) + 1;
	scanner->rated_cpu_time = cpu_time;
	scanner->rated_at = time;
}

static void note_activity(struct pipeline *pipeline, uint64_t time)
{
	struct scanner *scanner = &pipeline->scanner;
	uint64_t cpu_time = 0;

	if (time && time < scanner->rated_at + governor_tick_period(pipeline->governor) / 2)
		return;
	scanner->active.count = 0;
	vec_each(thread, &scanner->threads) {
		uint64_t known = map_get(&scanner->switches, thread->tid);

		if (thread->on_cpu ||
		    map_get(&scanner->cpu_times, thread->tid) != thread->cpu_time + 1)
			vec_push(&scanner->active, thread->tid);
		if (known && thread->switches >= known)
			resting_charge(pipeline, thread->tid,
				       thread->switches - (uint32_t)(known - 1));
	}
	map_clear(&scanner->cpu_times);
	map_clear(&scanner->switches);
	vec_each(thread, &scanner->threads) {
		map_put(&scanner->cpu_times, thread->tid, thread->cpu_time + 1);
		map_put(&scanner->switches, thread->tid, thread->switches + 1ULL);
		cpu_time += thread->cpu_time;
	}
	thin_samples(pipeline, cpu_time, time);
	sampling_jitter(pipeline);
}

/* Threads that were blocked before sampling began, or between bursts, have sent no stack. */
void scanner_scan(struct pipeline *pipeline)
{
	struct scanner *scanner = &pipeline->scanner;
	uint64_t time = scanner->next_at ? pipeline_clock(pipeline) : 0;
	struct map stacks = { 0 };
	bool is_whole = sampler_scan(scanner->fd, &scanner->threads);

	scanner->next_at = next_multiple(time + scanner->threads.count * TIME_PER_THREAD,
					 governor_tick_period(pipeline->governor));
	if (!is_whole)
		return;
	note_activity(pipeline, time);
	/* The scan is of the present, so it makes no sense beside a backlog. */
	if (time && !records_drain(pipeline))
		return;
	vec_each(thread, &scanner->threads) {
		const struct thread_state state = { time, thread->cpu_time, thread->switches,
						    thread->tid };

		governor_note_thread(pipeline->governor,
				     (struct sighting){ time, thread->tid, thread->cpu_time });
		if (aggregate_thread_seen(pipeline->aggregate, &state, thread->name) &&
		    !thread->on_cpu && stacks.count < MAX_STACK_READS &&
		    !map_get(&stacks, thread->tid))
			map_put_pointer(&stacks, thread->tid, read_blocked(pipeline, thread, time));
	}
	add_blocked(pipeline, &stacks);
	aggregate_end_unseen_threads(pipeline->aggregate, time);
}
