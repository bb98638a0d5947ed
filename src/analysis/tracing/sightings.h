/* Where samples and bursts have lately found the target, for aiming the next bursts. */
#ifndef ANALYSIS_TRACING_SIGHTINGS_H
#define ANALYSIS_TRACING_SIGHTINGS_H

#include "aggregate/aggregate.h"
#include "base/map.h"

#define RECENT_SAMPLES 1024

/* All zeroes but for the first is empty. */
struct sightings {
	const struct aggregate *aggregate;
	struct {
		uint64_t ip;
		uint32_t node;
		uint32_t tid;
	} samples[RECENT_SAMPLES];
	uint64_t sample_count;
	struct map paths;	  /* by function: a few of its recent nodes */
	struct map callers;	  /* by function */
	struct map unfit_anchors; /* a set of functions */
};

void sightings_free(struct sightings *sightings);
void sightings_add_sample(struct sightings *sightings, uint32_t tid, uint64_t ip, uint32_t node);
/* The node is the function's own, or one below it. */
void sightings_add_path(struct sightings *sightings, uint32_t function, uint32_t node);

/* The nearest caller that nearly all of a function's recent paths go through, or NO_FUNCTION. */
uint32_t sightings_find_anchor(struct sightings *sightings, uint32_t function);
void sightings_add_caller(struct sightings *sightings, uint32_t function, uint64_t return_address);
/* The least share of the function's time in which it is likely to be called from there. */
double sightings_caller_share(const struct sightings *sightings, uint32_t function,
			      uint64_t return_address);
/* The function's share of the thread's recent samples, leaving out the one that just found it. */
double sightings_thread_share(const struct sightings *sightings, uint32_t function, uint32_t tid);
void sightings_rule_out_anchor(struct sightings *sightings, uint32_t function);

/* Shares of their time. */
struct slowing {
	double of_function;
	double of_thread;
};

/*
 * On some CPUs all code in the same cache line as a breakpoint runs slowly. This is how much that
 * may add, judged by the samples in the lines of these addresses. An address of 0 is none.
 */
struct slowing sightings_slowing(const struct sightings *sightings, uint32_t function, uint32_t tid,
				 const uint64_t *addresses, size_t count);
/*
 * A breakpoint on data slows string instructions instead, wherever they are. This is how much that
 * may add to a function, judged by its samples in the kernel and in other files than at `address`.
 */
double sightings_slowing_by_data(const struct sightings *sightings, uint32_t function,
				 uint64_t address);

#endif
