#include "aggregate/places.h"

struct place_weight *places_find(struct places *places, uint32_t node, struct code_place place)
{
	uint64_t key = code_place_hash(place, node);

	if (!map_get(&places->by_key, key)) {
		vec_push(&places->weights, { .node = node, .place = place });
		map_put(&places->by_key, key, places->weights.count);
	}
	return &places->weights.items[map_get(&places->by_key, key) - 1];
}

void places_free(struct places *places)
{
	vec_free(&places->weights);
	map_free(&places->by_key);
}

void places_move(struct places *from, struct places *into)
{
	vec_each(weight, &from->weights) {
		struct place_weight *sum = places_find(into, weight->node, weight->place);

		sum->cpu += weight->cpu;
		sum->wait += weight->wait;
	}
	places_free(from);
}

/* What is left to give out of one row, and the weights that are still to get their part. */
struct division {
	struct time_row *row;
	uint64_t cpu_weight;
	uint64_t wait_weight;
	uint64_t cpu_ns;
	uint64_t preempted_ns;
	uint64_t blocked_ns;
	uint64_t waking_ns;
};

/* Estimates that err low can be negative, but each place was seen at least once. */
static uint64_t wait_weight(const struct place_weight *weight)
{
	return weight->wait ? (uint64_t)MAX(weight->wait, 1) : 0;
}

/* Time in the run queue goes with running and with waking, in proportion to those. */
static void fill_amounts(struct division *division)
{
	const struct time_row *row = division->row;
	uint64_t cpu_ns = division->cpu_weight ? row->cpu_ns : 0;

	division->cpu_ns = cpu_ns;
	division->blocked_ns = division->wait_weight ? row->wait_ns - row->runqueue_ns : 0;
	division->waking_ns =
		proportion(row->runqueue_ns, division->blocked_ns, division->blocked_ns + cpu_ns);
	division->preempted_ns = row->runqueue_ns - division->waking_ns;
}

static uint64_t take(uint64_t *left, uint64_t weight, uint64_t weight_left)
{
	uint64_t part = proportion(*left, weight, weight_left);

	*left -= part;
	return part;
}

static struct line_row take_part(struct division *division, const struct place_weight *weight)
{
	uint64_t cpu = weight->cpu, wait = wait_weight(weight);
	struct line_row line = { .node = weight->node,
				 .thread = division->row->thread,
				 .place = weight->place };

	line.cpu_ns = take(&division->cpu_ns, cpu, division->cpu_weight);
	line.runqueue_ns = take(&division->preempted_ns, cpu, division->cpu_weight) +
			   take(&division->waking_ns, wait, division->wait_weight);
	line.wait_ns = line.runqueue_ns + take(&division->blocked_ns, wait, division->wait_weight);
	division->cpu_weight -= cpu;
	division->wait_weight -= wait;
	if (weight->place.kernel)
		division->row->kernel_ns += line.cpu_ns;
	return line;
}

void places_report(struct places *places, struct interval *interval, size_t count)
{
	if (!places->weights.count)
		return;

	struct division *divisions = memory_zeroed(count, sizeof(*divisions));
	struct map by_node = { 0 };

	for (size_t i = 0; i < count; i++) {
		divisions[i].row = &interval->times.items[interval->times.count - count + i];
		map_put_pointer(&by_node, divisions[i].row->node, &divisions[i]);
	}
	/* Time at the root is time that was not observed. */
	map_remove(&by_node, ROOT_NODE);
	vec_each(weight, &places->weights) {
		struct division *division = map_get_pointer(&by_node, weight->node);

		if (division) {
			division->cpu_weight += weight->cpu;
			division->wait_weight += wait_weight(weight);
		}
	}
	for (size_t i = 0; i < count; i++)
		fill_amounts(&divisions[i]);
	vec_each(weight, &places->weights) {
		struct division *division = map_get_pointer(&by_node, weight->node);
		struct line_row line =
			division ? take_part(division, weight) : (struct line_row){ 0 };

		if ((line.cpu_ns || line.wait_ns) &&
		    (line.place.location || line.place.callers || line.place.kernel))
			vec_push(&interval->lines, line);
	}
	map_free(&by_node);
	free(divisions);
	places_free(places);
}
