#include "analysis/tracing/sightings.h"

#include <math.h>

#include "arch/arch.h"

#define KEPT_PATHS 16
#define STRAY_PATHS 8 /* one in this many may go round the anchor */
#define OTHER_FILE_DISTANCE (1 << 20)
#define TIGHT_LOOP_SIZE 24
#define STRAY_SHARE 0.03
#define SAMPLES_FOR_SHARE 64
#define SAMPLES_TO_DIFFER 16 /* a thread with far fewer is taken to be like the others */

struct recent_paths {
	uint32_t nodes[KEPT_PATHS];
	uint32_t count;
	uint32_t anchor; /* it is kept while it fits, because a change drops its evidence */
};

struct recent_callers {
	uint64_t return_addresses[KEPT_PATHS];
	uint32_t count;
};

void sightings_free(struct sightings *sightings)
{
	map_free_values(&sightings->callers);
	map_free_values(&sightings->paths);
	map_free(&sightings->unfit_anchors);
}

void sightings_add_sample(struct sightings *sightings, uint32_t tid, uint64_t ip, uint32_t node)
{
	size_t place = sightings->sample_count++ % RECENT_SAMPLES;

	sightings->samples[place].ip = ip;
	sightings->samples[place].node = node;
	sightings->samples[place].tid = tid;
}

void sightings_add_path(struct sightings *sightings, uint32_t function, uint32_t node)
{
	struct recent_paths *paths = map_get_pointer(&sightings->paths, function);

	if (!paths) {
		paths = NEW(struct recent_paths);
		map_put_pointer(&sightings->paths, function, paths);
	}
	paths->nodes[paths->count++ % KEPT_PATHS] = node;
}

void sightings_add_caller(struct sightings *sightings, uint32_t function, uint64_t return_address)
{
	struct recent_callers *callers = map_get_pointer(&sightings->callers, function);

	if (!callers) {
		callers = NEW(struct recent_callers);
		map_put_pointer(&sightings->callers, function, callers);
	}
	callers->return_addresses[callers->count++ % KEPT_PATHS] = return_address;
}

/* It is asked about a caller because a sample found it, so one of its sightings does not count. */
double sightings_caller_share(const struct sightings *sightings, uint32_t function,
			      uint64_t return_address)
{
	const struct recent_callers *callers = map_get_pointer(&sightings->callers, function);
	uint32_t count = callers ? MIN(callers->count, KEPT_PATHS) : 0, same = 0;

	for (uint32_t i = 0; i < count; i++)
		same += callers->return_addresses[i] == return_address;
	if (same < 2)
		return 0;

	double others = count - 1, share = (same - 1) / others;

	return fmax(share - 2 * sqrt(share * (1 - share) / others), 0);
}

/* The nearest node of the function, from this one up; ROOT_NODE if there is none. */
static uint32_t find_above(const struct sightings *sightings, uint32_t node, uint32_t function)
{
	for (struct node_info info; node != ROOT_NODE; node = info.parent) {
		info = aggregate_node(sightings->aggregate, node);
		if (info.function == function)
			break;
	}
	return node;
}

double sightings_thread_share(const struct sightings *sightings, uint32_t function, uint32_t tid)
{
	double own = 0, all = 0;

	for (size_t age = 1;
	     age <= MIN(sightings->sample_count, RECENT_SAMPLES) && all < SAMPLES_FOR_SHARE;
	     age++) {
		size_t place = (sightings->sample_count - age) % RECENT_SAMPLES;

		if (sightings->samples[place].tid != tid)
			continue;
		all++;
		own += find_above(sightings, sightings->samples[place].node, function) != ROOT_NODE;
	}
	return fmax(own - 1, 0) / fmax(all, 1);
}

static uint32_t find_outermost(const struct sightings *sightings, uint32_t node, uint32_t function)
{
	uint32_t outermost = ROOT_NODE;

	while ((node = find_above(sightings, node, function))) {
		outermost = node;
		node = aggregate_node(sightings->aggregate, node).parent;
	}
	return outermost;
}

static bool fits(const struct sightings *sightings, const struct recent_paths *paths,
		 uint32_t function, uint32_t anchor)
{
	uint32_t count = MIN(paths->count, KEPT_PATHS), strays = 0;

	if (anchor < FIRST_FUNCTION_ID || anchor >= FIRST_GROUP_ID || anchor == function ||
	    map_get(&sightings->unfit_anchors, anchor))
		return false;
	for (uint32_t i = 0; i < count; i++)
		strays += !find_above(sightings,
				      find_outermost(sightings, paths->nodes[i], function), anchor);
	return strays <= count / STRAY_PATHS;
}

uint32_t sightings_find_anchor(struct sightings *sightings, uint32_t function)
{
	struct recent_paths *paths = map_get_pointer(&sightings->paths, function);

	if (!paths)
		return NO_FUNCTION;
	if (fits(sightings, paths, function, paths->anchor))
		return paths->anchor;

	uint32_t latest = paths->nodes[(paths->count - 1) % KEPT_PATHS];

	for (uint32_t node = find_outermost(sightings, latest, function); node != ROOT_NODE;) {
		const struct node_info info = aggregate_node(sightings->aggregate, node);

		if (fits(sightings, paths, function, info.function))
			return paths->anchor = info.function;
		node = info.parent;
	}
	return NO_FUNCTION;
}

void sightings_rule_out_anchor(struct sightings *sightings, uint32_t function)
{
	map_put(&sightings->unfit_anchors, function, 1);
}

/* A loop that only reaches into the line is slowed too, wherever its samples fall. */
static bool is_watched(uint64_t ip, const uint64_t *addresses, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		uint64_t line = addresses[i] - addresses[i] % ARCH_WATCHED_LINE_SIZE;

		if (addresses[i] &&
		    ip + TIGHT_LOOP_SIZE - line < ARCH_WATCHED_LINE_SIZE + 2 * TIGHT_LOOP_SIZE)
			return true;
	}
	return false;
}

struct slowing sightings_slowing(const struct sightings *sightings, uint32_t function, uint32_t tid,
				 const uint64_t *addresses, size_t count)
{
	size_t samples = MIN(sightings->sample_count, RECENT_SAMPLES);
	double watched = 0, own_watched = 0, own = 0, thread_watched = 0, of_thread = 0;

	for (size_t i = 0; i < samples; i++) {
		of_thread += sightings->samples[i].tid == tid;
		if (!is_watched(sightings->samples[i].ip, addresses, count))
			continue;
		watched++;
		thread_watched += sightings->samples[i].tid == tid;
		own_watched += find_above(sightings, sightings->samples[i].node, function) != 0;
	}
	/* Samples gather just after a call or a return, so a stray one is no sign of a loop. */
	for (size_t i = 0; i < samples && own_watched > 1; i++)
		own += find_above(sightings, sightings->samples[i].node, function) != 0;
	thread_watched += SAMPLES_TO_DIFFER * watched / (double)MAX(samples, 1);
	return (struct slowing){ own ? ARCH_WATCHED_LINE_SLOWING * (own_watched - 1) / own : 0,
				 ARCH_WATCHED_LINE_SLOWING * thread_watched /
					 (of_thread + SAMPLES_TO_DIFFER) };
}

double sightings_slowing_by_data(const struct sightings *sightings, uint32_t function,
				 uint64_t address)
{
	double own = 0, elsewhere = 0;

	for (size_t i = 0; i < MIN(sightings->sample_count, RECENT_SAMPLES); i++) {
		if (!find_above(sightings, sightings->samples[i].node, function))
			continue;
		own++;
		elsewhere +=
			llabs((int64_t)(sightings->samples[i].ip - address)) > OTHER_FILE_DISTANCE;
	}
	/* Interrupts put a few samples of any function in the kernel. */
	return own ? ARCH_WATCHED_LINE_SLOWING * fmax(elsewhere / own - STRAY_SHARE, 0) : 0;
}
