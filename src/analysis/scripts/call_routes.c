#include "analysis/scripts/call_routes.h"

#include "analysis/describer.h"

#define LONGEST_ROUTE 31
#define MOST_ROUTES 20000 /* then all are learnt anew */

struct route {
	uint32_t count;
	uint32_t functions[LONGEST_ROUTE];
};

void call_routes_free(struct call_routes *routes)
{
	map_free_values(&routes->by_pair);
	*routes = (struct call_routes){ 0 };
}

static void keep(struct call_routes *routes, const struct frame *callee, const struct frame *caller)
{
	uint64_t pair = map_pair(callee->function, caller->function);
	struct route *route = map_get_pointer(&routes->by_pair, pair);

	if (!route && caller == callee + 1)
		return;
	if (!route && routes->by_pair.count >= MOST_ROUTES)
		call_routes_free(routes);
	if (!route)
		map_put_pointer(&routes->by_pair, pair, route = NEW(struct route));
	route->count = 0;
	for (const struct frame *frame = callee + 1; frame < caller; frame++)
		route->functions[route->count++] = frame->function;
}

void call_routes_learn(struct call_routes *routes, const struct describer *describer,
		       const struct stack *sample)
{
	const struct frame *callee = NULL;

	for (const struct frame *frame = sample->frames; frame < sample->frames + sample->count;
	     frame++) {
		bool is_scripts = id_is_scripts(frame->function);

		if (callee && !is_scripts && describer_is_interpreter(describer, frame->function))
			continue;
		if (callee && frame - callee - 1 <= LONGEST_ROUTE)
			keep(routes, callee, frame);
		callee = is_scripts ? frame : NULL;
	}
}

void call_routes_append(const struct call_routes *routes, uint32_t function, uint32_t caller,
			frame_list *frames)
{
	const struct route *route = map_get_pointer(&routes->by_pair, map_pair(function, caller));

	for (uint32_t i = 0; route && i < route->count; i++)
		vec_push(frames, { .function = route->functions[i] });
}
