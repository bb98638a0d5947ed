/* Signals as events of the main loop. Open this before any thread starts, so all inherit the mask.
 */
#ifndef BASE_SYSTEM_SIGNALS_H
#define BASE_SYSTEM_SIGNALS_H

#include <stdbool.h>

struct received_signal {
	int number;
	bool is_from_terminal;
};

/* Returns a descriptor to poll. It also turns SIGPIPE and SIGXFSZ into write errors. */
int signals_open(void);
bool signals_take(int fd, struct received_signal *signal);
/* Stops as Ctrl-Z would, and returns when resumed. */
void signals_stop_self(void);

#endif
