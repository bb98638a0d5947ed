/* A made-up server's thread, which a timer and scans watch at seeded random times. */
#ifndef UNIT_WATCHED_SERVER_H
#define UNIT_WATCHED_SERVER_H

#include "support.h"

#define MS MILLISECOND
#define US MICROSECOND

/* An event loop. Its stage may be a scene's. */
struct server {
	struct stage *stage;
	struct actor actor;
	uint64_t seed;
	uint64_t next_sample; /* in its CPU time */
	uint64_t next_scan;
	uint64_t next_close;
};

static inline struct server start(struct stage *stage, uint64_t seed)
{
	struct server server = { .stage = stage,
				 .actor = stage_actor(stage, 4121, "engine"),
				 .seed = seed,
				 .next_close = SECOND };

	stage_call(stage, &server.actor, "main");
	stage_call(stage, &server.actor, "event_loop");
	return server;
}

static inline void end_scan(struct server *server)
{
	aggregate_scan_ends(server->stage->aggregate, server->stage->now, false);
	server->next_scan = server->stage->now + 4 * MS + random_below(&server->seed, 8 * MS);
	if (server->stage->now < server->next_close)
		return;
	stage_end_interval(server->stage);
	server->next_close += SECOND;
}

static inline void compute(struct server *server, const char *name, uint64_t ns)
{
	struct stage *stage = server->stage;
	struct actor *actor = &server->actor;
	uint64_t end = actor->cpu_time + ns;

	stage_call(stage, actor, name);
	while (server->next_sample < end) {
		stage_run(stage, actor, saturating_sub(server->next_sample, actor->cpu_time));
		server->next_sample += 900 * US + random_below(&server->seed, 200 * US);
		if (server->next_scan <= stage->now)
			end_scan(server);
	}
	stage->now += saturating_sub(end, actor->cpu_time);
	actor->cpu_time = MAX(end, actor->cpu_time);
	stage_return(stage, actor, 0);
}

static inline void block(struct server *server, const char *name, struct wait_cause cause,
			 uint64_t ns)
{
	struct stage *stage = server->stage;
	uint64_t start = stage->now;

	stage_call(stage, &server->actor, name);
	server->actor.sleeps++;
	for (bool is_first = true; server->next_scan < start + ns; is_first = false) {
		stage->now = MAX(server->next_scan, start);
		if (is_first) {
			stage_find_blocked(stage, &server->actor, stage->now - start, 8 * MS);
			aggregate_explain_wait(stage->aggregate, server->actor.tid, cause);
		}
		end_scan(server);
	}
	stage->now = start + ns;
	stage_return(stage, &server->actor, 0);
}

static inline void wait_for_work(struct server *server, uint64_t ns)
{
	block(server, "poll", (struct wait_cause){ .kind = WAIT_FOR_EVENT }, ns);
}

static inline void serve(struct server *server, uint64_t ns)
{
	for (uint64_t end = server->stage->now + ns; server->stage->now < end;) {
		wait_for_work(server, random_below(&server->seed, 400 * US));
		for (uint64_t i = random_below(&server->seed, 4); i < 4; i++) {
			stage_call(server->stage, &server->actor, "handle");
			compute(server, i % 2 ? "get" : "set", random_below(&server->seed, MS));
			stage_return(server->stage, &server->actor, 0);
		}
	}
}

static inline const struct stall_log *finish(struct server *server)
{
	aggregate_expect_end(server->stage->aggregate);
	stage_end_interval(server->stage);
	return &server->stage->profile->holdups.stalls;
}

static inline const char *cause_of(const struct stage *stage, const struct stall *stall)
{
	const struct catalog *catalog = &stage->history->catalog;

	return catalog_function(catalog, catalog->nodes.items[stall->node].info.function)
		->info.name;
}

static inline void assert_near(uint64_t value, uint64_t expected, uint64_t tolerance)
{
	assert_in_range(value, saturating_sub(expected, tolerance), expected + tolerance);
}

#endif
