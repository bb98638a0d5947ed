/* What the user has asked of a live run. */
#ifndef LIVE_SETTINGS_H
#define LIVE_SETTINGS_H

#include "analysis/selection.h"

/* What it points to must outlive the run. */
struct engine_settings {
	const string_list *processes; /* as -p gives them */
	const char *cgroup;	      /* NULL if none is given */
	bool follows_children;
	bool outlasts_targets; /* the run goes on while the cgroup is empty */
	const struct selection *selection;
	const string_list *debug_dirs;
	double budget; /* a fraction; 0 is off */
	uint64_t slow_ns;
	uint64_t interval_ns;
	uint64_t first_interval_ns; /* 0 if it is like the rest */
	uint64_t duration_ns;	    /* 0 is no limit */
	uint64_t intervals;	    /* 0 is no limit */
	bool shows_kernel;	    /* so a kernel that hides its names is worth a warning */
	bool keeps_calls;	    /* each interval comes with its finished calls */
	bool waits_for_downloads;   /* of names, before the run begins */
};

/* Whether processes that the run did not begin with can join it. */
static inline bool settings_expect_processes(const struct engine_settings *settings)
{
	return settings->follows_children || settings->cgroup;
}

#endif
