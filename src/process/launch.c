#include "process/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/system/invoker.h"

/* How long libraries may take to load and initialise before the command is held regardless. */
#define LOAD_TIMEOUT (10 * SECOND)
#define POLL_PERIOD (200 * MICROSECOND)

static int become_invoker(void)
{
	struct invoker invoker;

	if (!invoker_find(&invoker))
		return 0;

	const struct passwd *user = getpwuid(invoker.uid);

	if (user) {
		setenv("HOME", user->pw_dir, 1);
		setenv("USER", user->pw_name, 1);
		setenv("LOGNAME", user->pw_name, 1);
	}
	if (user ? initgroups(user->pw_name, invoker.gid) : setgroups(0, NULL))
		return -1;
	return setgid(invoker.gid) || setuid(invoker.uid) ? -1 : 0;
}

static void leave_terminal(int saved_output)
{
	setsid();
	if (isatty(STDIN_FILENO))
		dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
	for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
		if (isatty(fd))
			dup2(saved_output, fd);
}

/* Waits for the parent to take hold, and reports a failure's errno through the same socket. */
static _Noreturn void run_child(const struct launch *launch, const struct launch_options *options,
				int socket)
{
	sigset_t none;
	char go;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	setrlimit(RLIMIT_NOFILE, &options->file_limit);
	if (options->off_terminal)
		leave_terminal(launch->saved_output);
	if (become_invoker() == 0 && read(socket, &go, 1) == 1)
		execvp(options->arguments[0], options->arguments);

	int cause = errno;

	send(socket, &cause, sizeof(cause), MSG_NOSIGNAL);
	_exit(127);
}

/* Returns the wait status, or -1 if nothing happened in time. */
static int next_event(struct launch *launch, uint64_t deadline)
{
	const struct timespec period = clock_timespec(POLL_PERIOD);
	int status;
	pid_t got;

	while ((got = waitpid(launch->pid, &status, WNOHANG)) == 0) {
		if (clock_now() >= deadline)
			return -1;
		nanosleep(&period, NULL);
	}
	if (got < 0)
		status = W_EXITCODE(1, 0);
	if (!WIFSTOPPED(status)) {
		launch->ended = true;
		launch->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	}
	return status;
}

/* With hold_signal 0, runs to the exec. Other signals are the command's own, and are passed on. */
static void wait_for_hold(struct launch *launch, int hold_signal)
{
	launch->held = false;
	while (!launch->held && !launch->ended) {
		int status = next_event(launch, clock_now() + LOAD_TIMEOUT);

		if (status < 0)
			ptrace(PTRACE_INTERRUPT, launch->pid, 0, 0);
		else if (launch->ended)
			return;
		else if (status >> 16 || WSTOPSIG(status) == hold_signal)
			launch->held = true;
		else
			ptrace(PTRACE_CONT, launch->pid, 0, WSTOPSIG(status));
	}
}

static int open_saved_output(void)
{
	const char *folder = getenv("TMPDIR");

	return open(folder && *folder ? folder : "/tmp", O_TMPFILE | O_RDWR | O_APPEND | O_CLOEXEC,
		    0600);
}

static int hold_at_exec(struct launch *launch, const char *command, int socket, struct error *error)
{
	int cause = ECHILD;

	if (ptrace(PTRACE_SEIZE, launch->pid, 0, PTRACE_O_TRACEEXEC) != 0)
		return error_set(error, EPERM,
				 "cannot hold '%s' (ptrace: %s); start it yourself and use -p",
				 command, strerror(errno));
	send(socket, "", 1, MSG_NOSIGNAL);
	wait_for_hold(launch, 0);
	if (!launch->ended)
		return 0;
	recv(socket, &cause, sizeof(cause), MSG_DONTWAIT);
	return error_set(error, ECHILD, "cannot run '%s' (%s); check its name and permissions",
			 command, strerror(cause));
}

int launch_start(struct launch *launch, const struct launch_options *options, struct error *error)
{
	int sockets[2];

	*launch =
		(struct launch){ .saved_output = options->off_terminal ? open_saved_output() : -1 };
	if (options->off_terminal && launch->saved_output < 0)
		return error_set(error, EIO,
				 "cannot make a file for the command's output (%s); set TMPDIR",
				 strerror(errno));
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0)
		return error_set(error, EMFILE, "too many open files; raise ulimit -n");

	pid_t pid = fork();
	int status;

	if (pid == 0) {
		close(sockets[0]);
		run_child(launch, options, sockets[1]);
	}
	if (pid < 0) {
		status = error_set(error, EAGAIN, "cannot start a process (%s); check ulimit -u",
				   strerror(errno));
	} else {
		launch->pid = pid;
		status = hold_at_exec(launch, options->arguments[0], sockets[0], error);
	}
	close(sockets[0]);
	close(sockets[1]);
	return status;
}

void launch_run_until(struct launch *launch, int hold_signal)
{
	ptrace(PTRACE_CONT, launch->pid, 0, 0);
	wait_for_hold(launch, hold_signal);
}

void launch_release(struct launch *launch)
{
	if (launch->held)
		ptrace(PTRACE_DETACH, launch->pid, 0, 0);
	launch->held = false;
}

bool launch_wait(struct launch *launch, uint64_t timeout_ns)
{
	if (!launch->ended)
		next_event(launch, clock_now() + timeout_ns);
	return launch->ended;
}

void launch_signal(const struct launch *launch, int signal)
{
	if (launch->pid > 0 && !launch->ended)
		kill(launch->pid, signal);
}

void launch_finish(struct launch *launch)
{
	char block[16384];
	ssize_t got = 0;

	if (!launch->pid)
		return;
	if (launch->held) {
		launch_signal(launch, SIGKILL);
		launch_wait(launch, SECOND);
	}
	if (launch->saved_output < 0)
		return;
	/* Whatever it left running may still be writing. */
	for (off_t at = 0, end = lseek(launch->saved_output, 0, SEEK_END);
	     at < end && (got = pread(launch->saved_output, block, sizeof(block), at)) > 0;
	     at += got)
		fwrite(block, 1, (size_t)got, stdout);
	fflush(stdout);
	close(launch->saved_output);
}
