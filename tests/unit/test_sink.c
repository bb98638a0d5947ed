/* A sink that is stuck must cost its feeder nothing, and only so much memory. */
#include "tests/unit/support/support.h"

#include <semaphore.h>
#include <string.h>

#include "base/clock.h"
#include "sink/sink.h"

struct stuck {
	sem_t may_go_on;
	uint64_t taken;
	uint64_t refuses_at;
	int warnings;
	struct error last_warning;
};

static int take(void *owner, struct interval *interval, const finished_list *calls,
		struct error *error)
{
	struct stuck *stuck = owner;
	bool is_next = interval->start_ns == stuck->taken * SECOND && calls->count;

	if (!stuck->taken)
		sem_wait(&stuck->may_go_on);
	interval_destroy(interval);
	stuck->taken += is_next;
	return stuck->taken == stuck->refuses_at ? error_set(error, 1, "it is full") : 0;
}

static void warn(void *context, const char *text)
{
	struct stuck *stuck = context;

	stuck->warnings++;
	error_format(&stuck->last_warning, "%s", text);
}

/* Offers them all while the first is still being taken. Returns whether the sink stayed whole. */
static bool feed(struct stuck *stuck, uint64_t intervals, size_t bytes_each)
{
	size_t count = bytes_each / sizeof(struct finished_call);
	finished_list calls = { memory_zeroed(count, sizeof(*calls.items)), count, count };

	sem_init(&stuck->may_go_on, 0, 0);

	struct sink *sink = sink_start(&(struct sink_options){ .thread_name = "stuck",
							       .subject = "the test",
							       .remedy = "hurry",
							       .owner = stuck,
							       .take = take,
							       .wants_calls = true,
							       .warner = { warn, stuck } });

	for (uint64_t i = 0; i < intervals; i++)
		sink_offer(sink, &(struct interval){ .start_ns = i * SECOND }, &calls);
	sem_post(&stuck->may_go_on);
	vec_free(&calls);
	return sink_finish(sink);
}

TEST(a_late_sink_gets_every_interval_in_order)
{
	struct stuck stuck = { 0 };

	assert_true(feed(&stuck, 1000, 1000));
	assert_int_equal(stuck.taken, 1000);
	assert_int_equal(stuck.warnings, 0);
}

TEST(a_sink_that_falls_too_far_behind_keeps_what_was_queued)
{
	struct stuck stuck = { 0 };

	assert_false(feed(&stuck, 100, SINK_QUEUE_BYTES / 8));
	assert_int_equal(stuck.taken, 8);
	assert_int_equal(stuck.warnings, 1);
	assert_string_equal(
		stuck.last_warning.message,
		"the test stops at 0:08.00, because it has fallen 256 MiB behind; hurry");
}

TEST(a_sink_that_fails_gets_no_more)
{
	struct stuck stuck = { .refuses_at = 3 };

	assert_false(feed(&stuck, 10, 1000));
	assert_int_equal(stuck.taken, 3);
	assert_int_equal(stuck.warnings, 1);
	assert_string_equal(stuck.last_warning.message, "it is full");
}
