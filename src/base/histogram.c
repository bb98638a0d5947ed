#include "base/histogram.h"

#include <math.h>
#include <string.h>

#include "base/bytes.h"

#define STEPS (1U << HISTOGRAM_STEP_BITS)
#define MAX_COUNT ((1ULL << 53) - 1)

uint32_t histogram_bucket(uint64_t value)
{
	if (value < STEPS)
		return (uint32_t)value;

	uint32_t shift = 63 - HISTOGRAM_STEP_BITS - (uint32_t)__builtin_clzll(value);

	return shift * STEPS + (uint32_t)(value >> shift);
}

uint64_t histogram_bucket_middle(uint32_t bucket)
{
	if (bucket < 2 * STEPS)
		return bucket;

	uint32_t shift = bucket / STEPS - 1;

	return ((uint64_t)(STEPS + bucket % STEPS) << shift) + (1ULL << (shift - 1));
}

/* The first bar that is not below the bucket. It has no branch that depends on the data. */
static uint32_t find_place(const struct histogram *histogram, uint32_t bucket)
{
	uint32_t first = 0, length = histogram->length;

	for (; length > 1; length -= length / 2)
		first += histogram->bars[first + length / 2 - 1].bucket < bucket ? length / 2 : 0;
	return first + (length && histogram->bars[first].bucket < bucket);
}

static void add_to_bucket(struct histogram *histogram, uint32_t bucket, uint64_t count)
{
	uint32_t place = find_place(histogram, bucket);

	if (place == histogram->length || histogram->bars[place].bucket != bucket) {
		if (histogram->length == histogram->capacity) {
			histogram->capacity = 2 * histogram->capacity + 3;
			histogram->bars = memory_resize(histogram->bars, histogram->capacity,
							sizeof(*histogram->bars));
		}
		memmove(histogram->bars + place + 1, histogram->bars + place,
			(histogram->length++ - place) * sizeof(*histogram->bars));
		histogram->bars[place] = (struct histogram_bar){ .bucket = bucket };
	}

	uint64_t sum = histogram->bars[place].count + MIN(count, MAX_COUNT);

	histogram->bars[place].count = MIN(sum, MAX_COUNT);
}

void histogram_add(struct histogram *histogram, uint64_t value)
{
	add_to_bucket(histogram, histogram_bucket(value), 1);
}

void histogram_add_many(struct histogram *histogram, uint64_t value, uint64_t count)
{
	add_to_bucket(histogram, histogram_bucket(value), count);
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
	if (!into->bars && from->length) {
		into->bars = memory_copy(from->bars, from->length * sizeof(*from->bars));
		into->length = into->capacity = from->length;
		return;
	}
	for (uint32_t i = 0; i < from->length; i++)
		add_to_bucket(into, from->bars[i].bucket, from->bars[i].count);
}

void histogram_clear(struct histogram *histogram)
{
	histogram->length = 0;
}

void histogram_free(struct histogram *histogram)
{
	free(histogram->bars);
	*histogram = (struct histogram){ 0 };
}

uint64_t histogram_count(const struct histogram *histogram)
{
	uint64_t total = 0;

	for (uint32_t i = 0; i < histogram->length; i++)
		total += histogram->bars[i].count;
	return total;
}

double histogram_sum(const struct histogram *histogram, int power)
{
	double sum = 0;

	for (uint32_t i = 0; i < histogram->length; i++)
		sum += (double)histogram->bars[i].count *
		       pow((double)histogram_bucket_middle(histogram->bars[i].bucket), power);
	return sum;
}

uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent)
{
	return histogram_at_rank(histogram,
				 MAX((histogram_count(histogram) * percent + 99) / 100, 1));
}

uint64_t histogram_at_rank(const struct histogram *histogram, uint64_t rank)
{
	uint64_t seen = 0;

	for (uint32_t i = 0; i < histogram->length; i++) {
		seen += histogram->bars[i].count;
		if (seen >= rank)
			return histogram_bucket_middle(histogram->bars[i].bucket);
	}
	return 0;
}

void histogram_pack(const struct histogram *histogram, byte_list *out)
{
	uint32_t last = 0;

	for (uint32_t i = 0; i < histogram->length; i++) {
		bytes_put_varint(out, histogram->bars[i].bucket - last);
		bytes_put_varint(out, histogram->bars[i].count);
		last = histogram->bars[i].bucket;
	}
}

bool histogram_unpack(struct histogram *into, const uint8_t *bytes, size_t size)
{
	struct reader reader = { .bytes = bytes, .size = size };
	uint64_t bucket = 0;

	while (reader.at < size) {
		uint64_t distance = reader_varint(&reader);
		uint64_t count = reader_varint(&reader);

		if (reader.failed || distance >= HISTOGRAM_BUCKETS - bucket)
			return false;
		bucket += distance;
		add_to_bucket(into, (uint32_t)bucket, count);
	}
	return true;
}
