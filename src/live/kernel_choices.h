/* Which of the kernel's features a run uses, given the settings, the host and the environment. */
#ifndef LIVE_KERNEL_CHOICES_H
#define LIVE_KERNEL_CHOICES_H

#include "kernel/kernel.h"
#include "live/events.h"
#include "live/settings.h"
#include "process/process.h"

/* `first` is the first process that was named, or NULL. Warns of what has to be left out. */
struct kernel_options kernel_choices_make(const struct engine_settings *settings,
					  const struct process *first, struct events *events);

#endif
