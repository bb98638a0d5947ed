/*
 * Whether the user wants proftop to end. Signals are blocked during a run, so they break no wait.
 * Code that waits for another program, such as the reader of a pipe, asks here now and then.
 * Both functions are for any thread.
 */
#ifndef BASE_SYSTEM_INTERRUPT_H
#define BASE_SYSTEM_INTERRUPT_H

#include <stdbool.h>

/* True while SIGINT, SIGTERM or SIGHUP is pending, and for good after interrupt_remember(). */
bool interrupt_has_arrived(void);
/* For whoever takes such a signal from the kernel. */
void interrupt_remember(void);

#endif
