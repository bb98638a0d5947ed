#include "kernel/debug_registers.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arch/arch.h"
#include "base/clock.h"
#include "base/median.h"

#define TEST_HITS 9
#define TEST_COPY_SIZE 16384

static int open_breakpoint(pid_t tid, struct perf_event_attr attributes, int leader)
{
	attributes.size = sizeof(attributes);
	attributes.type = PERF_TYPE_BREAKPOINT;
	attributes.sample_period = 1;
	attributes.exclude_kernel = attributes.exclude_hv = attributes.remove_on_exec = 1;
	return (int)syscall(SYS_perf_event_open, &attributes, tid, -1, leader,
			    PERF_FLAG_FD_CLOEXEC);
}

static int open_event(pid_t tid, const struct register_request *request, int leader)
{
	return open_breakpoint(
		tid,
		(struct perf_event_attr){
			.bp_type = request->is_data ? HW_BREAKPOINT_RW : HW_BREAKPOINT_X,
			.bp_addr = request->address,
			.bp_len = sizeof(long),
			.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_RUNNING,
			.disabled = leader < 0 },
		leader);
}

static bool add_register(struct register_group *group, const struct kernel *kernel, pid_t tid,
			 const struct register_request *request)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = request->cookie);
	size_t place = group->count;
	int event = open_event(tid, request, place ? group->events[0] : -1);

	if (event < 0)
		return false;
	group->count++;
	group->events[place] = event;
	group->links[place] =
		bpf_link_create(kernel->timer_program, event, BPF_PERF_EVENT, &options);
	return group->links[place] >= 0;
}

int debug_registers_arm(struct register_group *group, const struct kernel *kernel, pid_t tid,
			const struct register_request *requests, size_t count)
{
	bool is_armed = true;

	for (size_t i = 0; i < count && is_armed; i++)
		is_armed = add_register(group, kernel, tid, &requests[i]);
	/* Setting the first one's limit starts them all, so it comes last. */
	for (size_t i = count; i-- > 0 && is_armed;)
		is_armed =
			ioctl(group->events[i], PERF_EVENT_IOC_REFRESH, requests[i].most_hits) == 0;
	if (is_armed)
		return 0;

	int status = -errno;

	debug_registers_close(group);
	return status;
}

struct register_reading debug_registers_read(const struct register_group *group)
{
	struct register_reading reading = { 0 };

	if (!group->count || read(group->events[0], &reading, sizeof(reading)) < 0)
		reading.count = 0;
	return reading;
}

/* The first goes last. Without it, the others would be on again, each by itself. */
void debug_registers_close(struct register_group *group)
{
	while (group->count) {
		group->count--;
		close(group->events[group->count]);
		if (group->links[group->count] >= 0)
			close(group->links[group->count]);
	}
}

uint32_t debug_registers_test(struct register_group *group, const struct kernel *kernel)
{
	const struct register_request request = { (uintptr_t)arch_watched_stub, WATCH_COOKIE(1),
						  .most_hits = TEST_HITS };
	uint64_t costs[TEST_HITS + 2];

	if (debug_registers_arm(group, kernel, 0, &request, 1) != 0)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(costs); i++) {
		uint64_t start = clock_now();

		arch_watched_stub();
		costs[i] = clock_now() - start;
	}
	if (debug_registers_read(group).hits[0] != TEST_HITS)
		return 0;
	return (uint32_t)MAX(median_of(costs, TEST_HITS), 1);
}

int debug_registers_watch(const struct kernel *kernel, pid_t tid, const struct script_watch *watch)
{
	int event = open_breakpoint(
		tid,
		(struct perf_event_attr){
			.bp_type = watch->is_on_writes ? HW_BREAKPOINT_W : HW_BREAKPOINT_RW,
			.bp_addr = watch->address,
			.bp_len = watch->is_on_writes ? sizeof(watch->last_value) : 1,
			.inherit = 1,
			.inherit_thread = !kernel->follows_children && !kernel->follows_cgroup },
		-1);

	if (event < 0)
		return -errno;
	if (ioctl(event, PERF_EVENT_IOC_SET_BPF, kernel->timer_program) == 0)
		return event;

	int status = -errno;

	close(event);
	return status;
}

static uint64_t time_copy(void)
{
	static char bytes[2][TEST_COPY_SIZE];
	uint64_t costs[TEST_HITS];

	for (size_t i = 0; i < ARRAY_SIZE(costs); i++) {
		uint64_t start = clock_now();

		arch_copy_as_string(bytes[0], bytes[1], TEST_COPY_SIZE);
		costs[i] = clock_now() - start;
	}
	return MAX(median_of(costs, TEST_HITS), 1);
}

void debug_registers_test_data(const struct kernel *kernel, struct costs *costs)
{
	static volatile uint32_t word;
	uint64_t hit_costs[TEST_HITS], hits = 0, usual_copy_ns = time_copy();
	int event = debug_registers_watch(
		kernel, 0, &(struct script_watch){ (uintptr_t)&word, .is_on_writes = true });

	if (event < 0)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(hit_costs); i++) {
		uint64_t start = clock_now();

		word++;
		hit_costs[i] = clock_now() - start;
	}

	uint64_t copy_ns = time_copy();

	costs->copy_loss_percent =
		(uint32_t)(100 * saturating_sub(copy_ns, usual_copy_ns) / copy_ns);
	if (read(event, &hits, sizeof(hits)) > 0 && hits == TEST_HITS)
		costs->data_hit = (uint32_t)MAX(median_of(hit_costs, TEST_HITS), 1);
	close(event);
}
