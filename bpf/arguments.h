/* Sending a call's arguments, and what they point to, before its entry. */
#ifndef BPF_ARGUMENTS_H
#define BPF_ARGUMENTS_H

#include "runtimes/table.h"

#include <asm/ptrace.h>

static __always_inline void read_string(struct arguments_record *record,
					const struct string_source *source, const __u32 room)
{
	__u64 index = source->argument;

	barrier_var(index);
	if (index >= 6)
		return;

	__u64 address = record->values[index] + source->offset;

	/* A failed read leaves 0, so the next one fails too. */
	if (source->is_indirect) {
		__u64 pointer;

		bpf_probe_read_user(&pointer, sizeof(pointer), (const void *)address);
		address = pointer;
	}
	record->text_size = bpf_probe_read_user_str(record->text, room, (const char *)address);
}

static __always_inline bool send_arguments_in(const struct record *head, const struct pt_regs *regs,
					      const struct string_source *source, const __u32 room)
{
	struct arguments_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record) + room, 0);

	if (!record)
		return false;
	record->head = *head;
	record->head.kind = RECORD_ARGUMENTS;
	record->head.stack_size = sizeof(*record) - sizeof(*head) + room;
	record->text_size = 0;
	record->unread_pointees = source->pointees;
#pragma unroll
	for (int i = 0; i < 6; i++) {
		__u64 of_fiber = cpu_register(regs, FIBER_ARGUMENT_REGISTER(i));
		__u64 usual = cpu_register(regs, ARGUMENT_REGISTER(i));

		/* A verifier refuses a load from the context at a place that was chosen. */
		barrier_var(of_fiber);
		barrier_var(usual);
		record->values[i] = head->fiber ? of_fiber : usual;
	}
	/* The bits are kept in the ring, so that the verifier does not follow each set of them. */
	for (int i = 0; i < 6; i++) {
		volatile __u32 *unread = &record->unread_pointees;

		if ((*unread & 1 << i) && !bpf_probe_read_user(&record->pointees[i], sizeof(__u64),
							       (const void *)record->values[i]))
			*unread &= ~(1 << i);
	}
	if (room)
		read_string(record, source, room);
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return true;
}

/* `wanted` is an enum site_arguments. A reservation's size must be a constant, hence the cases. */
static __always_inline bool send_arguments(const struct record *head, const struct pt_regs *regs,
					   __u64 wanted)
{
	if (wanted < ARGUMENTS_STRING)
		return send_arguments_in(
			head, regs,
			&(struct string_source){ .pointees = wanted - ARGUMENTS_VALUES }, 0);

	const struct string_source *source =
		&control.strings[(wanted - ARGUMENTS_STRING) & (MAX_STRING_SOURCES - 1)];

	return source->is_sql ? send_arguments_in(head, regs, source, SQL_TEXT_SIZE)
			      : send_arguments_in(head, regs, source, ARGUMENT_TEXT_SIZE);
}

#endif
