/* Keeps the kernel's links in step with the sites in use. Part of the attacher. */
#ifndef APP_SITE_LINKS_H
#define APP_SITE_LINKS_H

#include "app/probe_guard.h"
#include "app/session.h"

struct link {
	int fd;
	id_list sites; /* all in one module */
	bool is_stale; /* some of them have lost their last user */
};

/* All zeroes but for the session and the guard is empty. */
struct site_links {
	struct session *session;
	struct probe_guard *guard;
	struct map by_location; /* to a site's number plus one */
	VEC(struct link *) links;
};

/* Adds a user to a site, and returns its number; -1 if there is no room for another site. */
int64_t site_links_take(struct site_links *links, const struct planned_site *planned);
void site_links_release(struct site_links *links, uint32_t number, enum site_exit exit);

/* Places probes at those of the sites that have none. Returns a negative errno on failure. */
int site_links_place(struct site_links *links, const id_list *numbers);
/* Removes the probes of the sites that have no user. */
void site_links_prune(struct site_links *links);
void site_links_sweep_children(struct site_links *links);
void site_links_free(struct site_links *links);

#endif
