/* Each field is named once, for both directions, so that the two cannot disagree. */
#include "history/packed.h"

#include <string.h>

#include "base/bytes.h"

struct coder {
	const uint8_t *in; /* NULL when packing */
	size_t calls_at;
	byte_list out;
};

/* Writes the value, or reads one in its place. */
static inline uint64_t code(struct coder *coder, uint64_t value)
{
	if (!coder->in) {
		bytes_put_varint(&coder->out, value);
		return value;
	}
	value = *coder->in & 0x7f;
	for (unsigned shift = 7; *coder->in++ & 0x80; shift += 7)
		value |= (uint64_t)(*coder->in & 0x7f) << shift;
	return value;
}

/* These two write to their argument only when unpacking. */
#define CODE(coder, field)                                                 \
	((coder)->in ? (void)((field) = (__typeof__(field))code(coder, 0)) \
		     : (void)code(coder, (uint64_t)(field)))

#define CODE_COUNT(coder, vec)                          \
	do {                                            \
		CODE(coder, (vec)->count);              \
		if ((coder)->in && (vec)->count)        \
			vec_reserve(vec, (vec)->count); \
	} while (0)

static void code_times(struct coder *coder, struct interval *interval)
{
	CODE_COUNT(coder, &interval->times);
	vec_each(row, &interval->times) {
		CODE(coder, row->node);
		CODE(coder, row->thread);
		CODE(coder, row->cpu_ns);
		CODE(coder, row->wait_ns);
		CODE(coder, row->runqueue_ns);
		CODE(coder, row->kernel_ns);
	}
}

static void code_lines(struct coder *coder, struct interval *interval)
{
	CODE_COUNT(coder, &interval->lines);
	vec_each(row, &interval->lines) {
		CODE(coder, row->node);
		CODE(coder, row->thread);
		CODE(coder, row->place.location);
		CODE(coder, row->place.callers);
		CODE(coder, row->place.kernel);
		CODE(coder, row->cpu_ns);
		CODE(coder, row->wait_ns);
		CODE(coder, row->runqueue_ns);
	}
}

static void code_process_times(struct coder *coder, struct interval *interval)
{
	CODE_COUNT(coder, &interval->process_times);
	vec_each(row, &interval->process_times) {
		CODE(coder, row->process);
		CODE(coder, row->cpu_ns);
	}
}

static void code_counts(struct coder *coder, struct call_counts *counts)
{
	uint64_t *const fields[] = { &counts->calls,	    &counts->finished,
				     &counts->unwound,	    &counts->cut,
				     &counts->slow,	    &counts->running,
				     &counts->measured_ns,  &counts->subtracted_ns,
				     &counts->latency_ns,   &counts->min_ns,
				     &counts->max_ns,	    &counts->weighed_calls,
				     &counts->unseen_calls, &counts->weight_squares };

	_Static_assert(sizeof(*counts) == ARRAY_SIZE(fields) * sizeof(uint64_t), "one is missing");
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		CODE(coder, *fields[i]);
}

static void code_calls(struct coder *coder, struct interval *interval)
{
	byte_list *histograms = &interval->histograms;

	CODE_COUNT(coder, &interval->calls);
	vec_each(row, &interval->calls) {
		CODE(coder, row->node);
		CODE(coder, row->thread);
		code_counts(coder, &row->counts);
		CODE(coder, row->histogram_at);
		CODE(coder, row->histogram_size);
	}

	size_t size = code(coder, histograms->count);

	if (!coder->in) {
		bytes_append(&coder->out, histograms->items, size);
		return;
	}
	histograms->count = 0;
	bytes_append(histograms, coder->in, size);
	coder->in += size;
}

static void code_counters(struct coder *coder, struct interval *interval)
{
	CODE_COUNT(coder, &interval->counters);
	vec_each(row, &interval->counters) {
		CODE(coder, row->node);
		CODE(coder, row->thread);
		CODE(coder, row->counter);
		CODE(coder, row->total.sum);
		CODE(coder, row->total.errors);
		CODE(coder, row->total.unseen_sum);
	}
}

static void code_concurrency(struct coder *coder, struct interval *interval)
{
	CODE_COUNT(coder, &interval->concurrency);
	vec_each(row, &interval->concurrency) {
		CODE(coder, row->operator_id);
		for (size_t i = 0; i < ARRAY_SIZE(row->concurrency.calls); i++) {
			CODE(coder, row->concurrency.calls[i]);
			CODE(coder, row->concurrency.total_ns[i]);
		}
	}
}

static void code_estimates(struct coder *coder, struct interval *interval)
{
	CODE_COUNT(coder, &interval->estimates);
	vec_each(row, &interval->estimates) {
		CODE(coder, row->function);
		CODE(coder, row->calls);
		CODE(coder, row->error_calls);
		CODE(coder, row->counted_calls);
		CODE(coder, row->observed_ns);
		CODE(coder, row->traced_ns);
		CODE(coder, row->is_lower_bound);
	}
}

static void code_evidence(struct coder *coder, struct interval *interval)
{
	CODE_COUNT(coder, &interval->evidence);
	vec_each(row, &interval->evidence) {
		CODE(coder, row->function);
		CODE(coder, row->thread);
		CODE(coder, row->kind);
		CODE(coder, row->anchor);
		CODE(coder, row->amount);
		CODE(coder, row->base);
		CODE(coder, row->doubt);
		CODE(coder, row->stands_for_ns);
	}
}

static void code_callees(struct coder *coder, callee_list *callees)
{
	CODE_COUNT(coder, callees);
	vec_each(callee, callees) {
		CODE(coder, callee->function);
		CODE(coder, callee->calls);
		CODE(coder, callee->total_ns);
	}
}

static void code_slowest(struct coder *coder, slow_list *slowest)
{
	size_t count = code(coder, slowest->count);

	if (coder->in)
		slow_list_free(slowest);
	while (slowest->count < count)
		vec_push(slowest, { 0 });
	vec_each(call, slowest) {
		CODE(coder, call->node);
		CODE(coder, call->function);
		CODE(coder, call->tid);
		CODE(coder, call->start_ns);
		CODE(coder, call->duration_ns);
		CODE(coder, call->wait_ns);
		CODE(coder, call->subtracted_ns);
		code_callees(coder, &call->callees);
	}
}

static void code_holdups(struct coder *coder, struct interval *interval)
{
	CODE_COUNT(coder, &interval->stalls);
	vec_each(stall, &interval->stalls) {
		CODE(coder, stall->thread);
		CODE(coder, stall->node);
		CODE(coder, stall->start_ns);
		CODE(coder, stall->duration_ns);
		CODE(coder, stall->cpu_ns);
		CODE(coder, stall->runqueue_ns);
		CODE(coder, stall->is_estimated);
	}
	CODE_COUNT(coder, &interval->stall_times);
	vec_each(row, &interval->stall_times) {
		CODE(coder, row->place);
		CODE(coder, row->node);
		CODE(coder, row->cpu_ns);
		CODE(coder, row->wait_ns);
		CODE(coder, row->runqueue_ns);
	}
	CODE_COUNT(coder, &interval->blockers);
	vec_each(row, &interval->blockers) {
		CODE(coder, row->waiter);
		CODE(coder, row->holder);
		CODE(coder, row->wait_ns);
		CODE(coder, row->lock);
		CODE(coder, row->is_disk);
	}
}

static void code_interval(struct coder *coder, struct interval *interval)
{
	code_times(coder, interval);
	code_lines(coder, interval);
	code_process_times(coder, interval);
	coder->calls_at = coder->out.count;
	code_calls(coder, interval);
	code_counters(coder, interval);
	code_concurrency(coder, interval);
	code_estimates(coder, interval);
	code_evidence(coder, interval);
	code_slowest(coder, &interval->slowest);
	code_holdups(coder, interval);
	CODE(coder, interval->vitals.events);
	CODE(coder, interval->vitals.lost_events);
	CODE(coder, interval->vitals.cpu_ns);
	CODE(coder, interval->vitals.overhead_ns);
	CODE(coder, interval->vitals.life_ns);
	CODE(coder, interval->vitals.suspended_ns);
	CODE(coder, interval->vitals.paid_ns);
	CODE(coder, interval->vitals.children_cpu_ns);
	CODE(coder, interval->vitals.own_cpu_ns);
	CODE(coder, interval->live_threads);
}

struct packed_interval *interval_pack(const struct interval *interval)
{
	struct coder coder = { 0 };

	code_interval(&coder, (struct interval *)interval);

	struct packed_interval *packed = memory_resize(NULL, 1, sizeof(*packed) + coder.out.count);

	packed->start_ns = interval->start_ns;
	packed->length_ns = interval->length_ns;
	packed->size = coder.out.count;
	packed->calls_at = coder.calls_at;
	memcpy(packed->bytes, coder.out.items, packed->size);
	vec_free(&coder.out);
	return packed;
}

static struct coder start_unpacking(const struct packed_interval *packed, struct interval *into)
{
	into->start_ns = packed->start_ns;
	into->length_ns = packed->length_ns;
	return (struct coder){ .in = packed->bytes };
}

void interval_unpack(const struct packed_interval *packed, struct interval *into)
{
	struct coder coder = start_unpacking(packed, into);

	code_interval(&coder, into);
}

void interval_unpack_times(const struct packed_interval *packed, struct interval *into)
{
	struct coder coder = start_unpacking(packed, into);

	code_times(&coder, into);
}

void interval_unpack_calls(const struct packed_interval *packed, struct interval *into)
{
	struct coder coder = start_unpacking(packed, into);

	coder.in += packed->calls_at;
	code_calls(&coder, into);
}
