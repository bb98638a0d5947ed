#include "live/live_effects.h"

#include "kernel/members.h"

static void give(void *context, const struct effect *effect)
{
	struct effect_targets *to = context;
	uint32_t number = (uint32_t)effect->number;

	switch (effect->kind) {
	case EFFECT_WARN:
		return events_tell(to->events, EVENT_WARNING, "%s", (const char *)effect->data);
	case EFFECT_SEND_ORDERS:
		return attacher_post_orders(to->attacher, effect->data);
	case EFFECT_SET_ENTRY:
		return kernel_set_entry(to->kernel, number, effect->data);
	case EFFECT_READ_PROCESS:
		return discovery_post_read(to->discovery, effect->process);
	case EFFECT_FORGET_PROCESS:
		return discovery_post_forget(to->discovery, effect->process);
	case EFFECT_PROBE_PROCESS:
		return attacher_post_layout(to->attacher, effect->data);
	case EFFECT_RELEASE_PROCESS:
		return attacher_post_release(to->attacher, effect->process);
	case EFFECT_SWEEP_CHILDREN:
		return attacher_post_sweep(to->attacher);
	case EFFECT_START_BURST:
		return burst_runner_start(to->bursts, effect->data, effect->regions);
	case EFFECT_END_BURST:
		return burst_runner_end(to->bursts, number);
	case EFFECT_RESCAN_STACKS:
		return thread_scan_forget_stacks(to->scan);
	case EFFECT_HINT_STACK:
		return kernel_hint_stack(to->kernel, effect->number);
	case EFFECT_ADVISE_ON_NAMES:
		return lookup_post_nameless(to->lookup, effect->process.pid, number);
	case EFFECT_SET_READER:
		return kernel_set_reader(to->kernel, effect->process.pid, effect->data);
	case EFFECT_RESEND_NAMES:
		return kernel_resend_names(to->kernel);
	case EFFECT_SEARCH_CODE:
		return script_search_post(to->search, effect->process, effect->regions);
	case EFFECT_START_WATCH:
		return watch_runner_start(to->watches, effect->data);
	case EFFECT_END_WATCH:
		return watch_runner_end(to->watches, number);
	}
}

static const struct kernel *kernel_of(const void *context)
{
	return ((const struct effect_targets *)context)->kernel;
}

static uint32_t take_site_loss(void *context, uint32_t site)
{
	return kernel_take_site_loss(kernel_of(context), site);
}

static size_t read_memory(void *context, uint32_t pid, uint64_t address, void *to, size_t size)
{
	return members_have(kernel_of(context), (pid_t)pid)
		       ? process_read(&(struct process){ .pid = (pid_t)pid }, address, to, size)
		       : 0;
}

static void read_file(void *context, uint32_t pid, const struct file_request *request,
		      struct file_reading *reading)
{
	if (members_have(kernel_of(context), (pid_t)pid))
		*reading = written_file_read(&(struct process){ .pid = (pid_t)pid }, request);
}

struct effects live_effects(struct effect_targets *targets)
{
	return (struct effects){ targets,     give,	 take_site_loss,
				 read_memory, read_file, targets->kernel->reads_frames };
}
