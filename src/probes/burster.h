/*
 * Runs one burst at a time, on the attacher's thread. A burst's links are its own and are in one
 * process, so they leave the lasting probes alone, even on the same instructions.
 */
#ifndef PROBES_BURSTER_H
#define PROBES_BURSTER_H

#include "probes/site_links.h"

/* All three must outlive it. */
struct burster *burster_create(const struct probe_target *target, struct probe_guard *guard,
			       struct site_links *links);
void burster_destroy(struct burster *burster);

/* No burst follows a tail call into this function. */
void burster_exclude(struct burster *burster, uint32_t function);

/* Each burst that is started must be ended, whether its probes could be placed or not. */
void burster_start(struct burster *burster, const struct burst_order *order);
/* By clock_now(): when burster_go_on() is due. UINT64_MAX while there is no burst. */
uint64_t burster_deadline(const struct burster *burster);
/* Returns false if the burst is to be ended now. A timed one keeps its exits for a while. */
bool burster_go_on(struct burster *burster);
/* It does not wait for the kernel. */
struct burst_result burster_end(struct burster *burster);

#endif
