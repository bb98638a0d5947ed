#include "analysis/processes/layouts.h"

void layouts_free(struct layouts *layouts)
{
	vec_free(&layouts->all);
}

struct layout *layout_share(struct layout *layout)
{
	layout->users++;
	return layout;
}

void layouts_release(struct layouts *layouts, struct layout *layout)
{
	if (!layout || --layout->users)
		return;
	vec_each(other, &layouts->all)
		if (*other == layout)
			*other = *vec_last(&layouts->all);
	layouts->all.count--;
	unwinder_destroy(layout->unwinder);
	free(layout);
}

struct layout *layouts_change(struct layouts *layouts, struct layout *old,
			      const region_list *regions)
{
	struct layout *layout = NULL;

	vec_each(known, &layouts->all)
		if (regions_are_equal(unwinder_regions((*known)->unwinder), regions))
			layout = *known;
	if (!layout && old && old->users == 1) {
		unwinder_set_regions(old->unwinder, regions);
		return old;
	}
	if (!layout) {
		layout = NEW(struct layout);
		layout->unwinder = unwinder_create(layouts->host);
		unwinder_set_regions(layout->unwinder, regions);
		vec_push(&layouts->all, layout);
	}
	layout_share(layout);
	layouts_release(layouts, old);
	return layout;
}

void layouts_forget_code(struct layouts *layouts)
{
	vec_each(layout, &layouts->all)
		unwinder_forget((*layout)->unwinder);
}
