/*
 * While a site moves to a new link it has two probes, and a hit runs the newer one first. If the
 * site's generation goes up between the two, each would leave the hit to the other. So the newer
 * one notes each hit that it declines, and the older one then reports it after all.
 */
#ifndef BPF_HANDOVER_H
#define BPF_HANDOVER_H

#include "stack.h"

/* Whether it falls to a probe of generation `own` to report this hit. Neither generation is 0. */
static __always_inline bool is_reporter(__u32 site, __u8 own, __u8 live)
{
	__u64 tid = (__u32)bpf_get_current_pid_tgid();
	__u64 *note = &control.declined[tid & (DECLINED_NOTES - 1)], hit = tid << 32 | site << 8;

	if (own == live % 255 + 1) {
		*note = hit | own;
		return false;
	}
	if (own != live && *note != (hit | live))
		return false;
	if (*note >> 32 == tid)
		*note = 0;
	return true;
}

#endif
