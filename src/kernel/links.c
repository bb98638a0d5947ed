#include "kernel/links.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/system/files.h"
#include "base/waiting.h"

#define KERNEL_ENOTSUPP 524
#define CLOSER_STACK_SIZE 65536
#define CLOSINGS_AT_ONCE 4 /* of perf events: one removes its probe while the others wait */
#define CHILD_STACK_SIZE 16384

/* clone(), by the name under which ThreadSanitizer does not take it for a fork. */
int clone_unwatched(int (*function)(void *), void *stack, int flags, void *argument,
		    ...) __asm__("__clone");

/* The part of union bpf_attr that BPF_LINK_CREATE reads for a multi link. */
struct multi_attributes {
	uint32_t program_fd;
	uint32_t target_fd;
	uint32_t attach_type;
	uint32_t link_flags;
	uint64_t path;
	uint64_t offsets;
	uint64_t reference_counter_offsets;
	uint64_t cookies;
	uint32_t count;
	uint32_t flags;
	uint32_t pid;
	uint32_t unused;
};

static int open_multi(int program, const char *path, const struct link_request *request)
{
	struct multi_attributes attributes = {
		.program_fd = (uint32_t)program,
		.attach_type = ATTACH_UPROBE_MULTI,
		.path = (uintptr_t)path,
		.offsets = (uintptr_t)request->offsets,
		.cookies = (uintptr_t)request->cookies,
		.count = (uint32_t)request->count,
		.pid = (uint32_t)request->pid,
	};
	int fd = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof(attributes));

	return fd < 0 ? -errno : fd;
}

int links_load_idle_program(void)
{
	const struct bpf_insn code[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					 { .code = BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = ATTACH_UPROBE_MULTI);

	return bpf_prog_load(BPF_PROG_TYPE_KPROBE, "proftop_idle", "Dual BSD/GPL", code,
			     ARRAY_SIZE(code), &options);
}

/*
 * A link on "/" always fails, and the error tells the kernels apart. With a real PID it is EBADF
 * only where multi links exist. With PID -1 it is EINVAL only where they filter by process: the
 * first kernels to have them filtered by thread.
 */
bool links_multi_works(void)
{
	int program = links_load_idle_program();
	const uint64_t zero = 0;
	struct link_request request = { .pid = getpid(), .offsets = &zero, .count = 1 };

	if (program < 0)
		return false;

	bool exists = open_multi(program, "/", &request) == -EBADF;

	request.pid = -1;

	bool fixed = open_multi(program, "/", &request) == -EINVAL;

	close(program);
	return exists && fixed;
}

static int uprobe_event_type(void)
{
	FILE *file = fopen("/sys/bus/event_source/devices/uprobe/type", "re");
	char line[32];

	if (!file)
		return errno == ENOENT ? -ENOSYS : -errno;

	int type = fgets(line, sizeof(line), file) ? (int)strtol(line, NULL, 10) : -ENOSYS;

	fclose(file);
	return type;
}

/* An event that waits for its thread to exec plants no breakpoint until then. */
static int open_event(const char *path, uint64_t offset, pid_t tid, bool waits_for_exec)
{
	int type = uprobe_event_type();

	if (type < 0)
		return type;

	struct perf_event_attr attributes = { .size = sizeof(attributes),
					      .type = (uint32_t)type,
					      .disabled = waits_for_exec,
					      .enable_on_exec = waits_for_exec,
					      .uprobe_path = (uintptr_t)path,
					      .probe_offset = offset };
	int event =
		(int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);

	return event < 0 ? -errno : event;
}

static int open_single(int program, const char *path, const struct link_request *request)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = request->cookies[0]);
	int event = open_event(path, request->offsets[0], request->pid, false);

	if (event < 0)
		return event;

	int link = bpf_link_create(program, event, BPF_PERF_EVENT, &options);

	close(event); /* the link keeps it */
	return link;
}

int links_open(const struct kernel *kernel, const struct link_request *request)
{
	const struct descriptor_path path = descriptor_path(request->file_fd);

	/* To the kernel, PID 0 means every process. */
	if (request->pid <= 0 || (request->count > 1 && !kernel->has_multi_links))
		return -EINVAL;
	if (kernel->has_multi_links)
		return open_multi(kernel->probe_program, path.text, request);
	return open_single(kernel->probe_program, path.text, request);
}

static int exit_at_once(void *unused)
{
	return unused != NULL;
}

/*
 * The link is for a child of ours that has exited, and so has no memory to plant anything in. The
 * child shares our descriptors, because with copies it could be left to release a closed link.
 */
int links_register(int idle_program, int file_fd, const uint64_t *offsets, size_t count,
		   uint64_t *blocked_ns)
{
	_Alignas(max_align_t) char stack[CHILD_STACK_SIZE];
	pid_t child = clone_unwatched(exit_at_once, stack + sizeof(stack),
				      CLONE_VM | CLONE_VFORK | CLONE_FILES, NULL);
	siginfo_t ending;

	if (child < 0 || waitid(P_PID, (id_t)child, &ending, WEXITED | WNOWAIT | __WALL) != 0)
		return -errno;

	uint64_t start = blocked_ns ? clock_blocked() : 0;
	int fd = open_multi(
		idle_program, descriptor_path(file_fd).text,
		&(struct link_request){ .pid = child, .offsets = offsets, .count = count });

	if (blocked_ns)
		*blocked_ns = saturating_sub(clock_blocked(), start);
	waitpid(child, NULL, __WALL);
	return fd;
}

/* Mapping the page has the kernel plant the probe there, and so read the instruction. */
int links_register_one(int file_fd, uint64_t offset)
{
	size_t page = (size_t)getpagesize();
	int event = open_event(descriptor_path(file_fd).text, offset, gettid(), true);

	if (event >= 0)
		munmap(mmap(NULL, page, PROT_READ | PROT_EXEC, MAP_PRIVATE, file_fd,
			    (off_t)(offset / page * page)),
		       page);
	return event;
}

const char *links_explain(int status)
{
	switch (-status) {
	case KERNEL_ENOTSUPP:
	case ENOEXEC:
		return "the kernel refuses to probe one of its instructions";
	case EMFILE:
	case ENFILE:
		return "too many open files; raise ulimit -n";
	case ENOSYS:
	case EOPNOTSUPP:
		return "the kernel has no uprobes; use one built with CONFIG_UPROBE_EVENTS";
	case ESRCH:
		return "the process has exited";
	case E2BIG:
		return "this kernel has no multi links, which limits a run to 200 probes";
	case ECHILD:
		return "the main thread has exited since the attach; start proftop again";
	case EIO:
		return "its file system does not support probes";
	case EPERM:
	case EACCES:
		return "the kernel denies the probe; run proftop as root on the host";
	default:
		return "the kernel could not place its probes";
	}
}

struct closing {
	struct link_closer *closer;
	int fd;
};

void link_closer_init(struct link_closer *closer)
{
	closer->busy = 0;
	pthread_mutex_init(&closer->lock, NULL);
	sem_init(&closer->turns, 0, CLOSINGS_AT_ONCE);
	pthread_cond_init(&closer->idle, NULL);
}

static void *close_link(void *argument)
{
	struct closing *closing = argument;
	struct link_closer *closer = closing->closer;

	if (closer->takes_turns)
		wait_for_post(&closer->turns);
	close(closing->fd);
	if (closer->takes_turns)
		sem_post(&closer->turns);
	free(closing);
	pthread_mutex_lock(&closer->lock);
	closer->last_end = clock_now();
	if (--closer->busy == 0)
		pthread_cond_broadcast(&closer->idle);
	pthread_mutex_unlock(&closer->lock);
	return NULL;
}

void link_closer_close(struct link_closer *closer, int fd)
{
	struct closing *closing = NEW(struct closing);
	pthread_attr_t attributes;
	pthread_t thread;

	*closing = (struct closing){ closer, fd };
	pthread_mutex_lock(&closer->lock);
	closer->busy++;
	pthread_mutex_unlock(&closer->lock);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, CLOSER_STACK_SIZE);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	if (pthread_create(&thread, &attributes, close_link, closing) != 0)
		close_link(closing);
	pthread_attr_destroy(&attributes);
}

void link_closer_wait(struct link_closer *closer)
{
	pthread_mutex_lock(&closer->lock);
	while (closer->busy)
		pthread_cond_wait(&closer->idle, &closer->lock);
	pthread_mutex_unlock(&closer->lock);
}
