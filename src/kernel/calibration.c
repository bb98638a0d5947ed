#include "kernel/calibration.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

#include "arch/arch.h"
#include "base/clock.h"
#include "base/median.h"
#include "kernel/debug_registers.h"
#include "kernel/timers.h"

#define ROUNDS 15
#define STACK_BYTES 64
/* Measuring is worth its own cost only when the target's probes have cost several times as much. */
#define HITS_PER_MEASUREMENT (10ULL * ROUNDS * PROBE_CLASSES)
#define SHORTEST_GAP (200 * MILLISECOND)
#define FIRST_MEASUREMENTS 5 /* after these, the gap is five times as long */
#define LONGEST_GAP (2 * SECOND)

#define TIMER_MEMORY 5			    /* measurements, of which the median counts */
#define FIRST_TIMER_GAP (250 * MILLISECOND) /* between measurements; it doubles */
#define MAX_DOUBLINGS 6

struct calibration {
	const struct kernel *kernel;
	struct link_closer *closer;
	VEC(int) links;
	struct register_group registers;
	struct costs costs;
	uint64_t measurements;
	uint64_t measured_at;
	uint64_t measured_at_hits;
	struct recent_values timer_costs;
	uint64_t timer_due_at;
};

/* The first object is the program itself. Turns an address in it into a file offset. */
static int find_offset(struct dl_phdr_info *object, size_t size, void *context)
{
	uint64_t *value = context, address = *value - object->dlpi_addr;

	(void)size;
	for (const Elf64_Phdr *at = object->dlpi_phdr; at < object->dlpi_phdr + object->dlpi_phnum;
	     at++)
		if (at->p_type == PT_LOAD && address - at->p_vaddr < at->p_filesz)
			*value = address - at->p_vaddr + at->p_offset;
	return 1;
}

static int attach(struct calibration *calibration, int file_fd)
{
	size_t per_link = calibration->kernel->has_multi_links ? PROBE_CLASSES : 1;
	uint64_t first = (uintptr_t)arch_calibration_stub;
	uint64_t offsets[PROBE_CLASSES], cookies[PROBE_CLASSES];

	dl_iterate_phdr(find_offset, &first);
	for (uint32_t i = 0; i < PROBE_CLASSES; i++) {
		offsets[i] = first + arch_calibration_offset(i);
		cookies[i] = COOKIE_CALIBRATE | COOKIE(i, i == PROBE_RETURN ? 0 : STACK_BYTES);
	}
	for (size_t i = 0; i < PROBE_CLASSES; i += per_link) {
		const struct link_request request = { file_fd, getpid(), offsets + i, cookies + i,
						      per_link };
		int fd = links_open(calibration->kernel, &request);

		if (fd < 0)
			return fd;
		vec_push(&calibration->links, fd);
	}
	return 0;
}

/* The gaps between five timestamps: before the call, at each probe, and after it. */
static bool measure(const struct calibration *calibration, struct costs *costs)
{
	const volatile struct control *control = calibration->kernel->control;
	uint64_t gaps[PROBE_CLASSES + 1][ROUNDS], median[PROBE_CLASSES + 1];

	for (int round = 0; round < ROUNDS; round++) {
		uint64_t last = clock_now();

		arch_calibration_stub();

		uint64_t end = clock_now();

		for (int i = 0; i < PROBE_CLASSES; i++) {
			uint64_t time = control->calibration_time[i];

			if (time < last)
				return false;
			gaps[i][round] = saturating_sub(time - last, control->calibration_spent[i]);
			last = time;
		}
		gaps[PROBE_CLASSES][round] = saturating_sub(end, last);
	}
	for (int i = 0; i <= PROBE_CLASSES; i++)
		median[i] = median_of(gaps[i], ROUNDS);
	costs->before = (uint32_t)median[0];
	costs->after[PROBE_EMULATED] = (uint32_t)saturating_sub(median[1], median[0]);
	costs->after[PROBE_STEPPED] = (uint32_t)saturating_sub(median[2], median[0]);
	costs->after[PROBE_RETURN] = (uint32_t)median[3];
	return true;
}

/* One measurement can be out by a factor of two, and the first is taken when proftop is busiest. */
static void measure_timer(struct calibration *calibration)
{
	uint64_t doublings = MIN(calibration->timer_costs.count, MAX_DOUBLINGS);
	uint64_t cost = recent_values_add(&calibration->timer_costs, TIMER_MEMORY,
					  timers_measure_cost(calibration->kernel));

	calibration->timer_due_at = clock_now() + (FIRST_TIMER_GAP << doublings);
	/* Bounded, so that a disturbed measurement cannot starve or flood the sampling. */
	calibration->costs.timer = (uint32_t)MIN(MAX(cost, 500), 50 * MICROSECOND);
}

static int start(struct calibration *calibration, struct error *error)
{
	int file_fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);

	if (file_fd < 0)
		return error_set(error, ENOENT, "cannot open /proc/self/exe (%s); mount /proc",
				 strerror(errno));

	int status = attach(calibration, file_fd);

	close(file_fd);
	if (status)
		return error_set(error, -status, "cannot trace: %s", links_explain(status));
	if (!measure(calibration, &calibration->costs))
		return error_set(error, ENOTSUP,
				 "probes do not fire, or their clock is not proftop's; run proftop "
				 "outside any sandbox or time namespace");
	measure_timer(calibration);
	calibration->costs.can_watch_data = arch_can_watch_data();
	if (calibration->kernel->allows_bursts)
		calibration->costs.breakpoint =
			debug_registers_test(&calibration->registers, calibration->kernel);
	if (calibration->costs.breakpoint && calibration->costs.can_watch_data &&
	    calibration->kernel->reads_frames)
		debug_registers_test_data(calibration->kernel, &calibration->costs);
	return 0;
}

struct calibration *calibration_open(const struct kernel *kernel, struct link_closer *closer,
				     struct error *error)
{
	struct calibration *calibration = NEW(struct calibration);

	calibration->kernel = kernel;
	calibration->closer = closer;
	if (start(calibration, error) == 0)
		return calibration;
	calibration_close(calibration);
	return NULL;
}

void calibration_close(struct calibration *calibration)
{
	if (!calibration)
		return;
	vec_each(fd, &calibration->links)
		link_closer_close(calibration->closer, *fd);
	vec_free(&calibration->links);
	debug_registers_close(&calibration->registers);
	free(calibration);
}

static void blend(uint32_t *cost, uint32_t measured)
{
	*cost = (uint32_t)(((uint64_t)*cost * 3 + MIN(measured, *cost * 2ULL + 100)) / 4);
}

void calibration_refresh(struct calibration *calibration)
{
	uint64_t time = clock_now(), hits = calibration->kernel->control->hits;
	bool probes_are_busy = hits >= calibration->measured_at_hits + HITS_PER_MEASUREMENT;
	uint64_t gap = SHORTEST_GAP * (calibration->measurements < FIRST_MEASUREMENTS ? 1 : 5);
	struct costs now;

	if (time >= calibration->timer_due_at)
		measure_timer(calibration);
	if (time < calibration->measured_at + (probes_are_busy ? gap : LONGEST_GAP))
		return;
	calibration->measurements++;
	calibration->measured_at = time;
	calibration->measured_at_hits = hits;
	if (!measure(calibration, &now))
		return;
	blend(&calibration->costs.before, now.before);
	for (int i = 0; i < PROBE_CLASSES; i++)
		blend(&calibration->costs.after[i], now.after[i]);
}

const struct costs *calibration_costs(const struct calibration *calibration)
{
	return &calibration->costs;
}
