#include "live/watch_points.h"

#include "arch/arch.h"

void watch_points_free(struct watch_points *points)
{
	map_free(&points->steps);
}

struct entry_point watch_points_entry(struct watch_points *points, const region_list *regions,
				      uint32_t function)
{
	const struct function *code;
	struct module *module = module_store_find_id(points->modules, function, &code);

	vec_each(region, regions) {
		if (!code || region->module != module ||
		    code->start + region->bias - region->start >= region->end - region->start)
			continue;
		if (!map_get(&points->steps, function))
			map_put(&points->steps, function,
				(uint64_t)arch_first_step(module, code) + 2);

		int64_t step = (int64_t)map_get(&points->steps, function) - 2;
		uint64_t address = code->start + region->bias;

		return (struct entry_point){ step >= 0 ? address : 0,
					     .next = step > 0 ? address + (uint64_t)step : 0 };
	}
	return (struct entry_point){ .is_unmapped = code };
}

uint64_t watch_points_call(const struct watch_points *points, const region_list *regions,
			   uint32_t function, uint64_t return_address, bool is_callee)
{
	const struct region *region = regions_find(regions, return_address);
	const struct function *code;

	if (!region || !region->module)
		return 0;
	module_store_find_id(points->modules, function, &code);

	const struct call_site site =
		arch_call_before(region->module, return_address - region->bias);

	return (code && site.callee == code) || (site.slot && is_callee)
		       ? return_address - ARCH_DIRECT_CALL_SIZE
		       : 0;
}
