#include "base/system/detach.h"

#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

static int compare_descriptors(const void *a, const void *b)
{
	return COMPARE(*(const int *)a, *(const int *)b);
}

pid_t detach(const char *name, descriptor_list *kept)
{
	sigset_t all;
	unsigned next = 0;

	malloc_trim(0);

	pid_t pid = fork();

	if (pid != 0)
		return pid;
	setsid();
	prctl(PR_SET_NAME, name);
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	vec_sort(kept, compare_descriptors);
	vec_each(fd, kept) {
		if (*fd > (int)next)
			close_range(next, (unsigned)*fd - 1, 0);
		next = (unsigned)MAX(*fd + 1, 0);
	}
	close_range(next, ~0U, 0);
	/* The standard streams must lead somewhere, and the folder must not keep a mount busy. */
	if (chdir("/") == 0 && open("/dev/null", O_RDWR) == STDIN_FILENO) {
		dup2(STDIN_FILENO, STDOUT_FILENO);
		dup2(STDIN_FILENO, STDERR_FILENO);
	}
	return 0;
}
