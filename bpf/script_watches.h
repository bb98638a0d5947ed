/* The hits of the debug registers that watch scripts' functions. */
#ifndef BPF_SCRIPT_WATCHES_H
#define BPF_SCRIPT_WATCHES_H

#include "runtimes/table.h"

/* As the alarm counts them: a hit costs as much as several of a probe. */
#define HITS_PER_WATCH_HIT 8

/*
 * A register that a new thread has inherited has no cookie, so a watch is known by its address.
 * Fills in the head's tag and what has happened. Returns 0 if the watch is over.
 */
__noinline int judge_script_hit(struct record *head, __u64 address)
{
	if (!head)
		return 0;
	control.hits += HITS_PER_WATCH_HIT;
	for (int slot = 0; slot < SCRIPT_WATCHES; slot++) {
		const __u32 key = SCRIPT_WATCH_KEY(head->pid, slot);
		struct script_watch *watch = bpf_map_lookup_elem(&script_watches, &key);

		if (!watch || watch->address != address || watch->tag != control.watch_tags[slot])
			continue;
		head->burst_tag = watch->tag;
		head->marks |= RECORD_IS_SCRIPT_HIT;
		head->script.event = judge_script_event(head, watch);
		return 1;
	}
	return 0;
}

static __always_inline void count_script_loss(void)
{
	__sync_fetch_and_add(&control.lost_probes, 1);
}

static __always_inline bool has_script_watches(void)
{
	__u32 tags = 0;

	for (int slot = 0; slot < SCRIPT_WATCHES; slot++)
		tags |= control.watch_tags[slot];
	return tags;
}

/* A followed child has its parent's registers, and a copy of the memory that they watch. */
static __always_inline void inherit_script_watches(__u32 parent, __u32 child)
{
	for (int slot = 0; slot < SCRIPT_WATCHES; slot++) {
		const __u32 from = SCRIPT_WATCH_KEY(parent, slot),
			    to = SCRIPT_WATCH_KEY(child, slot);
		const struct script_watch *watch =
			control.watch_tags[slot] ? bpf_map_lookup_elem(&script_watches, &from)
						 : NULL;

		if (watch)
			bpf_map_update_elem(&script_watches, &to, watch, BPF_ANY);
	}
}

#endif
