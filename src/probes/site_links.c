#include "probes/site_links.h"

#include <errno.h>

/* Without multi links each probe takes a tenth of a second to remove, one after the other. */
#define MAX_SINGLE_LINKS 200

struct link {
	int fd;
	id_list sites; /* all in one module */
	bool is_stale; /* some of them have lost their last user */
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

int64_t site_links_take(struct site_links *links, const struct planned_site *planned)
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
				     .cost_class = planned->is_emulated ? PROBE_EMULATED
									: PROBE_STEPPED } });
		map_put(&links->by_location, key, number + 1);
	}

	struct shared_site *shared = site_at(links, number);

	shared->users++;
	shared->cut_users += planned->exit == EXIT_CUT;
	if (planned->exit != EXIT_NONE)
		shared->site.exit = planned->exit;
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

static uint8_t next_generation(const struct shared_site *site)
{
	return site->generation % UINT8_MAX + 1;
}

/* A silent link's probes have generation 0, and never report. */
static int open_link(const struct site_links *links, const uint32_t *numbers, size_t count,
		     bool silent)
{
	const struct probe_target *target = links->target;
	const struct module *module = site_at(links, numbers[0])->site.location.module;
	uint64_t *offsets = memory_zeroed(count, 2 * sizeof(*offsets)), *cookies = offsets + count;

	for (size_t i = 0; i < count; i++) {
		const struct shared_site *site = site_at(links, numbers[i]);

		offsets[i] = module_offset(module, site->site.location.address);
		cookies[i] = COOKIE(numbers[i], silent ? 0 : next_generation(site));
	}

	struct link_request request = { module->fd, process_live_thread(target->process), offsets,
					cookies, count };
	int fd = -ECHILD;

	/* Once it has been reaped, its PID can come to mean another process. */
	if (process_has_exited(target->process))
		fd = -ESRCH;
	else if (!target->kernel->has_multi_links || request.pid == target->process->pid)
		fd = links_open(target->kernel, &request);
	free(offsets);
	return fd;
}

static int add_link(struct site_links *links, const uint32_t *numbers, size_t count)
{
	if (!links->target->kernel->has_multi_links && links->links.count >= MAX_SINGLE_LINKS)
		return -E2BIG;

	int fd = open_link(links, numbers, count, false);

	if (fd < 0)
		return fd;

	struct link *link = NEW(struct link);

	link->fd = fd;
	for (size_t i = 0; i < count; i++) {
		struct shared_site *site = site_at(links, numbers[i]);

		vec_push(&link->sites, numbers[i]);
		site->link = link;
		site->generation = next_generation(site);
		kernel_set_generation(links->target->kernel, numbers[i], site->generation);
	}
	vec_push(&links->links, link);
	return 0;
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

/* How many sites from `at` on can share a link. */
static size_t run_length(const struct site_links *links, const id_list *numbers, size_t at)
{
	const struct module *module = site_at(links, numbers->items[at])->site.location.module;
	size_t end = at + 1;

	while (links->target->kernel->has_multi_links && end < numbers->count &&
	       site_at(links, numbers->items[end])->site.location.module == module)
		end++;
	return end - at;
}

int site_links_place(struct site_links *links, const id_list *numbers)
{
	id_list bare = { 0 };
	int status = 0;

	vec_each(number, numbers)
		if (!site_at(links, *number)->link)
			vec_push(&bare, *number);
	arrange(links, &bare);
	for (size_t at = 0, length; at < bare.count && !status; at += length) {
		length = run_length(links, &bare, at);
		status = add_link(links, bare.items + at, length);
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
	vec_each(number, &link->sites) {
		if (site_at(links, *number)->link == link) {
			site_at(links, *number)->link = NULL;
			kernel_set_generation(links->target->kernel, *number, 0);
			announce(links, site_at(links, *number));
		}
	}
	link_closer_close(links->target->closer, link->fd);
	vec_free(&link->sites);
	free(link);
}

/* A link cannot lose a probe, so the sites that stay move to a new one. False if it must stay. */
static bool replace_link(struct site_links *links, struct link *link)
{
	id_list staying = { 0 };

	link->is_stale = false;
	vec_each(number, &link->sites)
		if (site_at(links, *number)->users && may_link_again(links, *number))
			vec_push(&staying, *number);

	bool replaced = staying.count < link->sites.count &&
			(!staying.count || add_link(links, staying.items, staying.count) == 0);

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
	for (size_t at = 0, length; at < numbers.count; at += length) {
		length = run_length(links, &numbers, at);

		int fd = open_link(links, numbers.items + at, length, true);

		if (fd >= 0)
			link_closer_close(links->target->closer, fd);
	}
	vec_free(&numbers);
}

void site_links_destroy(struct site_links *links)
{
	vec_each(link, &links->links)
		close_link(links, *link);
	vec_free(&links->links);
	vec_free(&links->sites);
	map_free(&links->by_location);
	free(links);
}
