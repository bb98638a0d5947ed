#include "base/histogram.h"

#include <string.h>

#include "base/bytes.h"

#define STEPS (1U << HISTOGRAM_STEP_BITS)
#define SLACK 8U /* buckets added beyond need, so that growth is rare */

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

static void widen(struct histogram *histogram, uint32_t bucket)
{
	uint32_t first = bucket, end = bucket + 1;

	if (histogram->length) {
		first = histogram->first;
		end = first + histogram->length;
		if (bucket < first)
			first = (uint32_t)saturating_sub(bucket, SLACK);
		else
			end = MIN(bucket + 1 + SLACK + histogram->length / 4, HISTOGRAM_BUCKETS);
	}

	uint64_t *counts = memory_zeroed(end - first, sizeof(*counts));

	if (histogram->counts)
		memcpy(counts + (histogram->first - first), histogram->counts,
		       histogram->length * sizeof(*counts));
	free(histogram->counts);
	*histogram = (struct histogram){ .counts = counts, .first = first, .length = end - first };
}

static void add_to_bucket(struct histogram *histogram, uint32_t bucket, uint64_t count)
{
	if (!histogram->counts || bucket - histogram->first >= histogram->length)
		widen(histogram, bucket);
	histogram->counts[bucket - histogram->first] += count;
}

void histogram_add(struct histogram *histogram, uint64_t value)
{
	add_to_bucket(histogram, histogram_bucket(value), 1);
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
	if (!into->length && from->length) {
		free(into->counts);
		*into = *from;
		into->counts = memory_copy(from->counts, from->length * sizeof(*from->counts));
		return;
	}
	for (uint32_t i = 0; i < from->length; i++)
		if (from->counts[i])
			add_to_bucket(into, from->first + i, from->counts[i]);
}

void histogram_free(struct histogram *histogram)
{
	free(histogram->counts);
	*histogram = (struct histogram){ 0 };
}

uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent)
{
	uint64_t total = 0, seen = 0;

	for (uint32_t i = 0; i < histogram->length; i++)
		total += histogram->counts[i];

	uint64_t rank = MAX((total * percent + 99) / 100, 1);

	for (uint32_t i = 0; i < histogram->length; i++) {
		seen += histogram->counts[i];
		if (seen >= rank)
			return histogram_bucket_middle(histogram->first + i);
	}
	return 0;
}

void histogram_pack(const struct histogram *histogram, byte_list *out)
{
	uint32_t last = 0;

	for (uint32_t i = 0; i < histogram->length; i++) {
		if (!histogram->counts[i])
			continue;
		bytes_put_varint(out, histogram->first + i - last);
		bytes_put_varint(out, histogram->counts[i]);
		last = histogram->first + i;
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
