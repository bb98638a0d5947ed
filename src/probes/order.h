/* What the attacher is asked to do, and what it answers. */
#ifndef PROBES_ORDER_H
#define PROBES_ORDER_H

#include "binary/module_store.h"
#include "kernel/links.h"
#include "probes/site.h"
#include "process/space.h"

#define TOO_HOT_TO_TIME "it is called too often for the budget to afford its exits"
#define DEBUGGER_IS_ATTACHED "a debugger was attached, and its breakpoints would clash with probes"

enum order_kind {
	ORDER_ATTACH,
	ORDER_DETACH,
	ORDER_SPARE,   /* detach it, and follow tail calls into it only for named functions */
	ORDER_PARK,    /* detach it, and stop following tail calls into it */
	ORDER_EXCLUDE, /* the same for good */
	ORDER_LEND,    /* follow tail calls into it again */
	ORDER_FIND_CALLEES,
};

struct order {
	enum order_kind kind;
	uint32_t function;
	bool keeps_arguments;
	bool only_counts;      /* it needs no exits */
	bool prefers_callers;  /* to its own exits */
	bool rejects_pointers; /* see struct plan_options */
	bool rejects_throwers; /* see struct plan_options */
	bool is_named;	       /* by the user */
};

typedef VEC(struct order) order_list;

/* What came of an order to attach, or has happened to the function's probes since. */
struct attach_result {
	uint32_t function;
	const char *refusal;	 /* static text, or NULL if it is attached */
	const char *why_untimed; /* static text, if only its entry has a probe */
	bool may_retry;		 /* the refusal's cause will pass */
	bool lacks_exits;	 /* it has lost some, until its next result. The rest is not set. */
	bool only_moves_exits;	 /* to its callers, or failed to: no open call has lost its exit */
	uint32_t site;		 /* of its entry */
	uint32_t probes;
	uint32_t depth;
	uint32_t flags;	    /* enum plan_flag */
	uint64_t placed_at; /* by clock_now(): all of them were live by then */
};

typedef VEC(struct attach_result) attach_result_list;

/* A process and its executable regions, in one piece so that it can be posted. */
struct process_layout {
	struct process_id id;
	/* `is_forked` and `forked_at` are for the attacher. */
	bool is_forked;	    /* from a process that may have had probes */
	uint64_t forked_at; /* by clock_now(), if it has all of that one's breakpoints; else 0 */
	size_t count;
	struct region regions[];
};

static inline size_t process_layout_size(size_t regions)
{
	return sizeof(struct process_layout) + regions * sizeof(struct region);
}

/* The list borrows them. */
static inline region_list process_layout_regions(const struct process_layout *layout)
{
	return (region_list){ .items = (struct region *)layout->regions, .count = layout->count };
}

/* The caller frees it. */
static inline struct process_layout *process_layout_make(struct process_id id,
							 const region_list *regions)
{
	struct process_layout *layout = memory_zeroed(1, process_layout_size(regions->count));

	layout->id = id;
	vec_each(region, regions)
		layout->regions[layout->count++] = *region;
	return layout;
}

/* What came of a layout that the attacher was given, or has happened to the process since. */
struct join_result {
	struct process_id id;
	bool has_probes;    /* all that the others have */
	bool missed_no_hit; /* since its fork */
};

/* What placing probes needs. It must all outlive its users. */
struct probe_target {
	const struct kernel *kernel;
	const struct module_store *modules;
	struct link_closer *closer;
	struct site_feed *feed;
	struct keeper *keeper;
	struct link_pace *pace;
};

#endif
