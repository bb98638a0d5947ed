#include "probes/keeper.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/system/files.h"
#include "probes/covers.h"

/* A program may have saved the bytes and not yet patched them. */
#define LINGERING (2 * SECOND)
#define PATCHED_REVIEW_GAP SECOND /* such a review reads the process's mappings */
/* A patched site gets a cover of its own that clears its breakpoint, but is slow to close. */
#define MAX_PATCHED_SITES 64

struct keeper *keeper_create(int idle_program, struct link_closer *closer)
{
	struct keeper *keeper = NEW(struct keeper);

	keeper->closer = closer;
	keeper->idle_program = idle_program;
	keeper->lingering_ns = LINGERING;
	return keeper;
}

static struct kept_process *find_process(struct keeper *keeper, const struct probed_process *probed)
{
	vec_each(kept, &keeper->processes)
		if ((*kept)->id.serial == probed->id.serial)
			return *kept;

	struct kept_process *kept = NEW(struct kept_process);

	kept->id = probed->id;
	kept->process = (struct process){ probed->process.pid,
					  fcntl(probed->process.pidfd, F_DUPFD_CLOEXEC, 0) };
	vec_push(&keeper->processes, kept);
	return kept;
}

static void add_copy(struct cover *cover, struct copy copy)
{
	vec_each(known, &cover->copies)
		if (known->owner == copy.owner && known->place.base == copy.place.base)
			return;
	copy.owner->users++;
	vec_push(&cover->copies, copy);
}

static void drop_copy(struct cover *cover, size_t index)
{
	cover->copies.items[index].owner->users--;
	cover->copies.items[index] = cover->copies.items[--cover->copies.count];
}

static struct cover *add_cover(struct keeper *keeper, const struct module *module, int file_fd)
{
	struct cover *cover = NEW(struct cover);

	cover->module = module;
	cover->file_fd = fcntl(file_fd, F_DUPFD_CLOEXEC, 0);
	cover->file_stamp = file_stamp(file_fd);
	vec_push(&keeper->covers, cover);
	return cover;
}

/* Appends the descriptors of registrations for all of a cover's sites, or for the stray ones. */
static void register_sites(const struct keeper *keeper, const struct cover *cover, bool only_strays,
			   descriptor_list *opened)
{
	bool shares = cover->has_multi_link;
	address_list offsets = { 0 };

	vec_each(site, &cover->sites)
		if (site->is_stray || !only_strays)
			vec_push(&offsets, site->excerpt.offset);
	for (size_t at = 0; at < offsets.count; at += shares ? offsets.count : 1) {
		int fd = shares ? links_register(keeper->idle_program, cover->file_fd,
						 offsets.items, offsets.count, NULL)
				: links_register_one(cover->file_fd, offsets.items[at]);

		if (fd >= 0)
			vec_push(opened, fd);
	}
	vec_free(&offsets);
}

static void register_cover(const struct keeper *keeper, struct cover *cover)
{
	if (!cover->registrations.count)
		register_sites(keeper, cover, false, &cover->registrations);
}

static void close_all(const struct keeper *keeper, descriptor_list *descriptors)
{
	vec_each(fd, descriptors)
		link_closer_close(keeper->closer, *fd);
	vec_free(descriptors);
}

/* Closing a second registration clears the breakpoints, while the cover's own still protects. */
static void sweep_strays(const struct keeper *keeper, const struct cover *cover)
{
	descriptor_list second = { 0 };

	register_sites(keeper, cover, true, &second);
	close_all(keeper, &second);
}

static void free_cover(struct keeper *keeper, struct cover *cover)
{
	vec_each(site, &cover->sites) {
		if (map_get_pointer(&keeper->by_site, site->number) == cover)
			map_remove(&keeper->by_site, site->number);
		if (map_get_pointer(&keeper->patched_by_site, site->number) == cover)
			map_remove(&keeper->patched_by_site, site->number);
	}
	close_all(keeper, &cover->registrations);
	close(cover->file_fd);
	vec_free(&cover->sites);
	vec_free(&cover->copies);
	free(cover);
}

/* A cover lasts while it has a copy to protect. */
static void drop_unused(struct keeper *keeper)
{
	for (size_t i = keeper->covers.count; i-- > 0;) {
		if (keeper->covers.items[i]->copies.count)
			continue;
		free_cover(keeper, keeper->covers.items[i]);
		keeper->covers.items[i] = keeper->covers.items[--keeper->covers.count];
	}
	for (size_t i = keeper->processes.count; i-- > 0;) {
		if (keeper->processes.items[i]->users)
			continue;
		process_close(&keeper->processes.items[i]->process);
		free(keeper->processes.items[i]);
		keeper->processes.items[i] = keeper->processes.items[--keeper->processes.count];
	}
}

static void hold_patched(struct keeper *keeper, struct cover *cover, const struct kept_site *site,
			 struct copy copy)
{
	struct cover *own = map_get_pointer(&keeper->patched_by_site, site->number);

	if (!copy.owner->lineage)
		copy.owner->lineage = process_lineage(&copy.owner->process);
	if (!own && keeper->patched_by_site.count < MAX_PATCHED_SITES) {
		own = add_cover(keeper, cover->module, cover->file_fd);
		own->state = COVER_PATCHED;
		vec_push(&own->sites, *site);
		register_cover(keeper, own);
		map_put_pointer(&keeper->patched_by_site, site->number, own);
	}
	if (own)
		add_copy(own, copy);
	if (own && own->registrations.count)
		return;
	register_cover(keeper, cover);
	cover->state = COVER_PATCHED;
}

static struct copy copy_in(struct kept_process *owner, const struct region *region,
			   struct location location)
{
	uint64_t offset = module_offset(location.module, location.address);

	return (struct copy){ owner, { region->bias + location.address - offset, region->inode } };
}

/* A region of a file that has been written since is left out: a new build may come to be there. */
static bool holds_site(const struct region *region, const struct site *site, uint64_t stamp)
{
	return region->module == site->location.module && !region->is_copy &&
	       region->file_stamp == stamp &&
	       site->location.address + region->bias - region->start < region->end - region->start;
}

static void cover_sites(struct keeper *keeper, struct probed_process *probed,
			const site_list *sites)
{
	const struct module *module = sites->count ? sites->items[0].location.module : NULL;
	uint64_t stamp = module_file_stamp(module);
	struct kept_process *owner = find_process(keeper, probed);
	struct cover *fresh = NULL;

	vec_each(site, sites) {
		vec_each(region, &probed->code.regions) {
			if (!holds_site(region, site, stamp))
				continue;

			struct cover *cover = map_get_pointer(&keeper->by_site, site->number);

			if (!cover) {
				cover = fresh =
					fresh ? fresh : add_cover(keeper, module, module->fd);
				vec_push(&cover->sites,
					 { .number = site->number,
					   .excerpt = code_excerpt_take(module,
									site->location.address) });
				map_put_pointer(&keeper->by_site, site->number, cover);
			}
			add_copy(cover, copy_in(owner, region, site->location));
			cover->has_met_tracer |= probed->debugger.pid != 0;
			if (cover->state != COVER_PATCHED)
				cover->state = COVER_REMOVING;
		}
	}
	if (!fresh || keeper->idle_program < 0)
		return;
	fresh->has_multi_link = true;
	register_cover(keeper, fresh);
	fresh->has_multi_link = fresh->registrations.count;
}

static const struct kept_site *find_site(const struct cover *cover, uint32_t number)
{
	vec_each(site, &cover->sites)
		if (site->number == number)
			return site;
	return NULL;
}

static void register_under_tracer(struct keeper *keeper, const struct probed_process *probed,
				  const site_list *sites)
{
	if (!debugger_find(&probed->process).pid)
		return;
	vec_each(site, sites) {
		struct cover *cover = map_get_pointer(&keeper->by_site, site->number);

		if (cover)
			register_cover(keeper, cover);
	}
}

/* A patch that is taken out before the next review would leave no sign for that. */
static void look_for_patches(struct keeper *keeper, struct probed_process *probed,
			     const site_list *sites)
{
	vec_each(site, sites) {
		struct cover *cover = map_get_pointer(&keeper->by_site, site->number);

		vec_each(region, &probed->code.regions) {
			if (!cover || !holds_site(region, site, cover->file_stamp))
				continue;

			const struct kept_site *kept = find_site(cover, site->number);
			struct copy copy =
				copy_in(find_process(keeper, probed), region, site->location);

			if (live_code_check_page(&probed->code, region->module,
						 site->location.address) ||
			    code_excerpt_compare(&kept->excerpt, &probed->process, copy.place) ==
				    EXCERPT_PATCHED)
				hold_patched(keeper, cover, kept, copy);
		}
	}
}

void keeper_before_removal(struct keeper *keeper, struct probed_process *probed,
			   const site_list *sites)
{
	cover_sites(keeper, probed, sites);
	if (keeper->idle_program >= 0)
		return;
	register_under_tracer(keeper, probed, sites);
	look_for_patches(keeper, probed, sites);
}

void keeper_after_removal(struct keeper *keeper, struct probed_process *probed,
			  const site_list *sites)
{
	if (keeper->idle_program >= 0)
		look_for_patches(keeper, probed, sites);
}

static bool is_traced(const struct keeper *keeper, const struct cover *cover)
{
	vec_each(copy, &cover->copies) {
		struct kept_process *owner = copy->owner;

		if (owner->asked_in != keeper->reviews)
			owner->debugger = debugger_find(&owner->process);
		owner->asked_in = keeper->reviews;
		if (owner->debugger.pid)
			return true;
	}
	return false;
}

/* Deals with patches, marks the stray breakpoints, and returns whether there are any. */
static bool look_at_sites(struct keeper *keeper, struct cover *cover, struct probe_test test)
{
	bool has_strays = false;

	vec_each(site, &cover->sites) {
		bool has_probe = test.has_probe && test.has_probe(test.context, site->number);
		bool was_swept = site->is_stray && cover->state == COVER_SWEEPING && !has_probe;

		site->is_stray = false;
		vec_each(copy, &cover->copies) {
			enum excerpt_state state = code_excerpt_compare(
				&site->excerpt, &copy->owner->process, copy->place);

			site->is_stray |= state == EXCERPT_BREAKPOINT && !has_probe;
			if (state == EXCERPT_PATCHED)
				hold_patched(keeper, cover, site, *copy);
		}
		/* One that a sweep could clear was no other tool's, so it had been put back. */
		if (was_swept && !site->is_stray)
			vec_each(copy, &cover->copies)
				hold_patched(keeper, cover, site, *copy);
		has_strays |= site->is_stray;
	}
	return has_strays;
}

/* Returns whether the cover is still needed. For when the kernel has finished every removal. */
static bool advance(struct keeper *keeper, struct cover *cover, struct probe_test test)
{
	bool has_tracer = is_traced(keeper, cover);
	bool lingers =
		cover->state == COVER_CLEAR && keeper->lingering_ns && clock_now() < cover->due_at;

	if (has_tracer ? cover->state == COVER_TRACED : lingers)
		return true;

	bool has_strays = look_at_sites(keeper, cover, test);
	enum cover_state before = cover->state;
	bool had_met_tracer = cover->has_met_tracer;

	cover->has_met_tracer = has_tracer;
	if (before == COVER_PATCHED)
		return true;
	/* A tracer that came after the breakpoints had gone needs its own to work. */
	if (before == COVER_CLEAR && (has_tracer || !has_strays))
		return false;
	if (has_tracer || has_strays)
		register_cover(keeper, cover);
	if (has_tracer) {
		cover->state = COVER_TRACED;
	} else if (!has_strays) {
		cover->state = COVER_CLEAR;
		cover->due_at = clock_now() + keeper->lingering_ns;
	} else if (before == COVER_SWEEPING || before == COVER_SHARED) {
		cover->state = COVER_SHARED;
	} else {
		sweep_strays(keeper, cover);
		/* Those that a tracer has put back as it left will not come again. */
		cover->state = had_met_tracer ? COVER_REMOVING : COVER_SWEEPING;
	}
	return true;
}

static void drop_lost_copies(struct cover *cover)
{
	bool checks_mappings = cover->state == COVER_PATCHED && clock_now() >= cover->due_at;

	if (checks_mappings)
		cover->due_at = clock_now() + PATCHED_REVIEW_GAP;
	for (size_t i = cover->copies.count; i-- > 0;) {
		const struct copy *copy = &cover->copies.items[i];

		/* One with a lineage has only just exited, and may have an heir. */
		if (process_has_exited(&copy->owner->process)
			    ? !copy->owner->lineage
			    : (checks_mappings &&
			       !code_excerpt_is_mapped(&cover->sites.items[0].excerpt,
						       &copy->owner->process, copy->place)))
			drop_copy(cover, i);
	}
}

static bool has_breakpoints(const struct cover *cover)
{
	vec_each(site, &cover->sites)
		vec_each(copy, &cover->copies)
			if (code_excerpt_compare(&site->excerpt, &copy->owner->process,
						 copy->place) == EXCERPT_BREAKPOINT)
				return true;
	return false;
}

/* A closing outlasts its breakpoints by far, and the end of a run need not await that. */
static bool is_removal_done(const struct keeper *keeper, const struct cover *cover)
{
	if (!keeper->closer->busy)
		return true;
	if (cover->state == COVER_REMOVING)
		return !keeper->lingering_ns && !has_breakpoints(cover);
	return cover->state != COVER_SWEEPING;
}

static bool is_needed(struct keeper *keeper, struct cover *cover, struct probe_test test)
{
	/* A registration keeps the old instruction, which the kernel would run in a new build. */
	if (file_stamp(cover->file_fd) != cover->file_stamp)
		return false;
	if (cover->state == COVER_PATCHED)
		return true;
	return !cover->is_removal_done || advance(keeper, cover, test);
}

/* A fork has the saved bytes too. One such is enough to watch, until it exits in its turn. */
static void follow_heirs(struct keeper *keeper)
{
	vec_each(place, &keeper->processes) {
		struct kept_process *kept = *place;
		struct process heir;

		if (!kept->lineage || !process_has_exited(&kept->process))
			continue;
		if (!process_open_by_lineage(&heir, kept->lineage)) {
			kept->lineage = 0;
			continue;
		}
		process_close(&kept->process);
		kept->process = heir;
		kept->id = (struct process_id){ 0 };
	}
}

void keeper_review(struct keeper *keeper, struct probe_test test)
{
	/* This comes first, because only a tracer that is absent afterwards has saved nothing. */
	vec_each(cover, &keeper->covers)
		(*cover)->is_removal_done = is_removal_done(keeper, *cover);
	keeper->reviews++;
	follow_heirs(keeper);
	/* By index, because a patch adds a cover. */
	for (size_t i = 0; i < keeper->covers.count; i++) {
		struct cover *cover = keeper->covers.items[i];

		drop_lost_copies(cover);
		if (!is_needed(keeper, cover, test))
			while (cover->copies.count)
				drop_copy(cover, 0);
	}
	drop_unused(keeper);
}

void keeper_follow_regions(struct keeper *keeper, const struct probed_process *probed)
{
	vec_each(cover, &keeper->covers)
		for (size_t i = (*cover)->copies.count; i-- > 0;)
			if ((*cover)->copies.items[i].owner->id.serial == probed->id.serial &&
			    !probed_process_region(probed, (*cover)->module))
				drop_copy(*cover, i);
	drop_unused(keeper);
}

void keeper_destroy(struct keeper *keeper)
{
	vec_each(cover, &keeper->covers)
		while ((*cover)->copies.count)
			drop_copy(*cover, 0);
	drop_unused(keeper);
	vec_free(&keeper->covers);
	vec_free(&keeper->processes);
	map_free(&keeper->by_site);
	map_free(&keeper->patched_by_site);
	free(keeper);
}
