/* Keeps the kernel's links in step with the sites that are in use, in each probed process. */
#ifndef PROBES_SITE_LINKS_H
#define PROBES_SITE_LINKS_H

#include "probes/order.h"
#include "probes/probe_guard.h"

struct site_links;

/* Both must outlive it. */
struct site_links *site_links_create(const struct probe_target *target, struct probe_guard *guard);
/* It removes every probe, and does not wait for the kernel. */
void site_links_destroy(struct site_links *links);

/* Adds a user of the site, and returns its number; -1 if there is no room for another site. */
int64_t site_links_take(struct site_links *links, const struct planned_site *planned);
void site_links_release(struct site_links *links, uint32_t number, enum site_exit exit);
bool site_links_has_link(const struct site_links *links, uint32_t number);
bool site_links_was_ever_probed(const struct site_links *links, uint32_t number);

/* Places probes at those of the sites that have none. Returns a negative errno on failure. */
int site_links_place(struct site_links *links, const id_list *numbers);
/* Removes the probes of the sites that have no user. */
void site_links_prune(struct site_links *links);
/* Gives a process the probes of the modules that it has, and takes those of the rest away. */
void site_links_join(struct site_links *links, struct probed_process *probed);
/*
 * Closing a link also clears the breakpoints that a new child has inherited, and then nothing shows
 * whether it has made calls. So the links of a process that has exited wait for site_links_tidy().
 */
void site_links_leave(struct site_links *links, const struct probed_process *probed);
void site_links_tidy(struct site_links *links);
/* Has the keeper look at the sites that have lost their probes. */
void site_links_review_covers(const struct site_links *links);
/* Whether a child that was forked at this time still has just the probes that its parent has. */
bool site_links_are_unchanged_since(const struct site_links *links, uint64_t time);
/* Removes the breakpoints that forked children have inherited. */
void site_links_sweep_children(struct site_links *links);

#endif
