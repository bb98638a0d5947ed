/*
 * The loaded BPF programs and their ring. Everything attached hangs on a descriptor of this
 * process, so the kernel removes it all however proftop ends.
 */
#ifndef KERNEL_KERNEL_H
#define KERNEL_KERNEL_H

#include <sys/types.h>

#include "base/error.h"
#include "bpf/records.h"

struct kernel_options {
	size_t ring_size; /* a power of two */
	bool avoid_multi_links;
	bool samples_registers_only; /* the sampling programs read no user memory */
};

/* Constant once open, apart from what `control` points to. */
struct kernel {
	volatile struct control *control;
	int probe_program;
	int timer_program;
	int switch_program;
	int scan_program;
	int wake_fd; /* readable when the ring is filling fast, or the alarm rings */
	bool has_multi_links;
	struct kernel_private *private;
};

int kernel_open(struct kernel *kernel, const struct kernel_options *options, struct error *error);
void kernel_close(struct kernel *kernel);

/* The record is valid during the call. Returning false stops the drain after this record. */
typedef bool record_handler(void *context, const struct record *record);

/* Returns whether it emptied the ring. For one thread at a time. */
bool kernel_drain(struct kernel *kernel, record_handler *handler, void *context);
/* It rings after this many more probe hits, or never for 0, and at any hit of an urgent site. */
void kernel_set_alarm(struct kernel *kernel, uint64_t hits);
/* As of the last drain. */
bool kernel_alarm_has_rung(const struct kernel *kernel);

#endif
