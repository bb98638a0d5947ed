/* Keeps the kernel's links in step with the sites that are in use. */
#ifndef PROBES_SITE_LINKS_H
#define PROBES_SITE_LINKS_H

#include "probes/order.h"
#include "probes/probe_guard.h"

struct site_links;

/* Both must outlive it. */
struct site_links *site_links_create(const struct probe_target *target, struct probe_guard *guard);
/* It removes every probe, and does not wait for the kernel. */
void site_links_destroy(struct site_links *links);

/* Adds a user to a site, and returns its number; -1 if there is no room for another site. */
int64_t site_links_take(struct site_links *links, const struct planned_site *planned);
void site_links_release(struct site_links *links, uint32_t number, enum site_exit exit);
bool site_links_was_ever_probed(const struct site_links *links, uint32_t number);

/* Places probes at those of the sites that have none. Returns a negative errno on failure. */
int site_links_place(struct site_links *links, const id_list *numbers);
/* Removes the probes of the sites that have no user. */
void site_links_prune(struct site_links *links);
/* Removes the breakpoints that forked children have inherited. */
void site_links_sweep_children(struct site_links *links);

#endif
