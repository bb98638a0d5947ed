/*
 * All that passes between the process that speaks HTTP and the one that has root. The first can
 * only ask for a body, and the second answers with a file in memory. Private to src/serve.
 */
#ifndef SERVE_CHANNEL_H
#define SERVE_CHANNEL_H

#include <stdint.h>

/* Each slot holds one open question. The first is for the metrics, and the others for profiles. */
#define METRICS_SLOT 0
#define SLOTS 9
#define MAX_PROFILE_SECONDS 300

/* An answer repeats its question. */
struct question {
	uint32_t slot;
	uint32_t serial;
	uint32_t seconds; /* of a profile; 0 withdraws the slot's question */
};

/* It never waits. `body` is a descriptor, which stays the caller's, or -1. */
void channel_send(int channel, struct question question, int body);
/*
 * Returns 1 with a valid slot, 0 if nothing is waiting, or -1 once the other side has gone or sends
 * nonsense. Unless `body` is NULL, it gets a descriptor or -1.
 */
int channel_receive(int channel, struct question *question, int *body);

#endif
