/* The CPU's registers, as the BPF programs and user space both number them. */
#ifndef BPF_ARCH_REGISTERS_H
#define BPF_ARCH_REGISTERS_H

#ifdef __x86_64__
#include "x86_64/registers.h"
#endif

#endif
