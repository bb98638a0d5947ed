/* What the unit tests share: cmocka, and a way to play made-up threads into the aggregator. */
#ifndef UNIT_SUPPORT_H
#define UNIT_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "aggregate/aggregate.h"
#include "base/clock.h"
#include "view/measures/measures.h"

void register_test(const char *name, CMUnitTestFunction function, int line);

/* Defines a test, and has the program in runner.c run it. */
#define TEST(name)                                                     \
	static void name(void **state);                                \
	__attribute__((constructor)) static void register_##name(void) \
	{                                                              \
		register_test(#name, name, __LINE__);                  \
	}                                                              \
	static void name(__attribute__((unused)) void **state)

#define assert_contains(text, part)                                    \
	do {                                                           \
		const char *whole_text = (text);                       \
                                                                       \
		if (!strstr(whole_text, part))                         \
			fail_msg("no '%s' in:\n%s", part, whole_text); \
	} while (0)

/* Repeatable: the same seed gives the same numbers everywhere. */
uint64_t random_below(uint64_t *seed, uint64_t limit);

#define ACTOR_DEPTH 64

/* A made-up thread, with a real stack of frames. */
struct actor {
	uint32_t tid;
	uint64_t stack_top;
	struct frame frames[ACTOR_DEPTH]; /* outermost first */
	size_t depth;
	uint64_t cpu_time;
	uint64_t runqueue_time;
	uint32_t sleeps;
	uint32_t preemptions;
	uint32_t io_calls;
};

/* Functions are named by strings here, and get their IDs on first use. */
struct stage {
	struct aggregate *aggregate;
	struct history *history;
	struct interval *interval;
	uint64_t now;
	uint32_t probe_cost; /* on each side of every hit */
	string_list names;
	struct map roles; /* of the traced functions */
	struct profile *profile;
	/* If set, it is shown each interval before the history takes that. */
	void (*listen)(void *context, const struct interval *interval);
	void *listener;
};

/* The run has one counter, "bytes", and the phases "load" and "compute". */
void stage_open(struct stage *stage, struct aggregate_limits limits, size_t capacity);
void stage_close(struct stage *stage);
struct actor stage_actor(struct stage *stage, uint32_t tid, const char *name);

uint32_t stage_function(struct stage *stage, const char *name);
/* Its description in the open interval, which is where it must have been introduced. */
struct function_info *stage_info(struct stage *stage, const char *name);
struct call_role *stage_trace(struct stage *stage, const char *name);
void stage_change(struct stage *stage, const char *name, enum change_kind kind, const char *reason);

void stage_call(struct stage *stage, struct actor *actor, const char *name);
void stage_call_with(struct stage *stage, struct actor *actor, const char *name, uint64_t argument,
		     uint32_t split);
void stage_return(struct stage *stage, struct actor *actor, uint64_t result);
/* Drops frames without their returns. */
void stage_throw(struct stage *stage, struct actor *actor, size_t frames);
/* Passes time on the CPU, with a sample at its end. */
void stage_run(struct stage *stage, struct actor *actor, uint64_t ns);
/* Passes time blocked, and is seen at both ends of that. For 0, it stays blocked. */
void stage_wait(struct stage *stage, struct actor *actor, uint64_t ns);
/* What a scan does, `gap` after the last one. */
void stage_find_blocked(struct stage *stage, struct actor *actor, uint64_t blocked_for,
			uint64_t gap);
void stage_find_running(struct stage *stage, const struct actor *actor);
struct thread_state stage_state(const struct stage *stage, const struct actor *actor);
/* What a sample would find. `frames` has room for ACTOR_DEPTH. */
struct stack stage_stack(struct stage *stage, struct actor *actor, struct frame *frames);
void stage_end_interval(struct stage *stage);

/* From a profile of the whole run so far. A path is like "main/serve". Fails if there is none. */
const struct row *stage_row(struct stage *stage, const char *path);
const struct row *stage_operator(struct stage *stage, const char *name);
const struct row *find_path(const struct table *table, const char *path);

#endif
