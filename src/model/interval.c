#include "model/interval.h"

const char *const method_names[] = {
	[METHOD_SAMPLES] = "samples",
	[METHOD_TIMED] = "timed",
	[METHOD_COUNTED] = "counted",
	[METHOD_BURSTS] = "bursts",
	NULL,
};

const char *const row_kind_names[] = {
	[KIND_FUNCTION] = "function", [KIND_GROUP] = "group",
	[KIND_SPLIT] = "split",	      [KIND_THREAD] = "thread",
	[KIND_OTHER] = "other",	      [KIND_PROCESS] = "process",
	[KIND_PROGRAM] = "program",   NULL,
};

const char *const waited_kind_names[] = {
	[WAITED_OTHER] = "other",
	[WAITED_FILE] = "file",
	[WAITED_SOCKET] = "socket",
	[WAITED_PIPE] = "pipe",
	[WAITED_POLL] = "poll",
	[WAITED_CHILD] = "child",
	[WAITED_SLEEP] = "sleep",
	[WAITED_LOCK] = "lock",
	[WAITED_THREAD] = "thread",
	[WAITED_PAGE] = "page",
	NULL,
};

bool interval_read_histogram(const struct interval *interval, const struct call_row *row,
			     struct histogram *into)
{
	return !row->histogram.size ||
	       histogram_unpack(into, interval->histograms.items + row->histogram.at,
				row->histogram.size);
}

void call_counts_add(struct call_counts *into, const struct call_counts *from)
{
	if (from->finished) {
		into->min_ns = into->finished ? MIN(into->min_ns, from->min_ns) : from->min_ns;
		into->max_ns = MAX(into->max_ns, from->max_ns);
	}
	into->calls += from->calls;
	into->finished += from->finished;
	into->unwound += from->unwound;
	into->cut += from->cut;
	into->slow += from->slow;
	into->running += from->running;
	into->measured_ns += from->measured_ns;
	into->subtracted_ns += from->subtracted_ns;
	into->latency_ns += from->latency_ns;
	into->weighed_calls += from->weighed_calls;
	into->unseen_calls += from->unseen_calls;
	into->weight_squares += MIN(from->weight_squares, INT64_MAX - into->weight_squares);
}

void vitals_add(struct vitals *into, const struct vitals *from)
{
	into->events += from->events;
	into->lost_events += from->lost_events;
	into->cpu_ns += from->cpu_ns;
	into->overhead_ns += from->overhead_ns;
	into->life_ns += from->life_ns;
	into->suspended_ns += from->suspended_ns;
	into->paid_ns += from->paid_ns;
	into->children_cpu_ns += from->children_cpu_ns;
	into->own_cpu_ns += from->own_cpu_ns;
}

/* A sum stops at the largest number that the reports' readers can hold. */
static uint64_t add_amounts(uint64_t sum, uint64_t amount)
{
	return MIN(sum + MIN(amount, (uint64_t)INT64_MAX), (uint64_t)INT64_MAX);
}

struct counter_total counter_total_of(int64_t value, uint64_t unseen_calls)
{
	struct counter_total total = { .sum = (uint64_t)MAX(value, 0), .errors = value < 0 };

	if (__builtin_mul_overflow(total.sum, unseen_calls, &total.unseen_sum))
		total.unseen_sum = INT64_MAX;
	return total;
}

void counter_total_add(struct counter_total *into, struct counter_total from)
{
	into->sum = add_amounts(into->sum, from.sum);
	into->unseen_sum = add_amounts(into->unseen_sum, from.unseen_sum);
	into->errors += from.errors;
}

void concurrency_add(struct concurrency *into, const struct concurrency *from)
{
	for (size_t i = 0; i < ARRAY_SIZE(into->calls); i++) {
		into->calls[i] += from->calls[i];
		into->total_ns[i] += from->total_ns[i];
	}
}

/* The call that a new one would push out, or NULL if there is room. */
static struct slow_call *weakest(const slow_list *list, uint32_t function,
				 struct slow_limits limits)
{
	size_t same = 0;

	vec_each(call, list)
		if (call->function == function && ++same == limits.calls_per_function)
			return call;
	return list->count >= limits.calls ? vec_last(list) : NULL;
}

uint64_t slow_list_floor(const slow_list *list, uint32_t function, struct slow_limits limits)
{
	const struct slow_call *call = weakest(list, function, limits);

	return call ? call->duration_ns : 0;
}

static int compare_callees(const void *first, const void *second)
{
	const struct callee *a = first, *b = second;

	return a->total_ns != b->total_ns ? COMPARE(b->total_ns, a->total_ns)
					  : COMPARE(a->function, b->function);
}

void slow_list_offer(slow_list *list, const struct slow_call *call, struct slow_limits limits)
{
	struct slow_call *place = weakest(list, call->function, limits), copy = *call;

	if (place && call->duration_ns <= place->duration_ns)
		return;
	if (place) {
		vec_free(&place->callees);
	} else {
		vec_push(list, { 0 });
		place = vec_last(list);
	}
	for (; place > list->items && place[-1].duration_ns < call->duration_ns; place--)
		*place = place[-1];
	copy.callees = (callee_list){ 0 };
	vec_assign(&copy.callees, call->callees.items, call->callees.count);
	vec_sort(&copy.callees, compare_callees);
	*place = copy;
}

void slow_list_free(slow_list *list)
{
	vec_each(call, list)
		vec_free(&call->callees);
	vec_free(list);
}
