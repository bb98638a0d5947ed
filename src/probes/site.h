/*
 * The probed instructions. Each has one site and at most one live probe, however many functions
 * share it, so one hit is one record. A site's number is its probe's cookie, and is never reused.
 */
#ifndef PROBES_SITE_H
#define PROBES_SITE_H

#include <pthread.h>

#include "arch/arch.h"
#include "base/map.h"

struct site {
	uint32_t number;
	struct location location;
	uint32_t home; /* the ID of the function that holds the instruction */
	uint8_t condition;
	uint8_t branch_length; /* as it was planned */
	enum probe_class cost_class;
	enum site_exit exit;
	struct after_call after; /* once set it stays, as it is true of the code */
	bool has_probe;
};

typedef VEC(struct site) site_list;

static inline uint64_t site_key(struct location location)
{
	return map_pair(location.module->first_id, (uint32_t)location.address);
}

/* Carries a copy of each site that changes to the thread that reads records, ahead of its hits. */
struct site_feed {
	pthread_mutex_t lock;
	site_list changed;
	_Atomic bool has_changes; /* cheap enough to check before every record */
};

void site_feed_init(struct site_feed *feed);
void site_feed_destroy(struct site_feed *feed);
void site_feed_post(struct site_feed *feed, const struct site *site);
/* Oldest first. The caller frees the list. */
site_list site_feed_take(struct site_feed *feed);

#endif
