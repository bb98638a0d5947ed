/*
 * The probed instructions. Each has one site and at most one live probe, however many functions
 * share it, so one hit is one record. A site's number is its probe's cookie, and is never reused.
 */
#ifndef APP_SITES_H
#define APP_SITES_H

#include "arch/arch.h"
#include "base/map.h"
#include "kernel/calibrate.h"

struct site {
	/* Set before the site is counted, and constant from then on. */
	struct location location;
	uint32_t home;
	uint8_t condition;
	uint8_t cost_class; /* enum probe_class */

	_Atomic uint8_t exit; /* enum site_exit; the attacher writes it */

	/* The attacher's. */
	uint8_t generation;
	uint32_t users;
	uint32_t cut_users;
	struct link *link;

	/* The capture thread's: the function that is entered here. */
	struct traced *entry;
};

struct site_table {
	struct site *items; /* room for MAX_SITES, so they never move */
	_Atomic uint32_t count;
};

static inline uint64_t site_key(struct location location)
{
	return map_pair(location.module->first_id, (uint32_t)location.address);
}

#endif
