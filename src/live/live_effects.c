#include "live/live_effects.h"

#include "kernel/members.h"

#define TARGETS(context) ((struct effect_targets *)(context))

static void send_orders(void *context, const order_list *orders)
{
	attacher_post_orders(TARGETS(context)->attacher, orders);
}

static void set_entry(void *context, uint32_t site, const struct entry_settings *settings)
{
	kernel_set_entry(TARGETS(context)->kernel, site, settings);
}

static bool take_site_loss(void *context, uint32_t site)
{
	return kernel_take_site_loss(TARGETS(context)->kernel, site);
}

static size_t read_memory(void *context, uint32_t pid, uint64_t address, void *to, size_t size)
{
	return members_have(TARGETS(context)->kernel, (pid_t)pid)
		       ? process_read(&(struct process){ .pid = (pid_t)pid }, address, to, size)
		       : 0;
}

static void read_process(void *context, struct process_id id)
{
	discovery_post_read(TARGETS(context)->discovery, id);
}

static void forget_process(void *context, struct process_id id)
{
	discovery_post_forget(TARGETS(context)->discovery, id);
}

static void probe_process(void *context, const struct process_layout *layout)
{
	attacher_post_layout(TARGETS(context)->attacher, layout);
}

static void release_process(void *context, struct process_id id)
{
	attacher_post_release(TARGETS(context)->attacher, id);
}

static void sweep_children(void *context)
{
	attacher_post_sweep(TARGETS(context)->attacher);
}

static void start_burst(void *context, const struct burst_order *order, const region_list *regions)
{
	burst_runner_start(TARGETS(context)->bursts, order, regions);
}

static void end_burst(void *context, uint32_t number)
{
	burst_runner_end(TARGETS(context)->bursts, number);
}

static void rescan_stacks(void *context)
{
	thread_scan_forget_stacks(TARGETS(context)->scan);
}

static void warn(void *context, const char *text)
{
	events_tell(TARGETS(context)->events, EVENT_WARNING, "%s", text);
}

static void hint_stack(void *context, uint64_t address)
{
	kernel_hint_stack(TARGETS(context)->kernel, address);
}

static void advise_on_names(void *context, uint32_t pid, uint32_t first_id)
{
	lookup_post_nameless(TARGETS(context)->lookup, pid, first_id);
}

static bool set_python(void *context, uint32_t pid, const struct python_layout *layout)
{
	return kernel_set_python(TARGETS(context)->kernel, pid, layout);
}

static void resend_python_names(void *context)
{
	kernel_resend_python_names(TARGETS(context)->kernel);
}

static void read_perf_map(void *context, uint32_t pid, uint64_t offset, void *to, size_t size,
			  struct perf_map_reading *reading)
{
	if (members_have(TARGETS(context)->kernel, (pid_t)pid))
		*reading = perf_map_file_read(&(struct process){ .pid = (pid_t)pid }, offset, to,
					      size);
}

struct effects live_effects(struct effect_targets *targets)
{
	return (struct effects){ .context = targets,
				 .send_orders = send_orders,
				 .set_entry = set_entry,
				 .take_site_loss = take_site_loss,
				 .read_memory = read_memory,
				 .read_process = read_process,
				 .forget_process = forget_process,
				 .probe_process = probe_process,
				 .release_process = release_process,
				 .sweep_children = sweep_children,
				 .start_burst = start_burst,
				 .end_burst = end_burst,
				 .rescan_stacks = rescan_stacks,
				 .warn = warn,
				 .hint_stack = hint_stack,
				 .advise_on_names = advise_on_names,
				 .read_perf_map = read_perf_map,
				 .set_python = set_python,
				 .resend_python_names = resend_python_names };
}
