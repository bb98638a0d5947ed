/*
 * The loaded BPF programs, with their hooks on fork, exec and exit. Everything attached hangs on a
 * descriptor of this process, so the kernel removes it all however proftop ends.
 */
#ifndef KERNEL_KERNEL_H
#define KERNEL_KERNEL_H

#include <sys/types.h>

#include "base/error.h"
#include "bpf/records.h"

struct kernel_options {
	size_t ring_size; /* a power of two */
	bool avoid_multi_links;
	bool samples_registers_only; /* the timer's program reads no user memory */
	bool avoid_debug_registers;
	bool follows_children;
	bool follows_cgroup;
};

/* Constant once open, so any thread may use it. Only src/kernel touches the control block. */
struct kernel {
	volatile struct control *control;
	int probe_program;
	int timer_program;
	int scan_program;
	int check_program;
	int ring_map;
	int members_map;
	size_t ring_size;
	bool has_multi_links;
	bool scans_registers_only; /* before Linux 5.18, BPF cannot read another thread's stack */
	bool reads_frames;
	bool allows_bursts; /* they start from samples, and need those to have stacks */
	bool follows_children;
	bool follows_cgroup;
	struct probes *skeleton;
};

int kernel_open(struct kernel *kernel, const struct kernel_options *options, struct error *error);
/* It does nothing to a kernel that is all zeroes, or whose opening failed. */
void kernel_close(struct kernel *kernel);

/* What the probe at a function's entry sends. All zeroes makes it an ordinary probe again. */
struct entry_settings {
	uint32_t stack_bytes; /* the most to copy, up to STACK_COPY_MAX */
	bool sends_arguments;
	uint8_t pointees; /* a bit for each argument whose pointee it sends too */
	bool sends_string;
	uint32_t string_slot; /* below MAX_STRING_SOURCES; sites that share one share its source */
	struct string_source string;
	bool wakes_reader;
};

/* Returns the enum site_arguments that asks for what the settings do. */
uint8_t kernel_prepare_arguments(const struct kernel *kernel,
				 const struct entry_settings *settings);
void kernel_set_entry(const struct kernel *kernel, uint32_t site,
		      const struct entry_settings *settings);
/* That of the site's newest probe. With 0, its hits are only leftovers. */
void kernel_set_generation(const struct kernel *kernel, uint32_t site, uint8_t generation);
/* How many records of an entry have been lost since the last call, or since it was opened. */
uint32_t kernel_take_site_loss(const struct kernel *kernel, uint32_t site);
/* From now on, each record's stack may be one that a runtime moves. */
void kernel_expect_moving_stacks(const struct kernel *kernel);
/* From now on, a large stack that holds this address is copied there too. The oldest hint goes. */
void kernel_hint_stack(const struct kernel *kernel, uint64_t address);
/* From now on, the process's stacks come with its scripts' frames; for NULL, without. */
void kernel_set_reader(const struct kernel *kernel, uint32_t pid,
		       const struct frame_reader *reader);
void kernel_resend_names(const struct kernel *kernel);
/* Gives a meaning to the hits at its address, until the process loses its reader. False if full. */
bool kernel_set_script_watch(const struct kernel *kernel, uint32_t pid, uint32_t slot,
			     const struct script_watch *watch);
void kernel_end_script_watches(const struct kernel *kernel, uint32_t tag);

#endif
