/* Takes each record through the unwinder to the aggregator, and charges its cost to the governor.
 */
#ifndef ENGINE_DISPATCH_H
#define ENGINE_DISPATCH_H

#include "engine/tracing.h"

/* All of it must outlive the dispatch. */
struct dispatch_parts {
	const struct effects *effects;
	const struct costs *costs;
	struct governor *governor;
	struct aggregate *aggregate;
	struct describer *describer;
	struct tracer *tracer;
};

struct dispatch *dispatch_create(const struct dispatch_parts *parts);
void dispatch_destroy(struct dispatch *dispatch);

/* `time` is the record's, counted from the start of the run. */
void dispatch_record(struct dispatch *dispatch, const struct record *record, uint64_t time);
/* The kernel's count of lost probe records. A rise gives up the open calls. */
void dispatch_note_losses(struct dispatch *dispatch, uint32_t losses);
/* The same, for those from before the run. */
void dispatch_ignore_losses(struct dispatch *dispatch, uint32_t losses);
void dispatch_update_site(struct dispatch *dispatch, const struct site *site, uint64_t time);
void dispatch_set_regions(struct dispatch *dispatch, const region_list *regions);
/* Late names can join a function's cold parts to it. */
void dispatch_forget_code(struct dispatch *dispatch);

/* What the records have shown that the target's mappings need to be read again for. */
enum mapping_sign {
	SIGN_UNKNOWN_CODE = 1 << 0,
	SIGN_UNKNOWN_WAIT = 1 << 1, /* a blocked thread's, whose stack will not be sent again */
	SIGN_UNLOAD = 1 << 2,	    /* a library is about to be unloaded */
	SIGN_EXEC = 1 << 3,
};

/* Returns a set of those, since the last call. */
unsigned dispatch_take_signs(struct dispatch *dispatch);
/* That of the target's forked children since the start, as samples estimate it. */
uint64_t dispatch_children_cpu_time(const struct dispatch *dispatch);

/* What the governor is charged for a probe hit, roughly. */
uint64_t dispatch_usual_hit_cost(const struct costs *costs);

#endif
