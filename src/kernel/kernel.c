#include "kernel/kernel.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "kernel/links.h"

/* The analyser assumes that no library function frees its argument. */
#ifdef __clang_analyzer__
#define bpf_object__destroy_skeleton(skeleton) free(skeleton)
#endif
#include "probes.skel.h"

/* The most that the kernel lets perf_event_max_stack and its number of contexts be. */
#define HIGHEST_MAX_STACK (640 * 1024)
#define HIGHEST_MAX_CONTEXTS 1000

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

static uint32_t read_setting(const char *path, uint32_t if_unreadable)
{
	FILE *file = fopen(path, "re");
	char line[32];
	bool is_read = file && fgets(line, sizeof(line), file);

	if (file)
		fclose(file);
	return is_read ? (uint32_t)strtoul(line, NULL, 10) : if_unreadable;
}

/* The frames in the kernel's buffer for a stack. It is fixed while a program uses it. */
static uint32_t count_buffered_frames(void)
{
	return read_setting("/proc/sys/kernel/perf_event_max_stack", HIGHEST_MAX_STACK) +
	       read_setting("/proc/sys/kernel/perf_event_max_contexts_per_stack",
			    HIGHEST_MAX_CONTEXTS);
}

static int load(struct kernel *kernel, const struct kernel_options *options)
{
	struct probes *skeleton = probes__open();

	if (!skeleton)
		return -errno;
	bpf_map__set_max_entries(skeleton->maps.ring, (uint32_t)options->ring_size);
	bpf_map__set_max_entries(skeleton->maps.kernel_frames,
				 count_buffered_frames() / KERNEL_STACK_FRAMES + 1);
	skeleton->rodata->samples_registers_only = options->samples_registers_only;
	skeleton->rodata->follows_children = options->follows_children;
	skeleton->rodata->follows_cgroup = options->follows_cgroup;
	skeleton->rodata->scans_registers_only = kernel->scans_registers_only;
	kernel->reads_frames = !kernel->scans_registers_only && !options->samples_registers_only;
	skeleton->rodata->reads_frames = kernel->reads_frames;
	if (!kernel->scans_registers_only)
		bpf_program__set_flags(skeleton->progs.on_scan, BPF_F_SLEEPABLE);
	if (kernel->has_multi_links)
		bpf_program__set_expected_attach_type(skeleton->progs.on_probe,
						      ATTACH_UPROBE_MULTI);
	bpf_program__set_autoattach(skeleton->progs.on_scan, false);
	bpf_program__set_autoattach(skeleton->progs.on_check, false);

	int status = probes__load(skeleton);

	if (!status)
		status = probes__attach(skeleton);
	if (status)
		probes__destroy(skeleton);
	else
		kernel->skeleton = skeleton;
	return status;
}

int kernel_open(struct kernel *kernel, const struct kernel_options *options, struct error *error)
{
	libbpf_set_print(on_log);
	*kernel = (struct kernel){
		.ring_size = options->ring_size,
		.follows_children = options->follows_children,
		.follows_cgroup = options->follows_cgroup,
		.allows_bursts =
			!options->samples_registers_only && !options->avoid_debug_registers,
		.has_multi_links = !options->avoid_multi_links && links_multi_works(),
	};

	int status = load(kernel, options);

	if (status == -EINVAL) {
		kernel->scans_registers_only = true;
		status = load(kernel, options);
	}
	if (status)
		return explain(-status, error);
	kernel->control = &kernel->skeleton->bss->control;
	kernel->ring_map = bpf_map__fd(kernel->skeleton->maps.ring);
	kernel->probe_program = bpf_program__fd(kernel->skeleton->progs.on_probe);
	kernel->timer_program = bpf_program__fd(kernel->skeleton->progs.on_timer);
	kernel->scan_program = bpf_program__fd(kernel->skeleton->progs.on_scan);
	kernel->check_program = bpf_program__fd(kernel->skeleton->progs.on_check);
	kernel->members_map = bpf_map__fd(kernel->skeleton->maps.members);
	return 0;
}

void kernel_close(struct kernel *kernel)
{
	probes__destroy(kernel->skeleton);
	kernel->skeleton = NULL;
}

uint8_t kernel_prepare_arguments(const struct kernel *kernel, const struct entry_settings *settings)
{
	if (!settings->sends_string)
		return settings->sends_arguments ? ARGUMENTS_VALUES + settings->pointees
						 : ARGUMENTS_NONE;

	volatile struct string_source *shared = &kernel->control->strings[settings->string_slot];
	struct string_source source = settings->string;

	source.pointees = settings->pointees | shared->pointees;
	*shared = source;
	return (uint8_t)(ARGUMENTS_STRING + settings->string_slot);
}

void kernel_set_entry(const struct kernel *kernel, uint32_t site,
		      const struct entry_settings *settings)
{
	volatile struct site_control *control = &kernel->control->sites[site];

	/* The stack's size is what opens an entry, so it is set last, and cleared first. */
	if (!settings->stack_bytes)
		control->stack_kib = 0;
	if (!control->stack_kib)
		control->lost = 0;
	control->arguments = kernel_prepare_arguments(kernel, settings);
	control->is_urgent = settings->wakes_reader;
	control->stack_kib = (uint8_t)((settings->stack_bytes + 1023) / 1024);
}

void kernel_set_generation(const struct kernel *kernel, uint32_t site, uint8_t generation)
{
	kernel->control->sites[site].generation = generation;
}

uint32_t kernel_take_site_loss(const struct kernel *kernel, uint32_t site)
{
	return __atomic_exchange_n(&kernel->control->sites[site].lost, 0, __ATOMIC_RELAXED);
}

void kernel_expect_moving_stacks(const struct kernel *kernel)
{
	kernel->control->has_moving_stacks = 1;
}

void kernel_hint_stack(const struct kernel *kernel, uint64_t address)
{
	volatile struct control *control = kernel->control;

	for (int i = 0; i < STACK_HINTS; i++)
		if (control->stack_hints[i] == address)
			return;
	control->stack_hints[control->stack_hints_given++ % STACK_HINTS] = address;
}

void kernel_set_reader(const struct kernel *kernel, uint32_t pid, const struct frame_reader *reader)
{
	int map = bpf_map__fd(kernel->skeleton->maps.frame_readers);

	kernel->control->has_frame_readers |= reader != NULL;
	if (reader) {
		bpf_map_update_elem(map, &pid, reader, BPF_ANY);
		return;
	}
	bpf_map_delete_elem(map, &pid);
	for (uint32_t slot = 0; slot < SCRIPT_WATCHES; slot++)
		bpf_map_delete_elem(bpf_map__fd(kernel->skeleton->maps.script_watches),
				    &(uint32_t){ SCRIPT_WATCH_KEY(pid, slot) });
}

bool kernel_set_script_watch(const struct kernel *kernel, uint32_t pid, uint32_t slot,
			     const struct script_watch *watch)
{
	kernel->control->watch_tags[slot] = watch->tag;
	return bpf_map_update_elem(bpf_map__fd(kernel->skeleton->maps.script_watches),
				   &(uint32_t){ SCRIPT_WATCH_KEY(pid, slot) }, watch, BPF_ANY) == 0;
}

void kernel_end_script_watches(const struct kernel *kernel, uint32_t tag)
{
	for (uint32_t slot = 0; slot < SCRIPT_WATCHES; slot++)
		if (kernel->control->watch_tags[slot] == tag)
			kernel->control->watch_tags[slot] = 0;
}

void kernel_resend_names(const struct kernel *kernel)
{
	kernel->control->names_epoch++;
}
