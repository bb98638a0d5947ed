#include "kernel/kernel.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "kernel/links.h"

/* The analyser assumes that no library function frees its argument. */
#ifdef __clang_analyzer__
#define bpf_object__destroy_skeleton(skeleton) free(skeleton)
#endif
#include "probes.skel.h"

#define WAKE_SHARE 16 /* the reader is woken when one part in this many of the ring is full */

struct kernel_private {
	struct probes *skeleton;
	struct ring_buffer *ring;
	record_handler *handler;
	void *context;
	bool alarm_has_rung;
};

static PRINTF_LIKE(2, 0) int on_log(enum libbpf_print_level level, const char *format,
				    va_list arguments)
{
	if (level == LIBBPF_DEBUG || !getenv("PROFTOP_DEBUG"))
		return 0;
	return vfprintf(stderr, format, arguments);
}

static bool is_locked_down(void)
{
	FILE *file = fopen("/sys/kernel/security/lockdown", "re");
	char line[128];
	bool locked = file && fgets(line, sizeof(line), file) && strstr(line, "[confidentiality]");

	if (file)
		fclose(file);
	return locked;
}

static int explain(int code, struct error *error)
{
	if (is_locked_down())
		return error_set(error, EPERM,
				 "kernel lockdown forbids tracing; boot with lockdown=integrity");
	if ((code == EPERM || code == EACCES) && geteuid() != 0)
		return error_set(error, EPERM, "tracing needs root; run proftop with sudo");
	if (code == EPERM)
		return error_set(error, EPERM,
				 "the kernel does not let this root user load BPF programs; run "
				 "proftop on the host, or in a privileged container");
	if (code == EMFILE)
		return error_set(error, code, "too many open files; raise ulimit -n");
	if (access("/sys/kernel/btf/vmlinux", R_OK) != 0)
		return error_set(error, ENOTSUP,
				 "the kernel has no /sys/kernel/btf/vmlinux; mount /sys, or use a "
				 "kernel built with CONFIG_DEBUG_INFO_BTF");
	return error_set(error, code,
			 "the kernel refused proftop's BPF programs (%s); it needs Linux 5.15 or "
			 "later, and PROFTOP_DEBUG=1 shows more",
			 strerror(code));
}

static int on_record(void *context, void *data, size_t size)
{
	const struct kernel_private *private = context;

	(void)size;
	return private->handler(private->context, data) ? 0 : -EINTR;
}

static int load(struct kernel *kernel, const struct kernel_options *options)
{
	struct kernel_private *private = kernel->private;
	struct probes *skeleton = probes__open();

	private->skeleton = skeleton;
	if (!skeleton)
		return -errno;
	bpf_map__set_max_entries(skeleton->maps.ring, (uint32_t)options->ring_size);
	skeleton->rodata->samples_registers_only = options->samples_registers_only;
	if (kernel->has_multi_links)
		bpf_program__set_expected_attach_type(skeleton->progs.on_probe,
						      ATTACH_UPROBE_MULTI);

	int status = probes__load(skeleton), ring_fd = bpf_map__fd(skeleton->maps.ring);

	if (status)
		return status;
	private->ring = ring_buffer__new(ring_fd, on_record, private, NULL);
	if (!private->ring)
		return -errno;

	/* Edge-triggered: the ring is readable nearly always, but seldom worth waking for. */
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };

	kernel->wake_fd = epoll_create1(EPOLL_CLOEXEC);
	if (kernel->wake_fd < 0 || epoll_ctl(kernel->wake_fd, EPOLL_CTL_ADD, ring_fd, &event) != 0)
		return -errno;
	kernel->control = &skeleton->bss->control;
	kernel->control->wake_bytes = (uint32_t)(options->ring_size / WAKE_SHARE);
	kernel->control->wake_hits = UINT64_MAX;
	kernel->probe_program = bpf_program__fd(skeleton->progs.on_probe);
	kernel->timer_program = bpf_program__fd(skeleton->progs.on_timer);
	kernel->switch_program = bpf_program__fd(skeleton->progs.on_switch);
	kernel->scan_program = bpf_program__fd(skeleton->progs.on_scan);
	return 0;
}

int kernel_open(struct kernel *kernel, const struct kernel_options *options, struct error *error)
{
	libbpf_set_print(on_log);
	*kernel = (struct kernel){
		.wake_fd = -1,
		.has_multi_links = !options->avoid_multi_links && links_multi_works(),
		.private = NEW(struct kernel_private),
	};

	int status = load(kernel, options);

	if (!status)
		return 0;
	kernel_close(kernel);
	return explain(-status, error);
}

void kernel_close(struct kernel *kernel)
{
	if (!kernel->private)
		return;
	if (kernel->wake_fd >= 0)
		close(kernel->wake_fd);
	ring_buffer__free(kernel->private->ring);
	probes__destroy(kernel->private->skeleton);
	free(kernel->private);
	kernel->private = NULL;
}

bool kernel_drain(struct kernel *kernel, record_handler *handler, void *context)
{
	struct kernel_private *private = kernel->private;
	volatile struct control *control = kernel->control;
	struct epoll_event event;

	private->handler = handler;
	private->context = context;
	/* Until a wake-up is taken no other comes, so the ring must be read again after that. */
	for (;;) {
		bool emptied = ring_buffer__consume(private->ring) >= 0;

		if (control->hits >= control->wake_hits) {
			control->wake_hits = UINT64_MAX;
			private->alarm_has_rung = true;
		}
		if (!emptied || !control->reader_woken)
			return emptied;
		epoll_wait(kernel->wake_fd, &event, 1, 0);
		control->reader_woken = 0;
	}
}

void kernel_set_alarm(struct kernel *kernel, uint64_t hits)
{
	kernel->private->alarm_has_rung = false;
	kernel->control->wake_hits = hits ? kernel->control->hits + hits : UINT64_MAX;
}

bool kernel_alarm_has_rung(const struct kernel *kernel)
{
	return kernel->private->alarm_has_rung;
}
