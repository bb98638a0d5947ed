/* All that the BPF programs ask of the CPU. Each kind answers in a folder of its own. */
#ifndef BPF_ARCH_CPU_H
#define BPF_ARCH_CPU_H

#ifdef __x86_64__
#include "x86_64/cpu.h"
#endif

#endif
