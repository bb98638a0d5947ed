/*
 * Latency histograms. Each power of two has 32 buckets, so a bucket's middle is within 1.6% of
 * any value in it. Only the buckets that are used take memory: in a large tree, most rows have
 * just a few calls, and those far apart. All zeroes is empty.
 */
#ifndef BASE_HISTOGRAM_H
#define BASE_HISTOGRAM_H

#include "base/memory.h"

#define HISTOGRAM_STEP_BITS 5
#define HISTOGRAM_BUCKETS ((64 - HISTOGRAM_STEP_BITS + 1) << HISTOGRAM_STEP_BITS)

struct histogram_bar {
	uint64_t bucket : 11;
	uint64_t count : 53;
};

struct histogram {
	struct histogram_bar *bars; /* by rising bucket */
	uint32_t length;
	uint32_t capacity;
};

uint32_t histogram_bucket(uint64_t value);
uint64_t histogram_bucket_middle(uint32_t bucket);

void histogram_add(struct histogram *histogram, uint64_t value);
void histogram_add_many(struct histogram *histogram, uint64_t value, uint64_t count);
void histogram_merge(struct histogram *into, const struct histogram *from);
/* Empties it, and keeps its memory. */
void histogram_clear(struct histogram *histogram);
void histogram_free(struct histogram *histogram);

uint64_t histogram_count(const struct histogram *histogram);
/* The sum of the values to this power, each taken at its bucket's middle. */
double histogram_sum(const struct histogram *histogram, int power);
/* The least value that `percent` percent of the values do not exceed; 0 if it is empty. */
uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent);
/* The least value has rank 1. 0 if there are fewer values than that. */
uint64_t histogram_at_rank(const struct histogram *histogram, uint64_t rank);

/* Appends the sparse form: LEB128 pairs of (distance from the last bucket, count). */
void histogram_pack(const struct histogram *histogram, byte_list *out);
/* Adds a sparse form to a histogram. False if it is malformed. */
bool histogram_unpack(struct histogram *into, const uint8_t *bytes, size_t size);

#endif
