/* Which threads did so little that they are folded away, or left out of a comparison. */
#ifndef VIEW_BUILD_IDLE_THREADS_H
#define VIEW_BUILD_IDLE_THREADS_H

#include "view/profile.h"

enum thread_verdict {
	THREAD_IS_BUSY = 1,
	THREAD_IS_IDLE,
};

/* The verdict on each thread that is in the tally, by its number. The caller frees the map. */
struct map idle_threads_judge(const struct catalog *catalog, const struct tally *tally);

#endif
