#include "live/kernel_choices.h"

#include <string.h>
#include <sys/utsname.h>

#include "kernel/kernel_release.h"

#define RING_SIZE (16 << 20)
/* Nothing is parked without a budget, so the ring must ride out every delay of its reader. */
#define UNLIMITED_RING_SIZE (128 << 20)

static bool is_switched_on(const char *variable)
{
	const char *value = getenv(variable);

	return value && *value && strcmp(value, "0") != 0;
}

/* Tells the user why, if so. */
static bool must_sample_registers_only(struct events *events)
{
	const char *effect = "so samples name only the innermost function";
	struct utsname names = { 0 };

	uname(&names);
	if (kernel_release_can_freeze(names.release, names.version))
		events_tell(events, EVENT_WARNING,
			    "sampling stacks can freeze Linux %s, %s; upgrade to Linux 6.4 or "
			    "later, 6.1.36 or RHEL 9.5",
			    names.release, effect);
	else if (is_switched_on("PROFTOP_REGISTERS_ONLY"))
		events_tell(events, EVENT_WARNING,
			    "PROFTOP_REGISTERS_ONLY is set, %s; unset it to sample stacks", effect);
	else
		return false;
	return true;
}

struct kernel_options kernel_choices_make(const struct engine_settings *settings,
					  const struct process *first, struct events *events)
{
	/* A multi link goes by the main thread's memory, and plants nothing after its exit. */
	bool leader_is_gone = first && process_live_thread(first) != first->pid;

	return (struct kernel_options){
		.ring_size = settings->budget > 0 ? RING_SIZE : UNLIMITED_RING_SIZE,
		.avoid_multi_links = leader_is_gone || is_switched_on("PROFTOP_PERF_UPROBES"),
		.samples_registers_only = must_sample_registers_only(events),
		.avoid_debug_registers = is_switched_on("PROFTOP_NO_BURSTS"),
		.follows_children = settings->follows_children,
		.follows_cgroup = settings->cgroup,
	};
}
