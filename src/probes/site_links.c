#include "probes/site_links.h"

#include <errno.h>

#include "base/clock.h"
#include "probes/keeper.h"
#include "probes/link_pace.h"

/* Without multi links each probe takes a tenth of a second to remove, one after the other. */
#define MAX_SINGLE_LINKS 200
#define MAX_DEAD_LINKS 64 /* every hit on a site goes past all of its links */
#define QUIET_BEFORE_TIDYING SECOND

struct link_end {
	struct probed_process *process;
	int fd;
};

/* The same probes in several processes, which the kernel takes as one link for each. */
struct link {
	VEC(struct link_end) ends;
	id_list sites; /* all in one module */
	bool is_stale; /* some of them have lost their last user */
};

/* Of a process that has exited. */
struct dead_link {
	const struct module *module;
	int fd;
};

struct shared_site {
	struct site site;
	uint8_t generation; /* of its latest probe; 0 if it has never had one */
	uint32_t users;
	uint32_t cut_users;
	struct link *link;
};

struct site_links {
	const struct probe_target *target;
	struct probe_guard *guard;
	VEC(struct shared_site) sites;
	struct map by_location; /* to a site's number plus one */
	VEC(struct link *) links;
	size_t ends;
	VEC(struct dead_link) dead_links;
	uint64_t last_placing;
	uint64_t last_join;
};

struct site_links *site_links_create(const struct probe_target *target, struct probe_guard *guard)
{
	struct site_links *links = NEW(struct site_links);

	links->target = target;
	links->guard = guard;
	return links;
}

static struct shared_site *site_at(const struct site_links *links, uint32_t number)
{
	return &links->sites.items[number];
}

static void announce(const struct site_links *links, struct shared_site *shared)
{
	shared->site.has_probe = shared->users || shared->link;
	site_feed_post(links->target->feed, &shared->site);
}

static int64_t number_site(struct site_links *links, const struct planned_site *planned)
{
	uint64_t key = site_key(planned->location), found = map_get(&links->by_location, key);
	uint32_t number = (uint32_t)(found ? found - 1 : links->sites.count);

	if (number == MAX_SITES)
		return -1;
	if (!found) {
		vec_push(&links->sites,
			 { .site = { .number = number,
				     .location = planned->location,
				     .home = planned->home,
				     .condition = planned->condition,
				     .branch_length = planned->branch_length,
				     .cost_class = planned->is_emulated ? PROBE_EMULATED
									: PROBE_STEPPED } });
		map_put(&links->by_location, key, number + 1);
	}
	return number;
}

int64_t site_links_take(struct site_links *links, const struct planned_site *planned)
{
	int64_t number = number_site(links, planned);

	if (number < 0)
		return number;

	struct shared_site *shared = site_at(links, (uint32_t)number);

	shared->users++;
	shared->cut_users += planned->exit == EXIT_CUT;
	if (planned->exit != EXIT_NONE)
		shared->site.exit = planned->exit;
	if (planned->after.callee)
		shared->site.after = planned->after;
	announce(links, shared);
	return number;
}

void site_links_release(struct site_links *links, uint32_t number, enum site_exit exit)
{
	struct shared_site *shared = site_at(links, number);

	if (exit == EXIT_CUT && --shared->cut_users == 0)
		shared->site.exit = EXIT_NONE;
	if (--shared->users == 0 && shared->link)
		shared->link->is_stale = true;
	announce(links, shared);
}

bool site_links_was_ever_probed(const struct site_links *links, uint32_t number)
{
	return site_at(links, number)->generation;
}

bool site_links_has_link(const struct site_links *links, uint32_t number)
{
	return site_at(links, number)->link;
}

static bool has_probe(const void *links, uint32_t number)
{
	return site_links_has_link(links, number);
}

void site_links_review_covers(const struct site_links *links)
{
	keeper_review(links->target->keeper, (struct probe_test){ has_probe, links });
}

static uint8_t next_generation(const struct shared_site *site)
{
	return site->generation % LAST_GENERATION + 1;
}

enum probe_kind {
	PROBES_NEW,    /* of their sites' next generations */
	PROBES_SAME,   /* as other processes have them */
	PROBES_SILENT, /* of generation 0, which never reports */
};

static const struct module *module_of(const struct site_links *links, const id_list *numbers)
{
	return site_at(links, numbers->items[0])->site.location.module;
}

static int open_link(const struct site_links *links, const struct process *process,
		     const id_list *numbers, enum probe_kind kind)
{
	const struct kernel *kernel = links->target->kernel;
	const struct module *module = module_of(links, numbers);
	size_t count = numbers->count;
	uint64_t *offsets = memory_zeroed(count, 2 * sizeof(*offsets)), *cookies = offsets + count;

	for (size_t i = 0; i < count; i++) {
		const struct shared_site *site = site_at(links, numbers->items[i]);
		uint8_t generation = kind == PROBES_NEW ? next_generation(site) : site->generation;

		offsets[i] = module_offset(module, site->site.location.address);
		cookies[i] = COOKIE(numbers->items[i], kind == PROBES_SILENT ? 0 : generation);
	}

	struct link_request request = { module->fd, process_live_thread(process), offsets, cookies,
					count };
	int fd = -ECHILD;

	/* Once it has been reaped, its PID can come to mean another process. */
	if (process_has_exited(process))
		fd = -ESRCH;
	else if (!kernel->has_multi_links || request.pid == process->pid)
		fd = links_open(kernel, &request);
	free(offsets);
	return fd;
}

static int add_end(struct site_links *links, struct link *link, struct probed_process *probed,
		   enum probe_kind kind)
{
	if (!links->target->kernel->has_multi_links && links->ends >= MAX_SINGLE_LINKS)
		return -E2BIG;

	/* Without multi links, opening also waits for every closing. */
	bool is_telling = links->target->kernel->has_multi_links || !links->target->closer->busy;
	uint64_t start = clock_blocked();
	int fd = open_link(links, &probed->process, &link->sites, kind);

	if (is_telling)
		link_pace_note(links->target->pace, module_of(links, &link->sites),
			       saturating_sub(clock_blocked(), start), link->sites.count);
	if (fd < 0)
		return fd;
	vec_push(&link->ends, { probed, fd });
	links->ends++;
	return 0;
}

static struct link_end *find_end(const struct link *link, const struct probed_process *probed)
{
	vec_each(end, &link->ends)
		if (end->process == probed)
			return end;
	return NULL;
}

/* Returns its descriptor. */
static int remove_end(struct site_links *links, struct link *link, struct link_end *end)
{
	int fd = end->fd;

	*end = link->ends.items[--link->ends.count];
	links->ends--;
	return fd;
}

/* Closes a link in one process, or for NULL in all, under the keeper's protection. */
static void close_ends(struct site_links *links, struct link *link,
		       const struct probed_process *only)
{
	VEC(struct probed_process *) closed = { 0 };
	site_list leaving = { 0 };

	vec_each(number, &link->sites)
		if (site_at(links, *number)->link == link)
			vec_push(&leaving, site_at(links, *number)->site);
	vec_each(end, &link->ends) {
		if (only && end->process != only)
			continue;
		keeper_before_removal(links->target->keeper, end->process, &leaving);
		vec_push(&closed, end->process);
	}
	vec_each(probed, &closed)
		link_closer_close(links->target->closer,
				  remove_end(links, link, find_end(link, *probed)));
	vec_each(probed, &closed)
		keeper_after_removal(links->target->keeper, *probed, &leaving);
	vec_free(&closed);
	vec_free(&leaving);
}

/* It has no ends. */
static void free_link(struct link *link)
{
	vec_free(&link->ends);
	vec_free(&link->sites);
	free(link);
}

static bool wants_link(const struct site_links *links, const struct probed_process *probed,
		       const id_list *numbers)
{
	return !probed->is_joining && !probed->has_bad_link &&
	       !module_of(links, numbers)->is_let_go &&
	       probed_process_region(probed, module_of(links, numbers));
}

/*
 * A process that alone refuses the link gets no more. An empty link is for those that come later,
 * once the processes that had its module have ended.
 */
static int add_link(struct site_links *links, const id_list *numbers, bool may_be_empty)
{
	struct link *link = NEW(struct link);
	int status = -ESRCH;

	vec_assign(&link->sites, numbers->items, numbers->count);
	links->last_placing = clock_now();
	vec_each(probed, &links->guard->processes) {
		int result = wants_link(links, *probed, numbers)
				     ? add_end(links, link, *probed, PROBES_NEW)
				     : 0;

		status = result && status == -ESRCH ? result : status;
	}
	if (!link->ends.count && !may_be_empty) {
		free_link(link);
		return status;
	}
	vec_each(probed, &links->guard->processes)
		if (wants_link(links, *probed, numbers) && !find_end(link, *probed))
			(*probed)->has_bad_link = !process_has_exited(&(*probed)->process);
	vec_each(number, numbers) {
		struct shared_site *site = site_at(links, *number);

		site->link = link;
		site->generation = next_generation(site);
		kernel_set_generation(links->target->kernel, *number, site->generation);
	}
	vec_push(&links->links, link);
	return 0;
}

void site_links_join(struct site_links *links, struct probed_process *probed)
{
	links->last_join = clock_now();
	probed->is_joining = false;
	keeper_follow_regions(links->target->keeper, probed);
	vec_each(place, &links->links) {
		struct link *link = *place;
		struct link_end *end = find_end(link, probed);

		if (end && !probed_process_region(probed, module_of(links, &link->sites)))
			link_closer_close(links->target->closer, remove_end(links, link, end));
		else if (!end && wants_link(links, probed, &link->sites))
			probed->has_bad_link = add_end(links, link, probed, PROBES_SAME) != 0 &&
					       !module_of(links, &link->sites)->is_let_go;
	}
}

void site_links_leave(struct site_links *links, const struct probed_process *probed)
{
	bool has_exited = !process_unwritable_pages(&probed->process);

	vec_each(link, &links->links) {
		struct link_end *end = find_end(*link, probed);

		if (end && has_exited) {
			vec_push(&links->dead_links, { module_of(links, &(*link)->sites),
						       remove_end(links, *link, end) });
		} else if (end) {
			close_ends(links, *link, probed);
		}
	}
	site_links_tidy(links);
}

/* A link holds its file, so it never outlasts the module's own hold on that for long. */
static void close_dead_links(struct site_links *links, bool closes_all)
{
	for (size_t i = links->dead_links.count; i-- > 0;) {
		struct dead_link *dead = &links->dead_links.items[i];

		if (!closes_all && !dead->module->is_let_go)
			continue;
		link_closer_close(links->target->closer, dead->fd);
		*dead = links->dead_links.items[--links->dead_links.count];
	}
}

void site_links_tidy(struct site_links *links)
{
	close_dead_links(links, links->dead_links.count >= MAX_DEAD_LINKS ||
					clock_now() > links->last_join + QUIET_BEFORE_TIDYING);
}

bool site_links_are_unchanged_since(const struct site_links *links, uint64_t time)
{
	const struct link_closer *closer = links->target->closer;

	return !closer->busy && closer->last_end < time && links->last_placing < time;
}

static int compare_by_module(const void *first, const void *second, void *context)
{
	uint32_t a = *(const uint32_t *)first, b = *(const uint32_t *)second;
	uint32_t a_module = site_at(context, a)->site.location.module->first_id;
	uint32_t b_module = site_at(context, b)->site.location.module->first_id;

	return a_module != b_module ? COMPARE(a_module, b_module) : COMPARE(a, b);
}

/* Sorts the sites by module, and drops repeats. */
static void arrange(struct site_links *links, id_list *numbers)
{
	size_t kept = 0;

	if (numbers->count)
		qsort_r(numbers->items, numbers->count, sizeof(uint32_t), compare_by_module, links);
	vec_each(number, numbers)
		if (!kept || numbers->items[kept - 1] != *number)
			numbers->items[kept++] = *number;
	numbers->count = kept;
}

/* The sites from `at` on that can share a link. The list borrows them. */
static id_list run_from(const struct site_links *links, const id_list *numbers, size_t at)
{
	const struct module *module = site_at(links, numbers->items[at])->site.location.module;
	size_t end = at + 1;

	while (links->target->kernel->has_multi_links && end < numbers->count &&
	       site_at(links, numbers->items[end])->site.location.module == module)
		end++;
	return (id_list){ .items = numbers->items + at, .count = end - at };
}

int site_links_place(struct site_links *links, const id_list *numbers)
{
	id_list bare = { 0 };
	int status = 0;

	vec_each(number, numbers)
		if (!site_at(links, *number)->link)
			vec_push(&bare, *number);
	arrange(links, &bare);
	for (size_t at = 0; at < bare.count && !status;) {
		const id_list run = run_from(links, &bare, at);

		status = add_link(links, &run, false);
		at += run.count;
	}
	vec_free(&bare);
	return status;
}

/*
 * A new link on a site plants its breakpoint again, even in the middle of a patch that the program
 * has written over it since.
 */
static bool may_link_again(const struct site_links *links, uint32_t number)
{
	return probe_guard_has_breakpoint(links->guard, site_at(links, number)->site.location);
}

static void close_link(struct site_links *links, struct link *link)
{
	vec_each(number, &link->sites)
		if (site_at(links, *number)->link == link)
			kernel_set_generation(links->target->kernel, *number, 0);
	close_ends(links, link, NULL);
	vec_each(number, &link->sites) {
		if (site_at(links, *number)->link == link) {
			site_at(links, *number)->link = NULL;
			announce(links, site_at(links, *number));
		}
	}
	free_link(link);
}

/* A link cannot lose a probe, so the sites that stay move to a new one. False if it must stay. */
static bool replace_link(struct site_links *links, struct link *link)
{
	id_list staying = { 0 };

	link->is_stale = false;
	vec_each(number, &link->sites)
		if (site_at(links, *number)->users &&
		    (!link->ends.count || may_link_again(links, *number)))
			vec_push(&staying, *number);

	bool replaced = staying.count < link->sites.count &&
			(!staying.count || add_link(links, &staying, !link->ends.count) == 0);

	if (replaced)
		close_link(links, link);
	vec_free(&staying);
	return replaced;
}

void site_links_prune(struct site_links *links)
{
	for (size_t i = links->links.count; i-- > 0;) {
		struct link *link = links->links.items[i];

		if (link->is_stale && replace_link(links, link))
			links->links.items[i] = links->links.items[--links->links.count];
	}
}

/* When any link on an address closes, the kernel clears it from every process that has none. */
void site_links_sweep_children(struct site_links *links)
{
	id_list numbers = { 0 };

	vec_each(link, &links->links)
		vec_each(number, &(*link)->sites)
			if (may_link_again(links, *number))
				vec_push(&numbers, *number);
	arrange(links, &numbers);
	for (size_t at = 0; at < numbers.count;) {
		const id_list run = run_from(links, &numbers, at);
		int fd = -1;

		vec_each(probed, &links->guard->processes)
			if (fd < 0 && wants_link(links, *probed, &run))
				fd = open_link(links, &(*probed)->process, &run, PROBES_SILENT);
		if (fd >= 0)
			link_closer_close(links->target->closer, fd);
		at += run.count;
	}
	vec_free(&numbers);
}

void site_links_destroy(struct site_links *links)
{
	vec_each(link, &links->links)
		close_link(links, *link);
	close_dead_links(links, true);
	vec_free(&links->dead_links);
	vec_free(&links->links);
	vec_free(&links->sites);
	map_free(&links->by_location);
	free(links);
}
