/* Code that looks at its own return addresses, or that forbids nearly every system call. */
#include <dlfcn.h>
#include <execinfo.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "../harness.h"

#define ALLOW(call)                                      \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), \
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static void *frames[64];
static int depth;

REAL void handler(int number)
{
	(void)number;
	depth = backtrace(frames, 64);
}

REAL void inner(void)
{
	raise(SIGUSR1);
	KEEP_FRAME();
}

REAL void outer(void)
{
	inner();
	KEEP_FRAME();
}

/* dlsym finds its caller's library by its return address. */
REAL long find_next(void)
{
	return dlsym(RTLD_NEXT, "getpid") != NULL;
}

REAL long confined(long value)
{
	return value * 3;
}

static int confine(void)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		ALLOW(SYS_write),
		ALLOW(SYS_exit_group),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};
	struct sock_fprog program = { sizeof(filter) / sizeof(filter[0]), filter };

	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	       prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

int main(void)
{
	long sum = 0;

	backtrace(frames, 1); /* loads the unwinder, which a handler must not do */
	signal(SIGUSR1, handler);
	outer();
	say("depth", depth);
	for (int i = 0; i < depth; i++)
		sum += (long)frames[i] & 0xfff;
	say("addresses", sum);
	say("next", find_next());
	say("confined", confine() == 0);
	for (long i = 0; i < 100; i++)
		sum += confined(i);
	say("sum", sum);
	return 0;
}
