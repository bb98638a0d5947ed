/* What the attacher is asked to do, and what it answers. */
#ifndef PROBES_ORDER_H
#define PROBES_ORDER_H

#include "binary/module_store.h"
#include "kernel/links.h"
#include "probes/site.h"
#include "process/process.h"

#define DEBUGGER_IS_ATTACHED "a debugger was attached, and its breakpoints would clash with probes"

enum order_kind {
	ORDER_ATTACH,
	ORDER_DETACH,
	ORDER_PARK, /* detach it, and stop following tail calls into it */
	ORDER_LEND, /* follow tail calls into it again */
	ORDER_FIND_CALLEES,
};

struct order {
	enum order_kind kind;
	uint32_t function;
	bool keeps_arguments;
};

typedef VEC(struct order) order_list;

/* What came of an order to attach, or has happened to the function's probes since. */
struct attach_result {
	uint32_t function;
	const char *refusal;	 /* static text, or NULL if it is attached */
	const char *why_untimed; /* likewise, if only its entry has a probe */
	bool may_retry;		 /* the refusal's cause will pass */
	bool lacks_exits;	 /* it has lost some, until its next result. The rest is not set. */
	uint32_t site;		 /* of its entry */
	uint32_t probes;
	uint32_t depth;
	uint32_t flags;	  /* enum plan_flag */
	uint64_t link_ns; /* how long the kernel took to place them */
};

typedef VEC(struct attach_result) attach_result_list;

/* What placing probes needs. It must all outlive its users. */
struct probe_target {
	const struct kernel *kernel;
	const struct process *process;
	const struct module_store *modules;
	struct link_closer *closer;
	struct site_feed *feed;
};

#endif
