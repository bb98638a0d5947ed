#include "aggregate/state.h"

#include "base/text.h"

struct aggregate *aggregate_create(const struct aggregate_options *options)
{
	struct aggregate *aggregate = NEW(struct aggregate);

	aggregate->options = *options;
	paths_init(&aggregate->paths, &options->limits);
	return aggregate;
}

static void free_call(struct call *call)
{
	vec_free(&call->visits);
	vec_free(&call->callees);
	free(call);
}

void aggregate_destroy(struct aggregate *aggregate)
{
	if (!aggregate)
		return;
	vec_each(call, &aggregate->calls)
		free_call(*call);
	vec_each(call, &aggregate->spare_calls)
		free_call(*call);
	vec_each(thread, &aggregate->threads)
		threads_free(*thread);
	vec_free(&aggregate->calls);
	vec_free(&aggregate->spare_calls);
	vec_free(&aggregate->threads);
	map_free(&aggregate->calls_by_slot);
	map_free(&aggregate->outermost_by_stack);
	map_free(&aggregate->live_threads);
	map_free_values(&aggregate->occupancies);
	vec_free(&aggregate->used_occupancies);
	slow_list_free(&aggregate->slowest);
	paths_free(&aggregate->paths);
	free(aggregate);
}

struct node_info aggregate_node(const struct aggregate *aggregate, uint32_t node)
{
	return aggregate->paths.nodes.items[node].info;
}

bool aggregate_is_full(const struct aggregate *aggregate)
{
	return aggregate->calls.count >= aggregate->options.limits.open_calls;
}

void aggregate_tracing_changed(struct aggregate *aggregate)
{
	vec_each(thread, &aggregate->threads)
		pools_forget_old(*thread);
}

static void report_thread(struct aggregate *aggregate, struct thread *thread,
			  struct interval *interval)
{
	if (!thread->name_is_reported && thread->number != OTHER_THREADS)
		vec_push(&interval->threads, { .number = thread->number,
					       .tid = (int32_t)thread->tid,
					       .name = text_clean(thread->name) });
	thread->name_is_reported = true;
	calls_settle(&thread->base);
	/* An estimate that is too high must not eat into the thread's later time. */
	thread->base.debt_ns = 0;
	pools_report(aggregate, thread, interval);
	interval->vitals.cpu_ns += thread->cpu_time - thread->interval_cpu_time;
	interval->live_threads += !thread->has_exited;
	thread->interval_cpu_time = thread->cpu_time;
	thread->interval_start = thread->clock;
	thread->missed_switches = false;
}

/* A goroutine's call keeps the pool of the thread that it began on. */
static bool is_needed(const struct thread *thread)
{
	vec_each(pool, &thread->pools)
		if ((*pool)->node != ROOT_NODE && (*pool)->users)
			return true;
	return !thread->has_exited;
}

void aggregate_close(struct aggregate *aggregate, uint64_t time, struct interval *interval)
{
	size_t kept = 0;

	time = MAX(time, aggregate->interval_start);
	map_each(entry, &aggregate->live_threads) {
		calls_advance(entry->pointer, time);
		threads_charge_wait(entry->pointer, time);
	}
	calls_flush(aggregate, time);
	vec_each(thread, &aggregate->threads) {
		report_thread(aggregate, *thread, interval);
		if (is_needed(*thread))
			aggregate->threads.items[kept++] = *thread;
		else
			threads_free(*thread);
	}
	aggregate->threads.count = kept;
	operators_report(aggregate, interval);
	paths_report(&aggregate->paths, interval);
	interval->start_ns = aggregate->interval_start;
	interval->length_ns = time - aggregate->interval_start;
	aggregate->interval_start = time;
}
