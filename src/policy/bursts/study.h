/*
 * What bursts have lately shown of one function. It guides the next bursts and the choice of
 * lasting probes, and gives each interval its estimate. Private to src/policy.
 */
#ifndef POLICY_BURSTS_STUDY_H
#define POLICY_BURSTS_STUDY_H

#include "model/burst.h"
#include "model/interval.h"
#include "policy/subjects.h"

/*
 * On a stack that many functions want bursts from, each wins seldom. So samples are sorted by how
 * contested their stack is, and each sort gets its own bursts, which stand for its time alone.
 */
#define CONTESTS 4

/* Since the last burst from one sort of sample. */
struct wait {
	uint64_t elapsed_ns;
	uint64_t cpu_ns; /* which the next burst will stand for */
};

/* A function's bursts of one kind. */
struct turns {
	double need; /* bursts a second */
	bool is_refused;
	uint64_t offered_at; /* by the latest sample that one could start from; 0 before the first
				win */
	struct wait waits[CONTESTS];
	double slowed_ns; /* what the last one cost by slowing a loop */
	/* `count`, `calls` and `idle_count` fade. */
	double count;
	double calls;
	double idle_count; /* of those that met no call */
};

struct study {
	struct subject *subject;
	size_t rank;
	struct evidence_sums sums;  /* fading, and with what lasting probes have counted */
	struct call_estimate count; /* over the span of those */
	double first_rate; /* calls for each nanosecond of CPU time in one burst, until there is a
			      count */
	double busy_cpus;
	uint64_t last_burst_at;
	struct turns turns[BURST_KINDS];
	double timed_calls; /* fading over the time that a percentile may rest on */
	double call_gap_ns; /* the elapsed time from call to call, in recent timing bursts */
	/* From the stacks of picked samples. The first two fade. */
	double picks;
	double slack_picks;  /* with a callee that bursts make shorter */
	double turns_per_ns; /* of CPU time: the calls of its nearest caller that has a reaction */
	/* For the next counting burst. */
	uint64_t window_ns;
	uint64_t return_address;   /* of a recent call */
	bool is_timed_by_counting; /* it watches that too, in place of timing bursts */
	/* Of the open interval. */
	struct evidence_row share;
	uint64_t counted_calls;
	uint64_t observed_ns;
	bool has_relied_on_bursts;
};

/* What the whole target has done since the last review. */
struct stretch {
	uint64_t since;
	uint64_t elapsed_ns;
	uint64_t cpu_ns;
	uint64_t sampled_ns;
};

/* Lets the stretch pass, and judges the count anew. Do an anchor's study before its callees'. */
void study_update(struct study *study, const struct subjects *subjects,
		  const struct stretch *stretch);
/*
 * Takes the studies on a picked sample's stack, innermost first. A wait that bursts shorten
 * shortens its callers, and a turn that they lengthen makes its callees rarer.
 */
void study_note_stack(struct study *const *stack, size_t count);
/* The best guess, in elapsed time; 0 for NULL, and if no call has been seen. */
double study_calls_per_ns(const struct study *study);
/* Whether it has had a timing and a counting burst, or several of one kind. */
bool study_has_looked(const struct study *study);
/* Whether bursts have seen calls of it, or one that goes on for long. */
bool study_has_met_calls(const struct study *study);
/* How many calls come in the time for which a burst waits; 0 for NULL. */
double study_calls_per_burst(const struct study *study);
/* Whether the calls that bursts see of it are to be shown. */
bool study_relies_on_bursts(const struct study *study);
/* Adds its share and its estimate to the interval, if it has relied on bursts in it. */
void study_close_interval(struct study *study, struct interval *interval);

#endif
