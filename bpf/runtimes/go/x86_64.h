#ifndef BPF_RUNTIMES_GO_X86_64_H
#define BPF_RUNTIMES_GO_X86_64_H

#define GO_G_REGISTER CPU_R14
#define GO_VDSO_SP_REGISTER CPU_R12 /* has the goroutine's sp during a call of the vDSO */
#define GO_ARGUMENT_REGISTER(i) ((int[]){ CPU_RAX, CPU_RBX, CPU_RCX, CPU_RDI, CPU_RSI, CPU_R8 }[i])

#endif
