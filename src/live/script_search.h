/*
 * The thread that searches the targets' memory for their scripts' functions, which no file lists.
 * It keeps to a small share of a CPU. It also lists the functions that the user could pick.
 */
#ifndef LIVE_SCRIPT_SEARCH_H
#define LIVE_SCRIPT_SEARCH_H

#include "analysis/inputs.h"
#include "analysis/selection.h"
#include "base/worker.h"
#include "live/events.h"

/* All of it must outlive the search. */
struct script_search_parts {
	const struct selection *selection;
	const struct kernel *kernel;
	const struct module_store *modules;
	struct events *events;
	void *context;
	/* On the search's thread. The codes last only for the call. */
	void (*on_codes)(void *context, const struct found_codes *found, size_t size);
};

struct script_search *script_search_create(const struct script_search_parts *parts);
void script_search_destroy(struct script_search *search);
struct worker *script_search_worker(struct script_search *search);

/* These are for any thread. */
void script_search_post(struct script_search *search, struct process_id id,
			const region_list *regions);
/* EVENT_CHOICES follows, with native functions too. */
void script_search_post_choices(struct script_search *search);
/* For one of those from FIRST_SCRIPT_CHOICE. */
void script_search_post_pick(struct script_search *search, uint32_t choice);

/*
 * Before the thread starts: does the searches that are waiting. The outcomes are by pattern, and
 * gain what scripts add. Until all have matched, processes are searched again from time to time.
 */
void script_search_run_now(struct script_search *search, struct pattern_outcome *outcomes);

typedef void script_visitor(void *context, const struct function_info *info, uint64_t address,
			    bool is_function);
/* One search, on the caller's thread. It gives up once `stops` is set, if that is not NULL. */
void script_search_visit(const struct process *process, const region_list *regions,
			 script_visitor *visit, void *context, const _Atomic bool *stops);

#endif
