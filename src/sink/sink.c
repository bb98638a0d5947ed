#include "sink/sink.h"

#include "base/clock.h"
#include "base/units.h"

struct sink {
	struct sink_options options;
	struct worker worker;
	_Atomic size_t queued_bytes;
	_Atomic bool has_overflowed;
	_Atomic bool was_refused; /* by its owner */
};

struct parcel {
	struct interval *interval;
	finished_list calls;
	size_t bytes;
};

#define bytes_of(vec) ((vec)->count * sizeof(*(vec)->items))

/* The lists that can be long. Definitions come only once, so they cannot pile up. */
static size_t measure(const struct interval *interval)
{
	return sizeof(*interval) + bytes_of(&interval->times) + bytes_of(&interval->calls) +
	       bytes_of(&interval->counters) + bytes_of(&interval->histograms) +
	       bytes_of(&interval->slowest) + bytes_of(&interval->threads) +
	       bytes_of(&interval->lines) + bytes_of(&interval->estimates) +
	       bytes_of(&interval->evidence) + bytes_of(&interval->stall_times) +
	       bytes_of(&interval->blockers);
}

static void warn(const struct sink *sink, const struct error *error)
{
	sink->options.warner.warn(sink->options.warner.context, error->message);
}

static void on_parcel(void *owner, const void *items, size_t count)
{
	struct sink *sink = owner;
	struct parcel parcel = *(const struct parcel *)items;
	struct error error;

	(void)count;
	if (sink->was_refused) {
		interval_destroy(parcel.interval);
	} else if (sink->options.take(sink->options.owner, parcel.interval, &parcel.calls,
				      &error)) {
		sink->was_refused = true;
		warn(sink, &error);
	}
	vec_free(&parcel.calls);
	sink->queued_bytes -= parcel.bytes;
}

static uint64_t attend(void *owner)
{
	struct sink *sink = owner;

	if (sink->worker.wake_fd >= 0 &&
	    !sink->options.attend(sink->options.owner, sink_has_failed(sink)))
		sink->worker.wake_fd = -1;
	return HOUR;
}

struct sink *sink_start(const struct sink_options *options)
{
	struct sink *sink = NEW(struct sink);

	sink->options = *options;
	worker_init(&sink->worker, sink, attend);
	sink->worker.wake_fd = options->attend ? options->wake_fd : -1;
	worker_start(&sink->worker, options->thread_name);
	return sink;
}

static void overflow(struct sink *sink, const struct interval *interval)
{
	struct error error;

	sink->has_overflowed = true;
	error_format(&error, "%s stops at %s, because it has fallen %s behind; %s",
		     sink->options.subject, units_moment(interval->start_ns).text,
		     units_bytes(SINK_QUEUE_BYTES, "").text, sink->options.remedy);
	warn(sink, &error);
}

void sink_offer(struct sink *sink, const struct interval *interval, const finished_list *calls)
{
	struct parcel parcel = { .bytes = measure(interval) };

	if (sink_has_failed(sink))
		return;
	if (sink->queued_bytes > SINK_QUEUE_BYTES) {
		overflow(sink, interval);
		return;
	}
	parcel.interval = interval_copy(interval);
	if (sink->options.wants_calls && calls->count)
		parcel.calls = (finished_list){ memory_copy(calls->items, bytes_of(calls)),
						calls->count, calls->count };
	parcel.bytes += bytes_of(&parcel.calls);
	sink->queued_bytes += parcel.bytes;
	worker_post_one(&sink->worker, on_parcel, &parcel);
}

bool sink_has_failed(const struct sink *sink)
{
	return sink->has_overflowed || sink->was_refused;
}

bool sink_finish(struct sink *sink)
{
	if (!sink)
		return true;
	worker_finish(&sink->worker);
	worker_destroy(&sink->worker);

	bool is_whole = !sink_has_failed(sink);

	free(sink);
	return is_whole;
}
