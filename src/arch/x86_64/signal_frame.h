/* The frame that the kernel builds under a signal handler. Private to this folder. */
#ifndef ARCH_X86_64_SIGNAL_FRAME_H
#define ARCH_X86_64_SIGNAL_FRAME_H

#include "arch/arch.h"

/* For where a handler returns to, in a C library that has no table for it. */
struct frame_rule x86_signal_rule(void);

#endif
