#include "serve/confined.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "serve/http.h"

#define NOBODY 65534
#define END_PATIENCE_MS 2000

/* Not even the terminal: a process that holds that can type into it. */
static bool close_all_but(int first, int second)
{
	unsigned low = (unsigned)MIN(first, second), high = (unsigned)MAX(first, second);
	int null = open("/dev/null", O_RDWR);

	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (dup2(null, fd) < 0)
			return false;
	/* An empty range is refused, which does no harm. */
	close_range(STDERR_FILENO + 1, low - 1, 0);
	close_range(low + 1, high - 1, 0);
	return close_range(high + 1, ~0U, 0) == 0 && setsid() >= 0 && chdir("/") == 0;
}

static bool drop_privileges(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	if ((getuid() == 0 || geteuid() == 0) &&
	    (setgroups(0, NULL) || setresgid(NOBODY, NOBODY, NOBODY) ||
	     setresuid(NOBODY, NOBODY, NOBODY)))
		return false;
	return syscall(SYS_capset, &header, none) == 0 &&
	       prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_DUMPABLE, 0) == 0 &&
	       setrlimit(RLIMIT_NPROC, &(struct rlimit){ 0 }) == 0;
}

/* Its first message is 0 or an errno. It ends with the channel, however proftop does. */
static _Noreturn void run_child(int listener, int channel)
{
	struct http *http = NULL;

	prctl(PR_SET_NAME, "proftop-http");
	signal(SIGPIPE, SIG_IGN);
	if (close_all_but(listener, channel) && drop_privileges())
		http = http_create(listener, channel);

	int cause = http ? 0 : MAX(errno, 1);

	send(channel, &cause, sizeof(cause), MSG_NOSIGNAL);
	if (http)
		http_serve(http);
	_exit(0);
}

int confined_start(struct confined *process, int listener, struct error *error)
{
	int ends[2] = { -1, -1 }, cause = ECHILD;

	process->pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) ? -1 : fork();
	if (process->pid == 0)
		run_child(listener, ends[1]);
	if (process->pid < 0)
		cause = errno;
	close(listener);
	close(ends[1]);
	process->channel = ends[0];
	if (process->pid > 0)
		recv(process->channel, &cause, sizeof(cause), 0);
	if (!cause)
		return 0;
	confined_stop(process);
	return error_set(error, cause,
			 "cannot start a server without root (%s); let proftop start a process as "
			 "user %d, with CAP_SETUID and CAP_SETGID",
			 strerror(cause), NOBODY);
}

void confined_stop(struct confined *process)
{
	if (process->pid > 0) {
		/* Its end of the channel closes when it exits. */
		shutdown(process->channel, SHUT_WR);
		poll(&(struct pollfd){ .fd = process->channel, .events = POLLRDHUP }, 1,
		     END_PATIENCE_MS);
		kill(process->pid, SIGKILL);
		waitpid(process->pid, NULL, 0);
	}
	close(process->channel);
}
