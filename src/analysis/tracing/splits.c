#include "analysis/tracing/splits.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"

#define MAX_HOLDERS 64 /* values of one function that have a row at one time */
#define MAX_SPLIT_ROWS 1000000
#define CANDIDATE_SETS 256
#define CANDIDATES_PER_SET 4
#define HALF_LIFE (60 * SECOND)
/* So that calls which are only counted have a weight too. */
#define WEIGHT_OF_A_CALL 100
/* Rows are never freed, so these keep values of about one weight from taking turns for ever. */
#define PROMOTION_FACTOR 2
#define LEAST_SHARE 256 /* one part in this many of the holders' weight */
#define MOST_PROMOTIONS 256
#define PROMOTIONS_PER_HALF_LIFE 16

/* Keys that stand for no value. */
enum {
	KEY_OTHER,
	KEY_UNREADABLE,
	FIRST_VALUE_KEY
};

struct weighed_value {
	uint64_t key; /* KEY_OTHER marks a free place */
	uint64_t weight_ns;
};

struct split_weights {
	struct weighed_value holders[MAX_HOLDERS];
	struct map places; /* among those, plus one, by key */
	/* NULL until every row is held. A new value takes the place of the lightest in its set. */
	struct weighed_value (*candidates)[CANDIDATES_PER_SET];
	uint64_t next_halving;
	uint32_t promotions; /* lately */
};

void splits_free(struct splits *splits)
{
	if (splits->weights) {
		map_free(&splits->weights->places);
		free(splits->weights->candidates);
	}
	free(splits->weights);
	map_free(&splits->rows);
}

static uint32_t find_row(struct splits *splits, struct describer *describer, uint64_t key,
			 const char *label)
{
	if (!map_get(&splits->rows, key))
		map_put(&splits->rows, key,
			describer_add_split(describer, splits->function, label));
	return (uint32_t)map_get(&splits->rows, key);
}

static void let_time_pass(struct split_weights *weights, uint64_t time)
{
	if (time < weights->next_halving)
		return;
	for (size_t i = 0; i < MAX_HOLDERS; i++)
		weights->holders[i].weight_ns /= 2;
	for (size_t set = 0; weights->candidates && set < CANDIDATE_SETS; set++)
		for (size_t i = 0; i < CANDIDATES_PER_SET; i++)
			weights->candidates[set][i].weight_ns /= 2;
	weights->promotions =
		(uint32_t)saturating_sub(weights->promotions, PROMOTIONS_PER_HALF_LIFE);
	weights->next_halving = time + HALF_LIFE;
}

static struct weighed_value *find_lightest(struct weighed_value *values, size_t count)
{
	struct weighed_value *lightest = values;

	for (size_t i = 1; i < count; i++)
		if (values[i].weight_ns < lightest->weight_ns)
			lightest = &values[i];
	return lightest;
}

static struct weighed_value *find_candidate(struct split_weights *weights, uint64_t key)
{
	if (!weights->candidates)
		weights->candidates = memory_zeroed(CANDIDATE_SETS, sizeof(*weights->candidates));

	struct weighed_value *set = weights->candidates[key % CANDIDATE_SETS];

	for (size_t i = 0; i < CANDIDATES_PER_SET; i++)
		if (set[i].key == key)
			return &set[i];

	struct weighed_value *lightest = find_lightest(set, CANDIDATES_PER_SET);

	*lightest = (struct weighed_value){ .key = key };
	return lightest;
}

/* The holder whose row a candidate has earned, or NULL. */
static struct weighed_value *find_loser(struct split_weights *weights,
					const struct weighed_value *candidate)
{
	uint64_t total = 0;

	if (!candidate->weight_ns || weights->promotions == MOST_PROMOTIONS)
		return NULL;
	for (size_t i = 0; i < MAX_HOLDERS; i++)
		total += weights->holders[i].weight_ns;

	struct weighed_value *lightest = find_lightest(weights->holders, MAX_HOLDERS);

	return candidate->weight_ns >
			       MAX(PROMOTION_FACTOR * lightest->weight_ns, total / LEAST_SHARE)
		       ? lightest
		       : NULL;
}

static void seat(struct split_weights *weights, struct weighed_value *place,
		 struct weighed_value value)
{
	map_remove(&weights->places, place->key);
	*place = value;
	map_put(&weights->places, value.key, (uint64_t)(place - weights->holders) + 1);
}

static struct split_choice weigh(uint32_t row, struct weighed_value *value)
{
	value->weight_ns += WEIGHT_OF_A_CALL;
	return (struct split_choice){ row, &value->weight_ns };
}

struct split_choice splits_choose(struct splits *splits, struct describer *describer,
				  const char *label, uint64_t time)
{
	if (!label)
		return (struct split_choice){ .row = find_row(splits, describer, KEY_UNREADABLE,
							      "unreadable") };
	if (!splits->weights)
		splits->weights = NEW(struct split_weights);

	struct split_weights *weights = splits->weights;
	uint64_t key = MAX(text_hash(label, strlen(label), 0), FIRST_VALUE_KEY);
	bool has_room = describer_count_splits(describer) < MAX_SPLIT_ROWS;

	let_time_pass(weights, time);
	if (!map_get(&weights->places, key) && weights->places.count < MAX_HOLDERS && has_room)
		seat(weights, &weights->holders[weights->places.count],
		     (struct weighed_value){ .key = key });
	if (map_get(&weights->places, key))
		return weigh(find_row(splits, describer, key, label),
			     &weights->holders[map_get(&weights->places, key) - 1]);

	struct weighed_value *candidate = find_candidate(weights, key);
	struct weighed_value *loser = has_room ? find_loser(weights, candidate) : NULL;

	if (!loser)
		return weigh(find_row(splits, describer, KEY_OTHER, "other"), candidate);

	uint32_t row = find_row(splits, describer, key, label);

	describer_tell_split(
		describer,
		(struct split_change){ (uint32_t)map_get(&splits->rows, loser->key), false, time });
	describer_tell_split(describer, (struct split_change){ row, true, time });
	seat(weights, loser, *candidate);
	*candidate = (struct weighed_value){ 0 };
	weights->promotions++;
	return weigh(row, loser);
}
