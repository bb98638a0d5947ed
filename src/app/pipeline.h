/*
 * The capture thread: records in, intervals out, and the governor in between. Intervals go to
 * the main thread as news. pipeline_state.h lists its parts.
 */
#ifndef APP_PIPELINE_H
#define APP_PIPELINE_H

#include <semaphore.h>

#include "app/session.h"
#include "process/debugger.h"

#define DEBUGGER_IS_ATTACHED "a debugger was attached, and its breakpoints would clash with probes"

enum finding_kind {
	FOUND_BY_RULE,
	FOUND_UNRESOLVED, /* by a rule, but it is an IFUNC's resolver */
	FOUND_THROW,	  /* starts a throw or a longjmp */
	FOUND_FORK,
	FOUND_UNLOAD,
};

struct finding {
	enum finding_kind kind;
	uint32_t function;
	uint32_t rule;
};

typedef VEC(struct finding) finding_list;

/* What came of an order to attach, or has happened to its probes since. */
struct outcome {
	uint32_t function;
	const char *refusal; /* static text, or NULL if it is attached */
	bool may_retry;	     /* the refusal's cause will pass */
	uint32_t site;	     /* of its entry */
	uint32_t probes;
	uint32_t depth;
	uint32_t flags; /* enum plan_flag */
};

typedef VEC(struct outcome) outcome_list;

struct pipeline *pipeline_create(struct session *session);
void pipeline_destroy(struct pipeline *pipeline);
struct worker *pipeline_worker(struct pipeline *pipeline);

/* Makes sampling ready. It takes a while, so call it before a probe is placed. */
int pipeline_prepare(struct pipeline *pipeline, struct error *error);
/* Starts sampling and the run's clock. Call it once, before the thread starts. */
void pipeline_begin(struct pipeline *pipeline);
/* How many functions are traced. Before the thread starts, too. */
size_t pipeline_count_traced(const struct pipeline *pipeline);

/* These post a job, and may be called from any thread. */
void pipeline_post_regions(struct pipeline *pipeline, const region_list *regions);
void pipeline_post_findings(struct pipeline *pipeline, const finding_list *findings);
void pipeline_post_outcomes(struct pipeline *pipeline, const outcome_list *outcomes);
void pipeline_post_callees(struct pipeline *pipeline, const id_list *functions);
void pipeline_post_renamed(struct pipeline *pipeline, struct module *module);
void pipeline_post_costs(struct pipeline *pipeline, const struct costs *costs);
/* One has attached, and every probe is off already; or it has left. */
void pipeline_post_debugger(struct pipeline *pipeline, const struct debugger *debugger);
void pipeline_post_request(struct pipeline *pipeline, const struct ui_request *request);
/* Posts the semaphore once every probe is off. */
void pipeline_post_suspend(struct pipeline *pipeline, sem_t *done);
void pipeline_post_resume(struct pipeline *pipeline);
void pipeline_post_finish(struct pipeline *pipeline);

#endif
