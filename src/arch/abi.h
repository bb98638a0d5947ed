/* The CPU's constants. Any folder may use them; arch.h has what needs a module. */
#ifndef ARCH_ABI_H
#define ARCH_ABI_H

#ifdef __x86_64__
#include "arch/x86_64/abi.h"
#else
#error "proftop runs only on x86-64"
#endif

#endif
