/* What the capture thread's loop shares with the messages that other threads post to it. */
#ifndef LIVE_CAPTURE_STATE_H
#define LIVE_CAPTURE_STATE_H

#include "live/capture.h"
#include "live/layout_gate.h"
#include "live/sampler.h"
#include "live/unused_files.h"

struct capture {
	struct worker worker;
	struct capture_parts parts;
	struct ring *ring;
	enum ring_state ring_state; /* as of the last drain */
	uint64_t held_up_since;
	struct analysis *analysis;
	struct sampler *sampler;
	struct layout_gate *gate;
	struct unused_files unused_files;
	struct burst_runner bursts;
	struct watch_runner watches;
	struct hindrances hindrances;
	bool has_told_of_overflow;
	bool is_ending; /* only the records in the gate are still to come */
	bool has_ended;
	struct beginning beginning; /* its origin is 0 until the run begins */
	uint64_t own_cpu_before;
	uint64_t next_tick;
	uint64_t next_close;
	uint64_t intervals;
};

#define FEED(capture, kind, item) analysis_feed((capture)->analysis, kind, item, sizeof(*(item)))

/* Reads a batch of records, and starts and ends bursts if that leaves none. */
void capture_drain(void *context);
uint64_t capture_count_hits_to_alarm(const struct capture *capture);
void capture_end_run(struct capture *capture);

#endif
